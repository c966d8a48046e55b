"""Each operator's Philox mode, written in standard ONNX operators.

Two habits keep onnxruntime's optimisers from changing bits. It removes additions of 0, though they
turn -0 into 0, and products with a constant that is 1 in float32; so factors are negated, and
products subtracted. It also skips a cast to float16 that feeds an operator which it runs in
float32; so narrow results are cast first and reshaped last.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from onnx import NodeProto

from opake import random
from opake._core import coefficients
from opake.onnx import _operators
from opake.onnx._builder import Value
from opake.onnx._calls import Call
from opake.onnx._graphs import needed
from opake.onnx._stream import Stream, stretch
from opake.onnx._transforms import class_weights

_UNIFORM_BITS = {"float16": 11, "bfloat16": 8}
_KNOWN_GAPS = np.linspace(-42, 0, 64)


def expand(call: Call) -> list[NodeProto]:
    """The nodes that replace a valid Philox node."""
    for value, name in zip(_EXPANSIONS[call.node.op_type](call), call.node.output, strict=False):
        if name:
            call.builder.write("Identity", [value], [call.builder.named(name, value.dtype)])
    return needed(call.builder.nodes, call.node.output)


def _affine(values: Value, addend: float, factor: float) -> Value:
    return addend - values * -factor


def _bits(stream: Stream, lowest: int, count: int, dtype: Any) -> Value:
    def draw(*place: Any, offset: int) -> Any:
        return random.bits(*place, offset=offset) >> lowest & 2**count - 1

    return stream.settled(stream.bits(lowest, count, dtype), draw)


def _uniform(call: Call) -> Sequence[Value]:
    shape, bounds = call.shape(), {name: call.settings[name] for name in ("low", "high")}
    low, high = np.array([*bounds.values()], np.float32).astype(call.dtype)
    stream = call.stream(shape, 2 if call.dtype == np.float64 else 4)
    if bits := _UNIFORM_BITS.get(call.dtype.name):
        # A table of all the possible results leaves the runtime no 16-bit arithmetic to get wrong.
        units = np.ldexp(np.arange(2.0**bits), -bits).astype(call.dtype)
        table = call.builder.constant([*low + units * (high - low), np.nan], call.dtype)
        places = call.checks.spoilt(_bits(stream, 32 - bits, bits, np.int32))
        return [table.apply("Gather", places).reshape(shape)]
    values = _affine(stream.unit_uniform(call.dtype), float(low), float(high - low))
    values = stream.settled(values, partial(random.uniform, dtype=call.dtype, **bounds))
    return [call.checks.spoilt(values).reshape(shape)]


def _normal(call: Call) -> Sequence[Value]:
    shape, mean, std = call.shape(), call.settings["mean"], call.settings["scale"]
    stream = call.stream(shape, 2 if call.dtype == np.float64 else 4)
    values = _affine(stream.standard_normal(call.working), mean, std)
    values = stream.settled(values, partial(random.normal, dtype=call.working, mean=mean, std=std))
    return [call.checks.spoilt(values).cast(call.dtype).reshape(shape)]


def _coins(call: Call, shape: Value, p: Value) -> Value:
    stream = call.stream(shape)
    if not call.builder.is_narrow:
        return _bits(stream, 0, 32, np.float64) < (p * 2.0**32).apply("Floor")
    scaled = p * 2.0**21
    high = scaled.apply("Floor")
    low_is_below = _bits(stream, 0, 11, np.float32) < ((scaled - high) * 2.0**11).apply("Floor")
    return _bits(stream, 11, 21, np.float32) < high + low_is_below.cast(np.float32)


def _bernoulli(call: Call) -> Sequence[Value]:
    shape = call.shape()
    p = call.input(0, np.float32 if call.builder.is_narrow else np.float64).reshape([-1])
    call.checks.require((p >= 0).apply("And", p <= 1), "p must lie in [0, 1]")
    coins = _coins(call, shape, p).cast(np.int32 if call.dtype.kind in "iub" else np.float32)
    return [call.checks.spoilt(coins).cast(call.dtype).reshape(shape)]


def _dropout(call: Call) -> Sequence[Value]:
    builder = call.builder
    data = builder.named(call.node.input[0], call.dtype)

    def infer() -> Sequence[Value]:
        return [data, builder.constant(True, bool).apply("Expand", call.shape())]

    if not _operators.input_name(call.node, 2):
        return infer()
    is_training = builder.named(call.node.input[2], bool)
    ratio = call.input(1, np.float64, 0.5).reshape([])
    is_valid = (ratio >= 0).apply("And", ratio < 1).apply("Or", is_training.apply("Not"))
    call.checks.require(is_valid, "ratio must lie in [0, 1)")

    def train() -> Sequence[Value]:
        shape, kept = call.shape(), 1 - ratio
        mask = _coins(call, shape, kept)
        factor = call.checks.spoilt(-1 / kept).cast(call.working)
        product = data.reshape([-1]).cast(call.working) * (
            mask.cast(call.working).apply("Neg") * factor
        )
        # The mask may be all that is read, and must then wait for the checks too.
        mask = mask.apply("Or", call.checks.fault().cast(bool))
        return [product.cast(call.dtype).reshape(shape), mask.reshape(shape)]

    outputs = [builder.fresh(call.dtype), builder.fresh(bool)]
    branches = {"then_branch": builder.subgraph(train), "else_branch": builder.subgraph(infer)}
    builder.write("If", [is_training], outputs, **branches)
    return outputs


def _multinomial(call: Call) -> Sequence[Value]:
    logits, lengths, checks = call.input(0, np.float64), call.shape(), call.checks
    classes, last = stretch(lengths, 1, 2), lengths.like([-1])
    has_classes = checks.require(classes >= 1, "logits must have at least one class")
    shape = stretch(lengths, 0, 1).apply("Concat", [call.settings["sample_size"]], axis=0)
    gaps = logits - logits.apply("ReduceMax", last)
    is_finite = checks.require(gaps <= 0, "logits hold NaN or +inf, or a row of nothing but -inf")
    # Each check rides on a value, since a later step would fail on its fault with a worse message.
    flat = gaps.reshape([-1]) + is_finite.cast(np.float64)
    weights = class_weights(flat.like(_KNOWN_GAPS).apply("Concat", flat, axis=0))
    checks.require_answers(weights, _known_weights())
    sums = running_sums(stretch(weights, len(_KNOWN_GAPS), 2**62).reshape(lengths))
    totals = sums.apply("Gather", last + has_classes.cast(np.int64), axis=1)
    stream = call.stream(shape, per_block=2)
    units = stream.settled(
        stream.unit_uniform(np.float64), partial(random.uniform, dtype=np.float64)
    )
    found = first_above(sums, units.reshape(shape) * totals, classes)
    return [checks.spoilt(found).cast(call.dtype).reshape(shape)]


def _known_weights() -> Any:
    n = np.round(_KNOWN_GAPS * coefficients.LOG2_E - 0.5)
    r = (_KNOWN_GAPS - n * coefficients.LN2_PARTS[0]) - n * coefficients.LN2_PARTS[1]
    return np.ldexp(np.polyval(coefficients.EXP_64[::-1], r), n.astype(int))


def running_sums(weights: Value) -> Value:
    return weights.apply("CumSum", weights.builder.constant(1, np.int64))


def first_above(sums: Value, targets: Value, classes: Value) -> Value:
    """A binary search of each row, whose last sum is above every target."""
    builder, last = sums.builder, (classes - 1).reshape([])

    def halved(passed: Value, step: Value) -> Value:
        probes = (passed + (step - 1)).apply("Min", last)
        is_passed = sums.apply("GatherElements", probes, axis=1) <= targets
        return passed + is_passed.cast(np.int64) * step

    found = (targets < 0).cast(np.int64)
    if last.known is not None:  # a Loop's outputs have no static shape
        for power in reversed(range(max(int(last.known), 0).bit_length())):
            found = halved(found, last.like(2**power))
        return found
    powers = last.like(2 ** np.arange(57))
    rounds = (powers <= last).cast(np.int64).apply("ReduceSum", keepdims=0)
    number, go_on, passed = builder.fresh(np.int64), builder.fresh(bool), builder.fresh(np.int64)
    body = builder.subgraph(
        lambda: [go_on, halved(passed, powers.apply("Gather", rounds - number - 1))],
        *(number.info(()), go_on.info(()), passed.info()),
    )
    return builder.node("Loop", rounds, builder.constant(True, bool), found, body=body)


_EXPANSIONS: dict[str, Callable[[Call], Sequence[Value]]] = {
    "RandomUniform": _uniform,
    "RandomUniformLike": _uniform,
    "RandomNormal": _normal,
    "RandomNormalLike": _normal,
    "Bernoulli": _bernoulli,
    "Multinomial": _multinomial,
    "Dropout": _dropout,
}
