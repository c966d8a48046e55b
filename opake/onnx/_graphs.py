"""Walking and editing ONNX graphs."""

from collections.abc import Iterable, Iterator, Sequence

from onnx import (
    AttributeProto,
    FunctionProto,
    GraphProto,
    ModelProto,
    NodeProto,
    OperatorSetIdProto,
)

from opake.exceptions import ConfigurationError

STANDARD_DOMAINS = ("", "ai.onnx")


def subgraphs(node: NodeProto) -> Iterator[GraphProto]:
    return graphs_of(node.attribute)


def graphs_of(attributes: Iterable[AttributeProto]) -> Iterator[GraphProto]:
    """In the order of their attributes' names, which does not depend on who wrote the file."""
    for attribute in sorted(attributes, key=lambda attribute: attribute.name):
        if attribute.HasField("g"):
            yield attribute.g
        yield from attribute.graphs


def walk(nodes: Iterable[NodeProto]) -> Iterator[NodeProto]:
    """Each node, followed by those of its subgraphs."""
    for node in nodes:
        yield node
        for graph in subgraphs(node):
            yield from walk(graph.node)


def graphs_within(owner: GraphProto | FunctionProto) -> Iterator[GraphProto]:
    for node in walk(owner.node):
        yield from subgraphs(node)


def training_graphs(model: ModelProto) -> list[GraphProto]:
    return [part for info in model.training_info for part in (info.initialization, info.algorithm)]


def defined_names(graph: GraphProto) -> list[str]:
    """The values that a graph itself defines, as opposed to those it captures."""
    return [
        *(value.name for value in graph.input),
        *(tensor.name for tensor in graph.initializer),
        *(tensor.values.name for tensor in graph.sparse_initializer),
        *(name for node in graph.node for name in node.output if name),
    ]


def insert_nodes(graph: GraphProto, index: int, nodes: Sequence[NodeProto]) -> None:
    for position, node in enumerate(nodes, index):
        graph.node.insert(position, node)


def replace_node(graph: GraphProto, index: int, nodes: Sequence[NodeProto]) -> None:
    del graph.node[index]
    insert_nodes(graph, index, nodes)


def needed(nodes: Sequence[NodeProto], outputs: Iterable[str]) -> list[NodeProto]:
    """The nodes that these values come from."""
    wanted, kept = set(outputs), []
    for node in reversed(nodes):
        if not wanted.isdisjoint(node.output):
            kept.append(node)
            wanted.update(name for inner in walk([node]) for name in inner.input)
    return kept[::-1]


def opset_entry(owner: ModelProto | FunctionProto, domain: str) -> OperatorSetIdProto | None:
    spellings = STANDARD_DOMAINS if domain in STANDARD_DOMAINS else (domain,)
    return next((entry for entry in owner.opset_import if entry.domain in spellings), None)


def import_opset(model: ModelProto, domain: str, version: int) -> int:
    """The model's version of a domain. It imports `version` if it has none."""
    entry = opset_entry(model, domain) or model.opset_import.add(domain=domain, version=version)
    return int(entry.version)


def describe(node: NodeProto) -> str:
    if node.name or not node.output:
        return f"{node.op_type} node {node.name!r}"
    return f"{node.op_type} node with output {node.output[0]!r}"


def refusal(node: NodeProto, reason: object) -> ConfigurationError:
    return ConfigurationError(f"{describe(node)}: {reason}")


class Names:
    """Hands out names that no value or node has in any scope of a graph."""

    def __init__(self, graph: GraphProto) -> None:
        self._taken = {node.name for node in walk(graph.node)}
        for scope in (graph, *graphs_within(graph)):
            self._taken.update(defined_names(scope), (value.name for value in scope.value_info))
        self._count = 0

    def fresh(self, stem: str = "opake") -> str:
        name = stem
        while name in self._taken:
            self._count += 1
            name = f"{stem}_{self._count}"
        self._taken.add(name)
        return name
