"""Rewrites a model into standard operators only."""

from onnx import ModelProto, helper, shape_inference, version_converter

from opake.exceptions import ConfigurationError
from opake.onnx import _graphs, _operators
from opake.onnx._downgrade import check_ours, is_ours, restore_standard
from opake.onnx._expansions import expand
from opake.onnx._inline import inline_functions
from opake.onnx._sites import BITWISE_OPSET, find_sites, working_copy
from opake.onnx._weights import restore_weights


def lower(model: ModelProto) -> ModelProto:
    """Copy a model, with its Philox nodes rewritten into standard operators that give their bits.

    The result runs on an unmodified runtime. Nodes whose generator is unspecified become the
    standard random operators. The rewrite needs opset 18, so an older model is converted to it.

    Raises
    ------
    ConfigurationError
        If a node breaks its operator's rules, or its output's type cannot be inferred. The message
        names the node.
    """
    return lower_and_list(model)[0]


def lower_and_list(model: ModelProto) -> tuple[ModelProto, list[str]]:
    """The new model, and a description of each node that changed."""
    copy = working_copy(model, is_ours)
    if any(map(_operators.is_philox, _graphs.walk(copy.graph.node))):
        copy = _with_bitwise_operators(copy)
    sites = find_sites(copy, is_ours)
    changes = [_graphs.describe(site.node) for site in sites]
    elements = [check_ours(site) for site in sites]
    names = _graphs.Names(copy.graph)
    # Going backwards keeps the earlier positions right.
    for site, element in reversed(list(zip(sites, elements, strict=True))):
        if not _operators.is_philox(site.node):
            restore_standard(copy, site)
        elif element is None:
            reason = f"the type of {site.node.input[0]!r} is unknown; declare it in value_info"
            raise _graphs.refusal(site.node, reason)
        else:
            nodes = expand(site.node, helper.tensor_dtype_to_np_dtype(element), names)
            _graphs.replace_node(site.graph, site.position, nodes)
    _operators.drop_domain(copy)
    restore_weights(copy, model)
    return copy, changes


def _with_bitwise_operators(model: ModelProto) -> ModelProto:
    opset = _graphs.import_opset(model, "", BITWISE_OPSET)
    if opset >= BITWISE_OPSET:
        return model
    failure = f"model has opset {opset}, and cannot be converted to opset {BITWISE_OPSET}"
    # The converter would drop functions, sparse initializers and training graphs without a word.
    inline_functions(model, lambda node: True)
    graphs = model.graph, *_graphs.graphs_within(model.graph)
    if model.training_info or any(graph.sparse_initializer for graph in graphs):
        raise ConfigurationError(f"{failure}: it has sparse initializers or training_info")
    for node in filter(_operators.is_extended, _graphs.walk(model.graph.node)):
        node.domain = _operators.DOMAIN
    _graphs.import_opset(model, _operators.DOMAIN, _operators.VERSION)
    try:
        model = version_converter.convert_version(model, BITWISE_OPSET)
    except (RuntimeError, version_converter.ConvertError, shape_inference.InferenceError) as error:
        raise ConfigurationError(f"{failure}: {error}") from None
    needed = helper.find_min_ir_version_for([helper.make_opsetid("", BITWISE_OPSET)])
    model.ir_version = max(model.ir_version, needed)
    return model
