"""The operators' schemas, and the check of one node against them."""

import atexit
from collections.abc import Mapping
from functools import cache, partial
from typing import TYPE_CHECKING, Any

# On import, it refuses to find one operator name in two domains. So it goes before our schemas.
import onnx.reference  # noqa: F401
from onnx import NodeProto, TensorProto, TypeProto, checker, defs, helper, shape_inference
from onnx.defs import OpSchema

from opake._core.checks import MAX_ELEMENTS, integer_between, logical_shape
from opake._core.dtypes import element_type
from opake._distributions.normal import normal
from opake._distributions.uniform import uniform
from opake._planning.rules import check_rules
from opake.exceptions import OpakeError
from opake.onnx import _operators
from opake.onnx._graphs import refusal
from opake.onnx._operators import DOMAIN, ROW_RULE, STANDARD, VERSIONS

if TYPE_CHECKING:
    from onnx.shape_inference import InferenceContext

_FLOATS = (TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.FLOAT16, TensorProto.BFLOAT16)
# What an input of unknown type is taken for, so that the rest of its node can be checked.
_STAND_INS = {"training_mode": TensorProto.BOOL, "offset": TensorProto.INT64}


def register_schemas() -> None:
    """Teach onnx's checker and shape inference the operators of the `ai.opake` domain.

    Afterwards ``onnx.checker.check_model(model, full_check=True)`` enforces their rules. This holds
    for the whole process, and calling it again does nothing.

    Examples
    --------
    >>> import onnx
    >>> register_schemas()
    >>> onnx.defs.has("RandomNormal", "ai.opake")
    True
    """
    for op_type in STANDARD:
        if not defs.has(op_type, DOMAIN):
            for version in VERSIONS:
                defs.register_schema(extended_schema(op_type, version))
            # onnx 1.19 hangs if it has to free our callback after the interpreter has gone.
            atexit.register(_deregister, op_type)


def _deregister(op_type: str) -> None:
    for version in reversed(VERSIONS):
        if defs.has(op_type, DOMAIN) and defs.get_schema(op_type, DOMAIN).since_version == version:
            defs.deregister_schema(op_type, version, DOMAIN)


@cache
def extended_schema(op_type: str, version: int) -> OpSchema:
    standard = STANDARD[op_type]
    offset = OpSchema.FormalParameter(
        "offset",
        "tensor(int64)",
        "A scalar that picks one of the key's 2^64 streams. It defaults to 0."
        + " A vector picks one for each row of the output." * (version > 1),
        param_option=OpSchema.FormalParameterOption.Optional,
    )
    generator = OpSchema.Attribute(
        "generator",
        helper.make_attribute("generator", _operators.UNSPECIFIED),
        "'unspecified' behaves as the standard operator; 'philox4x32_10' fixes every bit.",
    )
    seed = OpSchema.Attribute(
        "seed_int64",
        OpSchema.AttrType.INT,
        "The key, in two's complement. 'philox4x32_10' requires it, and forbids seed.",
        required=False,
    )
    schema = OpSchema(
        op_type,
        DOMAIN,
        version,
        f"The standard {op_type}, with a deterministic mode. See opake's docs/spec/onnx.md.",
        inputs=[*standard.inputs, offset],
        outputs=standard.outputs,
        type_constraints=[
            (each.type_param_str, each.allowed_type_strs, each.description)
            for each in standard.type_constraints
        ],
        attributes=[*standard.attributes.values(), generator, seed],
    )
    schema.set_type_and_shape_inference_function(partial(_infer, op_type, version))
    return schema


def check_node(
    node: NodeProto,
    types: Mapping[str, TypeProto],
    version: int = 1,
    schema: OpSchema | None = None,
) -> int | None:
    """Refuse a node that breaks a schema, by default our own for its operator.

    Returns the element type of its first output, or None if that rests on an input's unknown type.
    """
    schema = schema or extended_schema(node.op_type, version)
    inputs = {name: types.get(name, TypeProto()) for name in node.input if name}
    for name, formal in zip(node.input, schema.inputs, strict=False):
        if name and name not in types:
            element = _STAND_INS.get(formal.name, TensorProto.DOUBLE)
            inputs[name] = helper.make_tensor_type_proto(element, None)
    try:
        outputs = shape_inference.infer_node_outputs(schema, node, inputs)
    except (checker.ValidationError, shape_inference.InferenceError, ValueError) as error:
        raise refusal(node, error.__cause__ or error) from None
    has_dtype = "dtype" in _operators.settings(node.op_type, node.attribute)
    if has_dtype or node.input[0] in types:
        return int(outputs[node.output[0]].tensor_type.elem_type)
    return None


def _infer(op_type: str, version: int, context: "InferenceContext") -> None:
    STANDARD[op_type].get_type_and_shape_inference_function()(context)
    given = map(context.get_attribute, extended_schema(op_type, version).attributes)
    try:
        values = _operators.settings(op_type, [each for each in given if each is not None])
        if _operators.key_of(values):
            _check_parameters(values, context.get_output_type(0).tensor_type.elem_type)
        position = _operators.offset_position(op_type)
        offset = context.get_input_type(position) if context.has_input(position) else TypeProto()
        if rank := len(offset.tensor_type.shape.dim):
            if version == 1:
                raise ValueError(f"offset must be a scalar, not a tensor of rank {rank}")
            _check_rows(offset.tensor_type, context.get_output_type(0).tensor_type)
    except (OpakeError, ValueError) as error:
        raise shape_inference.InferenceError(f"{context.get_display_name()}: {error}") from error


def _check_rows(offset: TypeProto.Tensor, output: TypeProto.Tensor) -> None:
    rows = [each.shape.dim[0] for each in (offset, output) if each.shape.dim]
    lengths = {axis.dim_value for axis in rows if axis.HasField("dim_value")}
    if (
        len(offset.shape.dim) > 1
        or len(lengths) > 1
        or (output.HasField("shape") and len(rows) < 2)
    ):
        raise ValueError(ROW_RULE)


def _check_parameters(values: dict[str, Any], element: int) -> None:
    """Philox mode takes just what the keyed draws do."""
    logical_shape(values.get("shape", ()))
    integer_between(values.get("sample_size", 1), "sample_size", 0, MAX_ELEMENTS)
    if element not in _FLOATS:
        return
    drawn = element_type(helper.tensor_dtype_to_np_dtype(element))
    if "low" in values:
        check_rules(uniform, drawn, [values["low"], values["high"]])
    if "scale" in values:
        check_rules(normal, drawn, [values["mean"], values["scale"]], {"std": "scale"})
