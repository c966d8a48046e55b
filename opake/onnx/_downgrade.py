"""Takes nodes back to the standard operators."""

from onnx import ModelProto, NodeProto, defs

from opake.onnx import _graphs, _operators
from opake.onnx._graphs import refusal
from opake.onnx._schemas import check_node
from opake.onnx._sites import BITWISE_OPSET, Site, find_sites, working_copy
from opake.onnx._weights import restore_weights


def downgrade(model: ModelProto) -> ModelProto:
    """Copy a model, with the standard operators in place of those of `ai.opake`.

    Parameters
    ----------
    model : onnx.ModelProto
        It is left as it is.

    Raises
    ------
    ConfigurationError
        If a node uses Philox mode, `seed_int64` or an offset, or if the model's opset lacks its
        standard form. The message names the node.

    Examples
    --------
    >>> import onnx
    >>> model = onnx.parser.parse_model(
    ...     '<ir_version: 10, opset_import: ["": 22, "ai.opake": 1]>'
    ...     "noise (float[4] x) => (float[4] y) { y = ai.opake.RandomNormalLike (x) }"
    ... )
    >>> downgrade(model).graph.node[0].domain
    ''
    """
    copy = working_copy(model, is_ours)
    for site in find_sites(copy, is_ours):
        check_ours(site)
        if feature := _deterministic_feature(site.node):
            raise refusal(site.node, f"it uses {feature}, which the standard operator lacks")
        restore_standard(copy, site)
    _operators.drop_domain(copy)
    restore_weights(copy, model)
    return copy


def is_ours(node: NodeProto) -> bool:
    return node.domain == _operators.DOMAIN or _operators.is_extended(node)


def check_ours(site: Site) -> int | None:
    if not _operators.is_operator(site.node):
        raise refusal(site.node, f"{_operators.DOMAIN} has no such operator")
    return check_node(site.node, site.types, site.version)


def restore_standard(model: ModelProto, site: Site) -> None:
    node, opset = site.node, _graphs.import_opset(model, "", BITWISE_OPSET)
    try:
        schema = defs.get_schema(node.op_type, opset, "")
    except defs.SchemaError:
        raise refusal(node, f"the model's opset {opset} has no such operator") from None
    _operators.make_standard(node)
    check_node(node, site.types, schema=schema)


def _deterministic_feature(node: NodeProto) -> str | None:
    if _operators.is_philox(node):
        return "generator 'philox4x32_10'"
    if any(attribute.name == "seed_int64" for attribute in node.attribute):
        return "seed_int64"
    if _operators.input_name(node, _operators.offset_position(node.op_type)):
        return "an offset"
    return None
