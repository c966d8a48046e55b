"""Writes standard ONNX nodes as arithmetic."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from onnx import GraphProto, NodeProto, ValueInfoProto, helper, numpy_helper

from opake.onnx._graphs import Names, needed


def _binary(op_type: str, dtype: Any = None, **attributes: Any) -> Callable[..., "Value"]:
    def apply(left: "Value", right: Any) -> "Value":
        result = left.builder.node(op_type, left, left.like(right), dtype=dtype, **attributes)
        is_fusable = left.builder.is_narrow and result.dtype.kind == "f"
        # OpenVINO regroups constants and fuses multiplies into adds, but not across this.
        return result.apply("Max", -np.inf) if is_fusable else result

    return apply


#: What lengths go through. Known ones are worked out at once, so that a static shape stays static.
_FOLDED: dict[str, Callable[..., Any]] = {
    "Add": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "Div": np.floor_divide,
    "Concat": lambda *parts, axis: np.concatenate(parts),
    "ReduceProd": lambda lengths: [lengths.prod()],
    "Reshape": lambda value, shape, allowzero: value.reshape(shape),
    "Shape": lambda value: value.shape,
    "Slice": lambda value, start, end: value[start[0] : end[0]],
}


@dataclass(frozen=True, eq=False)
class Value:
    """A tensor in a graph. Each operator writes one node; a number takes the tensor's type."""

    builder: "Builder"
    name: str
    dtype: np.dtype[Any]
    #: A constant's numbers.
    known: Any = None

    __add__ = _binary("Add")
    __sub__ = _binary("Sub")
    __mul__ = _binary("Mul")
    __truediv__ = _binary("Div")
    __and__ = _binary("BitwiseAnd")
    __xor__ = _binary("BitwiseXor")
    __lshift__ = _binary("BitShift", direction="LEFT")
    __rshift__ = _binary("BitShift", direction="RIGHT")
    __lt__ = _binary("Less", bool)
    __le__ = _binary("LessOrEqual", bool)
    __ge__ = _binary("GreaterOrEqual", bool)

    def __rsub__(self, other: Any) -> "Value":
        return self.like(other) - self

    def __rtruediv__(self, other: Any) -> "Value":
        return self.like(other) / self

    def like(self, other: Any) -> "Value":
        return other if isinstance(other, Value) else self.builder.constant(other, self.dtype)

    def apply(self, op_type: str, *others: Any, **attributes: Any) -> "Value":
        return self.builder.node(op_type, self, *map(self.like, others), **attributes)

    def cast(self, dtype: Any) -> "Value":
        if self.dtype == dtype:
            return self
        element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        return self.builder.node("Cast", self, dtype=dtype, to=element)

    def shape(self, **axes: int) -> "Value":
        return self.builder.node("Shape", self, dtype=np.int64, **axes)

    def reshape(self, shape: "Value | Sequence[int]") -> "Value":
        lengths = shape if isinstance(shape, Value) else self.builder.constant(shape, np.int64)
        # By default, a length of 0 would stand for the input's length.
        return self.apply("Reshape", lengths, allowzero=int(isinstance(shape, Value)))

    def info(self, shape: Sequence[int | None] | None = None) -> ValueInfoProto:
        element = helper.np_dtype_to_tensor_dtype(self.dtype)
        return helper.make_tensor_value_info(self.name, element, shape)


class Builder:
    """Collects nodes, under names that are new to the model."""

    def __init__(self, names: Names, is_narrow: bool = False) -> None:
        """`is_narrow` is for a runtime that has neither 64-bit integers nor float64."""
        self.names, self.is_narrow = names, is_narrow
        self.nodes: list[NodeProto] = []
        self._constants: dict[tuple[Any, ...], Value] = {}

    def named(self, name: str, dtype: Any) -> Value:
        return Value(self, name, np.dtype(dtype))

    def fresh(self, dtype: Any) -> Value:
        return self.named(self.names.fresh(), dtype)

    def write(
        self, op_type: str, inputs: Sequence[Value], outputs: Sequence[Value], **attributes: Any
    ) -> None:
        names = [[value.name for value in values] for values in (inputs, outputs)]
        self.nodes.append(helper.make_node(op_type, names[0], names[1], **attributes))

    def node(self, op_type: str, *inputs: Value, dtype: Any = None, **attributes: Any) -> Value:
        """One node's output, whose type defaults to the first input's."""
        if op_type in _FOLDED and all(x.known is not None and x.dtype == np.int64 for x in inputs):
            return self.constant(
                _FOLDED[op_type](*[x.known for x in inputs], **attributes), np.int64
            )
        output = self.fresh(inputs[0].dtype if dtype is None else dtype)
        self.write(op_type, inputs, [output], **attributes)
        return output

    def constant(self, numbers: Any, dtype: Any) -> Value:
        array = np.array(numbers, dtype)
        identity = array.dtype, array.shape, array.tobytes()
        if identity not in self._constants:
            self._constants[identity] = Value(self, self.names.fresh(), array.dtype, array)
            self.write(
                "Constant", [], [self._constants[identity]], value=numpy_helper.from_array(array)
            )
        return self._constants[identity]

    def subgraph(self, body: Callable[..., Sequence[Value]], *inputs: ValueInfoProto) -> GraphProto:
        """The graph of what `body` writes. It may use the values written so far."""
        outer = self.nodes, self._constants
        self.nodes, self._constants = [], {}
        # A subgraph's outputs must be its own, and distinct.
        outputs = [value.apply("Identity").info() for value in body()]
        graph = helper.make_graph(
            needed(self.nodes, [each.name for each in outputs]), self.names.fresh(), inputs, outputs
        )
        self.nodes, self._constants = outer
        return graph
