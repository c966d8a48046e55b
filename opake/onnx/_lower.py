"""Rewrites a model into standard operators only."""

from onnx import ModelProto, helper

from opake._core.native import IeeeMode
from opake.onnx import _graphs, _operators
from opake.onnx._downgrade import check_ours, is_ours, restore_standard
from opake.onnx._expansions import expand
from opake.onnx._opset import with_bitwise_operators
from opake.onnx._sites import find_sites, working_copy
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
        copy = with_bitwise_operators(copy)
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
            with IeeeMode():
                nodes = expand(site.node, helper.tensor_dtype_to_np_dtype(element), names)
            _graphs.replace_node(site.graph, site.position, nodes)
    _operators.drop_domain(copy)
    restore_weights(copy, model)
    return copy, changes
