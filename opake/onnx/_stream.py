"""The stream of docs/stream.md, written in standard ONNX operators.

Every step that sets a bit of the result is integer arithmetic or one IEEE 754 operation.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from opake._core import coefficients
from opake.onnx._builder import Value

_LOW = 0xFFFFFFFF


class Stream:
    """The first elements of one key's stream at one offset, as flat tensors.

    Block ``b`` lies at position ``b`` of a last axis, and a block's elements along two axes before
    it, so that every operator runs over long rows and one transpose puts the result in order.
    """

    def __init__(self, seed: int, offset: Value, count: Value) -> None:
        """`offset` is a uint64 scalar, and `count` has shape [1]."""
        self._seed = seed
        self._offset = offset
        self._count = count

    def top_bits(self, bits: int, dtype: Any) -> Value:
        words = _stack(self._words(per_block=4), axis=0)
        return self._in_order((words if bits == 32 else words >> (32 - bits)).cast(dtype))

    def unit_uniform(self, dtype: Any) -> Value:
        if dtype == np.float32:
            return self.top_bits(24, dtype) * 2.0**-24
        a, b = _pairs(self._words(per_block=2))
        return self._in_order((((a >> 5) << 26) + (b >> 6)).cast(dtype) * 2.0**-53)

    def standard_normal(self, dtype: Any) -> Value:
        if dtype == np.float32:
            pair = normal_pair32(*_pairs(self._words(per_block=4)))
        else:
            pair = normal_pair64(*self._words(per_block=2))
        return self._in_order(_stack(pair, axis=1))

    def _words(self, per_block: int) -> Sequence[Value]:
        # There may be a block to spare, but there is never an empty tensor.
        blocks = (self._count / per_block + 1).reshape([])
        numbers = blocks.like(0).apply("Range", blocks, 1).reshape([1, 1, -1])
        return philox(self._seed, self._offset, numbers.cast(np.uint64))

    def _in_order(self, elements: Value) -> Value:
        flat = elements.apply("Transpose", perm=[2, 0, 1]).reshape([-1])
        return flat.apply("Slice", self._count.like([0]), self._count)


def philox(seed: int, offset: Value, blocks: Value) -> Sequence[Value]:
    """The four words of each block, held in uint64."""
    c0, c1, c2, c3 = blocks & _LOW, blocks >> 32, offset & _LOW, offset >> 32
    k0, k1 = seed & _LOW, seed >> 32
    for _ in range(10):
        p, q = c0 * coefficients.MULTIPLIERS[0], c2 * coefficients.MULTIPLIERS[1]
        c0, c1, c2, c3 = (q >> 32) ^ c1 ^ k0, q & _LOW, (p >> 32) ^ c3 ^ k1, p & _LOW
        k0, k1 = (k0 + coefficients.KEY_STEPS[0]) & _LOW, (k1 + coefficients.KEY_STEPS[1]) & _LOW
    return c0, c1, c2, c3


def normal_pair32(a: Value, b: Value) -> tuple[Value, Value]:
    fine = ((b & 255).cast(np.float32) + 0.5) * 2.0**-39
    u = (a >> 1).cast(np.float32) * 2.0**-31 + fine
    half = _half_minus_log(u, coefficients.ATANH_32, coefficients.HALF_LN2_32)
    # Some vector kernels approximate float32 roots. Rounding twice does a root no harm.
    radius = half.cast(np.float64).apply("Sqrt").cast(np.float32)
    return _polar(radius, b >> 8, 24, coefficients.COSINE_32, coefficients.SINE_32)


def normal_pair64(a: Value, b: Value, c: Value, d: Value) -> tuple[Value, Value]:
    u = a.cast(np.float64) * 2.0**-32 + (b.cast(np.float64) + 0.5) * 2.0**-64
    radius = _half_minus_log(u, coefficients.ATANH_64, coefficients.HALF_LN2_64).apply("Sqrt")
    angle = (c << 20) + (d >> 12)
    return _polar(radius, angle, 52, coefficients.COSINE_64, coefficients.SINE_64)


def class_weights(gaps: Value) -> Value:
    """The stream's exp of each logit's distance below its row's largest, or 0 if that is far."""
    x = gaps.apply("Max", coefficients.LOWEST_LOGIT)
    n = (x * coefficients.LOG2_E - 0.5).apply("Round")
    r = (x - n * coefficients.LN2_PARTS[0]) - n * coefficients.LN2_PARTS[1]
    powers = x.like(np.ldexp(1.0, -np.arange(64))).apply("Gather", n.apply("Neg").cast(np.int64))
    is_near = gaps >= coefficients.LOWEST_LOGIT
    return _polynomial(coefficients.EXP_64, r) * powers * is_near.cast(np.float64)


def _half_minus_log(u: Value, atanh: Sequence[float], half_ln2: float) -> Value:
    u = u.apply("Min", np.nextafter(u.dtype.type(1), u.dtype.type(0)))
    # The runtime's Log only estimates the exponent. An exact comparison then settles it, so any
    # Log within 0.3 of the truth gives the same bits.
    estimate = (u.cast(np.float32).apply("Log") * (-1 / math.log(2))).cast(np.int64)
    scaled = u * u.like(np.ldexp(1.0, np.arange(66))).apply("Gather", estimate)
    is_small = (scaled < math.sqrt(0.5)).cast(u.dtype)
    m = scaled * (is_small + 1)
    minus_e = estimate.cast(u.dtype) + is_small
    s = (1 - m) / (m + 1)
    z = s * s
    return (s + s * z * _polynomial(atanh, z)) + minus_e * half_ln2


def _polar(
    radius: Value, angle: Value, bits: int, cosine: Sequence[float], sine: Sequence[float]
) -> tuple[Value, Value]:
    turned = angle + 2 ** (bits - 3)
    quarter = turned >> (bits - 2)
    x = ((turned & (2 ** (bits - 2) - 1)).cast(radius.dtype) + 0.5) * 2.0 ** (2 - bits) - 0.5
    z = x * x
    r = radius * (1 - (quarter & 2).cast(radius.dtype))
    along, across = r * _polynomial(cosine, z), r * (x * _polynomial(sine, z))
    # Neither is ever zero, so these products choose between them exactly, and faster than Where.
    odd = (quarter & 1).cast(radius.dtype)
    even = 1 - odd
    return along * even - across * odd, across * even + along * odd


def _polynomial(coefficients: Sequence[float], z: Value) -> Value:
    total = z.like(coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        total = total * z + coefficient
    return total


def _stack(values: Sequence[Value], axis: int) -> Value:
    return values[0].apply("Concat", *values[1:], axis=axis)


def _pairs(words: Sequence[Value]) -> tuple[Value, Value]:
    return _stack(words[0::2], axis=0), _stack(words[1::2], axis=0)
