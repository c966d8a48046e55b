"""Inlines local functions.

onnx.inliner will not do: it loses attributes' defaults and the domains that a function imports.
"""

from collections.abc import Callable, Iterable, Mapping

from onnx import AttributeProto, FunctionProto, GraphProto, ModelProto, NodeProto, defs, helper

from opake.onnx import _graphs
from opake.onnx._graphs import Names, refusal, subgraphs, walk

_FunctionId = tuple[str, str, str]


def inline_functions(model: ModelProto, holding: Callable[[NodeProto], bool]) -> None:
    """Replace the functions that hold such a node, at any depth, with a copy at each call."""
    functions = {(each.domain, each.name, each.overload): each for each in model.functions}
    holds: dict[_FunctionId, bool | None] = {}

    def leads_to_one(node: NodeProto) -> bool:
        callee = _callee(node)
        if callee not in functions:
            return holding(node)
        if callee not in holds:
            holds[callee] = None
            holds[callee] = holds_one(functions[callee])
        if holds[callee] is None:
            raise refusal(node, "its function calls itself")
        return bool(holds[callee])

    def holds_one(function: FunctionProto) -> bool:
        # Stopping at the first would let a recursive call go unseen.
        return sum(map(leads_to_one, walk(function.node))) > 0

    chosen = {identity: each for identity, each in functions.items() if holds_one(each)}
    for function in model.functions:
        for graph in _graphs.graphs_of(function.attribute_proto):
            for node in filter(leads_to_one, walk(graph.node)):
                raise refusal(
                    node, f"it is in an attribute's default in function {function.name!r}"
                )
    if not chosen:
        return
    for graph in _graphs.training_graphs(model):
        for node in walk(graph.node):
            if _callee(node) in chosen:
                raise refusal(node, "a call in training_info cannot be inlined")
    _expand_calls(model, model.graph, chosen, Names(model.graph))
    for function in chosen.values():
        model.functions.remove(function)


def _callee(node: NodeProto) -> _FunctionId:
    return node.domain, node.op_type, node.overload


def _expand_calls(
    model: ModelProto, graph: GraphProto, chosen: Mapping[_FunctionId, FunctionProto], names: Names
) -> None:
    index = 0
    while index < len(graph.node):
        node = graph.node[index]
        if function := chosen.get(_callee(node)):
            _adopt_opsets(model, function)
            body = _instance(function, node, names)
            graph.value_info.extend(body.value_info)
            _graphs.replace_node(graph, index, body.node)
        else:
            for subgraph in subgraphs(node):
                _expand_calls(model, subgraph, chosen, names)
            index += 1


def _adopt_opsets(model: ModelProto, function: FunctionProto) -> None:
    for node in walk(function.node):
        entry = _graphs.opset_entry(function, node.domain)
        if entry is None:
            raise refusal(node, f"function {function.name!r} does not import its domain")
        version = _graphs.import_opset(model, entry.domain, entry.version)
        if version != entry.version and _since(node, version) != _since(node, entry.version):
            raise refusal(
                node,
                f"it differs between opset {entry.version}, which function {function.name!r} "
                f"imports, and the model's opset {version}",
            )


def _since(node: NodeProto, version: int) -> int | None:
    try:
        return defs.get_schema(node.op_type, version, node.domain).since_version
    except defs.SchemaError:
        return None


def _instance(function: FunctionProto, call: NodeProto, names: Names) -> GraphProto:
    """The function's nodes, in the names and with the attributes of one call."""
    body = GraphProto(node=function.node, value_info=function.value_info)
    for value in body.value_info:
        if value.type.HasField("tensor_type"):
            value.type.tensor_type.ClearField("shape")  # it need not hold at every call
    renamed = dict.fromkeys(function.input, "") | dict(
        zip(function.input, call.input, strict=False)
    )
    renamed = _rename(body, renamed, f"{call.name or call.op_type}/", names)
    _bind(body.node, {each.name: each for each in (*function.attribute_proto, *call.attribute)})
    body.node.extend(
        helper.make_node("Identity", [renamed.get(formal, formal)], [actual])
        for formal, actual in zip(function.output, call.output, strict=False)
        if actual
    )
    return body


def _rename(graph: GraphProto, outer: dict[str, str], prefix: str, names: Names) -> dict[str, str]:
    own = {name: names.fresh(prefix + name) for name in _graphs.defined_names(graph)}
    for stale in [value for value in graph.value_info if value.name not in own]:
        graph.value_info.remove(stale)
    renamed = outer | own
    sparse = [tensor.values for tensor in graph.sparse_initializer]
    for values in (graph.input, graph.output, graph.value_info, graph.initializer, sparse):
        for value in values:
            value.name = renamed.get(value.name, value.name)
    for node in graph.node:
        if node.name:
            node.name = names.fresh(prefix + node.name)
        node.input[:] = [renamed.get(name, name) for name in node.input]
        node.output[:] = [renamed.get(name, name) for name in node.output]
        for subgraph in subgraphs(node):
            _rename(subgraph, renamed, prefix, names)
    return renamed


def _bind(nodes: Iterable[NodeProto], given: Mapping[str, AttributeProto]) -> None:
    for node in list(walk(nodes)):
        for attribute in [each for each in node.attribute if each.ref_attr_name]:
            if attribute.ref_attr_name in given:
                name = attribute.name
                attribute.CopyFrom(given[attribute.ref_attr_name])
                attribute.name = name
            else:
                node.attribute.remove(attribute)
