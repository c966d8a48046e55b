"""Each operator's Philox mode, written in standard ONNX operators.

Two habits keep onnxruntime's optimisers from changing bits. It removes additions of 0, though they
turn -0 into 0, and products with a constant that is 1 in float32; so factors are negated, and
products subtracted. It also skips a cast to float16 that feeds an operator which it runs in
float32; so narrow results are cast first and reshaped last.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from onnx import NodeProto

from opake.onnx import _operators
from opake.onnx._builder import Builder, Value
from opake.onnx._graphs import Names, describe
from opake.onnx._stream import Stream, class_weights

_UNIFORM_BITS = {"float16": 11, "bfloat16": 8}


def expand(node: NodeProto, dtype: np.dtype[Any], names: Names) -> list[NodeProto]:
    """The nodes that replace a valid Philox node whose first output has this type."""
    call = _Call(node, dtype, Builder(names))
    for value, name in zip(_EXPANSIONS[node.op_type](call), node.output, strict=False):
        if name:
            call.builder.write("Identity", [value], [call.builder.named(name, value.dtype)])
    return call.builder.nodes


class _Call:
    def __init__(self, node: NodeProto, dtype: np.dtype[Any], builder: Builder) -> None:
        self.node = node
        self.dtype = dtype
        self.working = np.float64 if dtype == np.float64 else np.float32
        self.builder = builder
        self.settings = _operators.settings(node.op_type, node.attribute)

    def input(self, position: int, dtype: Any, default: Any = None) -> Value:
        """An input of any type, as `dtype`."""
        name = _operators.input_name(self.node, position)
        if not name:
            return self.builder.constant(default, dtype)
        return self.builder.named(name, object).cast(dtype)

    def shape(self) -> Value:
        if "shape" in self.settings:
            return self.builder.constant(self.settings["shape"], np.int64)
        return self.builder.named(self.node.input[0], object).shape()

    def stream(self, shape: Value) -> Stream:
        offset = self.input(_operators.offset_position(self.node.op_type), np.uint64, 0)
        count = shape.apply("Concat", [1], axis=0).apply("ReduceProd")
        return Stream(self.settings["seed_int64"] % 2**64, offset.reshape([]), count)

    def checked(self, value: Value, is_valid: Value, rule: str) -> Value:
        """`value`, unless the rule is broken. Then the run fails, at a node named for the rule."""
        faults = is_valid.apply("Not").cast(np.int64).reshape([-1]).apply("ReduceSum", keepdims=0)
        name = self.builder.names.fresh(f"{describe(self.node)}: {rule}")
        return value + value.like([0]).apply("Gather", faults, name=name)


def _affine(values: Value, addend: float, factor: float) -> Value:
    return addend - values * -factor


def _uniform(call: _Call) -> Sequence[Value]:
    shape = call.shape()
    low, high = np.array([call.settings["low"], call.settings["high"]], np.float32).astype(
        call.dtype
    )
    if bits := _UNIFORM_BITS.get(call.dtype.name):
        # A table of all the possible results leaves the runtime no 16-bit arithmetic to get wrong.
        units = np.ldexp(np.arange(2.0**bits), -bits).astype(call.dtype)
        table = call.builder.constant(low + units * (high - low), call.dtype)
        values = table.apply("Gather", call.stream(shape).top_bits(bits, np.int32))
    else:
        values = _affine(call.stream(shape).unit_uniform(call.dtype), float(low), float(high - low))
    return [values.reshape(shape)]


def _normal(call: _Call) -> Sequence[Value]:
    shape = call.shape()
    standard = call.stream(shape).standard_normal(call.working)
    values = _affine(standard, call.settings["mean"], call.settings["scale"])
    return [values.cast(call.dtype).reshape(shape)]


def _coins(call: _Call, shape: Value, p: Value) -> Value:
    return call.stream(shape).top_bits(32, np.float64) < (p * 2.0**32).apply("Floor")


def _bernoulli(call: _Call) -> Sequence[Value]:
    shape, p = call.shape(), call.input(0, np.float64).reshape([-1])
    p = call.checked(p, (p >= 0).apply("And", p <= 1), "p must lie in [0, 1]")
    return [_coins(call, shape, p).cast(call.dtype).reshape(shape)]


def _dropout(call: _Call) -> Sequence[Value]:
    builder, shape = call.builder, call.shape()
    data = builder.named(call.node.input[0], call.dtype)

    def infer() -> Sequence[Value]:
        return [data, builder.constant(True, bool).apply("Expand", shape)]

    if not _operators.input_name(call.node, 2):
        return infer()
    is_training = builder.named(call.node.input[2], bool)
    ratio = call.input(1, np.float64, 0.5).reshape([])
    is_valid = (ratio >= 0).apply("And", ratio < 1).apply("Or", is_training.apply("Not"))
    kept = 1 - call.checked(ratio, is_valid, "ratio must lie in [0, 1)")

    def train() -> Sequence[Value]:
        mask = _coins(call, shape, kept)
        factors = mask.cast(call.working).apply("Neg") * (-1 / kept).cast(call.working)
        product = data.reshape([-1]).cast(call.working) * factors
        return [product.cast(call.dtype).reshape(shape), mask.reshape(shape)]

    outputs = [builder.fresh(call.dtype), builder.fresh(bool)]
    branches = {"then_branch": builder.subgraph(train), "else_branch": builder.subgraph(infer)}
    builder.write("If", [is_training], outputs, **branches)
    return outputs


def _multinomial(call: _Call) -> Sequence[Value]:
    logits = call.input(0, np.float64)
    has_classes = logits.shape(start=-1) >= 1
    # The check rides on an index, since a sum with the logits would cost a pass over them.
    last = call.builder.constant([-1], np.int64)
    last_class = call.checked(last, has_classes, "logits must have at least one class")
    shape = logits.shape(end=-1).apply("Concat", [call.settings["sample_size"]], axis=0)
    gaps = logits - logits.apply("ReduceMax", last)
    gaps = call.checked(gaps, gaps <= 0, "logits hold NaN or +inf, or a row of nothing but -inf")
    sums = running_sums(gaps)
    totals = sums.apply("Gather", last_class, axis=1)
    targets = call.stream(shape).unit_uniform(np.float64).reshape(shape) * totals
    return [first_above(sums, targets).cast(call.dtype)]


def running_sums(gaps: Value) -> Value:
    return class_weights(gaps).apply("CumSum", gaps.builder.constant(1, np.int64))


def first_above(sums: Value, targets: Value) -> Value:
    """A binary search of each row, whose last sum is above every target."""
    builder = sums.builder
    last = (sums.shape(start=1) - 1).reshape([])
    powers = last.like(2 ** np.arange(57))
    rounds = (powers <= last).cast(np.int64).apply("ReduceSum", keepdims=0)
    number, go_on, passed = builder.fresh(np.int64), builder.fresh(bool), builder.fresh(np.int64)

    def halve() -> Sequence[Value]:
        step = powers.apply("Gather", rounds - number - 1)
        probes = (passed + (step - 1)).apply("Min", last)
        is_passed = sums.apply("GatherElements", probes, axis=1) <= targets
        return [go_on, passed + is_passed.cast(np.int64) * step]

    body = builder.subgraph(halve, number.info(()), go_on.info(()), passed.info())
    start = last.like(0).apply("Expand", targets.shape())
    return builder.node("Loop", rounds, builder.constant(True, bool), start, body=body)


_EXPANSIONS: dict[str, Callable[[_Call], Sequence[Value]]] = {
    "RandomUniform": _uniform,
    "RandomUniformLike": _uniform,
    "RandomNormal": _normal,
    "RandomNormalLike": _normal,
    "Bernoulli": _bernoulli,
    "Multinomial": _multinomial,
    "Dropout": _dropout,
}
