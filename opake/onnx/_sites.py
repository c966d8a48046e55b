"""Finds a model's random nodes, and the types of their inputs."""

from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from onnx import GraphProto, ModelProto, NodeProto, TypeProto, checker, helper, shape_inference

from opake._core.checks import wrong_type
from opake.exceptions import ConfigurationError
from opake.onnx import _graphs, _operators
from opake.onnx._inline import inline_functions
from opake.onnx._weights import without_weights

Selector = Callable[[NodeProto], bool]

# The first opset with bitwise operators. It is also what a model that names none is given.
BITWISE_OPSET = 18


class Site(NamedTuple):
    graph: GraphProto
    position: int
    node: NodeProto
    #: The values in scope whose types are known.
    types: Mapping[str, TypeProto]
    #: That of our domain, in the model.
    version: int


def working_copy(model: ModelProto, selected: Selector) -> ModelProto:
    """A copy without weights, in which no selected node is left inside a function."""
    if not isinstance(model, ModelProto):
        raise wrong_type("model", "an onnx.ModelProto", model)
    if not model.HasField("graph"):
        raise ConfigurationError("model has no graph")
    _operators.check_version(model)
    # A file's imports come after its graph, so one that is cut short there still parses.
    if _graphs.opset_entry(model, "") is None:
        for node in _graphs.walk(model.graph.node):
            if node.domain in _graphs.STANDARD_DOMAINS:
                raise _graphs.refusal(node, "the model does not import the standard opset")
    for graph in _graphs.training_graphs(model):
        for node in filter(selected, _graphs.walk(graph.node)):
            raise _graphs.refusal(node, "nodes in training_info cannot be converted")
    copy = without_weights(model)
    inline_functions(copy, selected)
    return copy


def find_sites(model: ModelProto, selected: Selector) -> list[Site]:
    """The selected nodes, in the order of `_graphs.walk`."""
    if not any(map(selected, _graphs.walk(model.graph.node))):
        return []
    _graphs.import_opset(model, "", BITWISE_OPSET)
    # Our operators infer as the standard ones do, and this way no schema has to be registered.
    twin = ModelProto()
    twin.CopyFrom(model)
    for node in filter(_operators.is_operator, _graphs.walk(twin.graph.node)):
        _operators.make_standard(node)
    try:
        twin = shape_inference.infer_shapes(twin)
    except (shape_inference.InferenceError, checker.ValidationError, ValueError) as error:
        raise ConfigurationError(f"model is not valid: {error}") from None
    sites = _sites(model.graph, twin.graph, ChainMap(), _operators.version_in(model))
    return [site for site in sites if selected(site.node)]


def static_shapes(model: ModelProto, selected: Selector) -> list[dict[str, tuple[int, ...]]]:
    """For each site, the shapes of its inputs that follow from the model's inputs and weights.

    Other declared shapes are left aside: they often go stale, and a loop's state may grow. So are
    the defaults of inputs, since a caller may feed others.
    """
    bare = ModelProto()
    bare.CopyFrom(model)
    fed = {value.name for value in bare.graph.input}
    for position, tensor in reversed(list(enumerate(bare.graph.initializer))):
        if tensor.name in fed:
            del bare.graph.initializer[position]
    for graph in (bare.graph, *_graphs.graphs_within(bare.graph)):
        inputs = () if graph is bare.graph else graph.input
        for value in (*graph.value_info, *graph.output, *inputs):
            if value.type.HasField("tensor_type"):
                value.type.tensor_type.ClearField("shape")
    return [_static_shapes_at(site) for site in find_sites(bare, selected)]


def _static_shapes_at(site: Site) -> dict[str, tuple[int, ...]]:
    tensors = {name: site.types[name].tensor_type for name in site.node.input if name in site.types}
    return {
        name: tuple([axis.dim_value for axis in tensor.shape.dim])
        for name, tensor in tensors.items()
        if tensor.HasField("shape") and all(axis.dim_value > 0 for axis in tensor.shape.dim)
    }


def _sites(
    graph: GraphProto, typed: GraphProto, outer: ChainMap[str, TypeProto], version: int
) -> Iterator[Site]:
    types = outer.new_child()
    for tensor in typed.initializer:
        types[tensor.name] = helper.make_tensor_type_proto(tensor.data_type, tensor.dims)
    for value in (*typed.value_info, *typed.output, *typed.input):
        kind = value.type.WhichOneof("value")
        if kind and (kind != "tensor_type" or value.type.tensor_type.elem_type):
            types[value.name] = value.type
    for position, (node, twin) in enumerate(zip(graph.node, typed.node, strict=True)):
        yield Site(graph, position, node, types, version)
        for pair in zip(_graphs.subgraphs(node), _graphs.subgraphs(twin), strict=True):
            yield from _sites(*pair, types, version)
