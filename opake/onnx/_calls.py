"""One Philox node as it is being lowered: its inputs, its shape, its rows and its checks."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from onnx import NodeProto

from opake.onnx import _limbs, _operators
from opake.onnx._builder import Builder, Value
from opake.onnx._checks import Checks
from opake.onnx._graphs import describe
from opake.onnx._stream import Rows, Stream, stretch


class Call:
    def __init__(
        self,
        node: NodeProto,
        dtype: np.dtype[Any],
        builder: Builder,
        shapes: Mapping[str, tuple[int, ...]],
        version: int,
    ) -> None:
        """`dtype` is the first output's, and `shapes` has those that are known."""
        self.node, self.dtype, self.builder = node, dtype, builder
        self._shapes, self._version = shapes, version
        self.working = np.float64 if dtype == np.float64 else np.float32
        self.settings = _operators.settings(node.op_type, node.attribute)
        self.checks = Checks(builder, describe(node))

    def input(self, position: int, dtype: Any, default: Any = None) -> Value:
        """An input of any type, as `dtype`."""
        name = _operators.input_name(self.node, position)
        if not name:
            return self.builder.constant(default, dtype)
        return self.builder.named(name, object).cast(dtype)

    def shape(self) -> Value:
        """The attribute, or else that of the first input."""
        return (
            self.builder.constant(self.settings["shape"], np.int64)
            if "shape" in self.settings
            else self._shape_of(self.node.input[0])
        )

    def stream(self, shape: Value, per_block: int = 4) -> Stream:
        return Stream(
            self.settings["seed_int64"] % 2**64, self._rows(shape), per_block, self.checks
        )

    def _shape_of(self, name: str) -> Value:
        if name in self._shapes:
            return self.builder.constant(self._shapes[name], np.int64)
        return self.builder.named(name, object).shape()

    def _rows(self, shape: Value) -> Rows:
        name = _operators.input_name(self.node, _operators.offset_position(self.node.op_type))
        offsets = self.builder.named(name, np.int64) if name else shape.like(0)
        if name and self.builder.is_narrow:
            # OpenVINO wraps an input to 32 bits for every reader but a Cast, so that comes first.
            near = offsets.cast(np.float32)
            is_small = (near >= 0).apply("And", near < _limbs.LIMIT)
            self.checks.require(is_small, "with int32=True, offset must lie in [0, 2^30)")
        if not name or self._version == 1 or self._shapes.get(name) == ():
            return Rows(shape.like([1]), _product(shape), offsets.reshape([]).reshape([1]))
        own = self._shape_of(name)
        rank = own.shape()
        number, rows = _product(own), _product(stretch(shape, 0, rank))
        fits = self.builder.node("Equal", number, rows, dtype=bool).apply(
            "And", rank <= shape.shape().apply("Min", 1)
        )
        zero = self.checks.require(fits, _operators.ROW_RULE)
        # Other steps would fail on the same fault with a worse message, so they wait for this.
        offsets = offsets.reshape([-1]) + zero.cast(np.int64)
        number = number if rows.known is None else rows
        return Rows(number, _product(stretch(shape, rank, shape.shape())), offsets)


def _product(lengths: Value) -> Value:
    return lengths.apply("Concat", [1], axis=0).apply("ReduceProd")
