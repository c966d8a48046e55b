"""The arithmetic of docs/spec, written in standard ONNX operators.

Every step that sets a bit of the result is integer arithmetic or one IEEE 754 operation.
"""

import math
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from opake._core import coefficients
from opake.onnx._builder import Value
from opake.onnx._limbs import Limbs

Word: TypeAlias = Value | Limbs

_LOW = 0xFFFFFFFF


def philox(seed: int, offset: Value, blocks: Value) -> Sequence[Value]:
    """The four words of each block, held in uint64."""
    c0, c1, c2, c3 = blocks & _LOW, blocks >> 32, offset & _LOW, offset >> 32
    k0, k1 = seed & _LOW, seed >> 32
    # tract takes a constant factor for a mask, and reasons about ten rounds of those without end.
    zero = c2.reshape([-1]).apply("Gather", offset.builder.constant(0, np.int64)) >> 32
    m0, m1 = (zero ^ multiplier for multiplier in coefficients.MULTIPLIERS)
    for _ in range(10):
        p, q = c0 * m0, c2 * m1
        c0, c1, c2, c3 = (q >> 32) ^ c1 ^ k0, q & _LOW, (p >> 32) ^ c3 ^ k1, p & _LOW
        k0, k1 = (k0 + coefficients.KEY_STEPS[0]) & _LOW, (k1 + coefficients.KEY_STEPS[1]) & _LOW
    return c0, c1, c2, c3


def normal_pair32(a: Word, b: Word) -> tuple[Value, Value]:
    fine = ((b & 255).cast(np.float32) + 0.5) * 2.0**-39
    u = (a >> 1).cast(np.float32) * 2.0**-31 + fine
    half = _half_minus_log(u, coefficients.ATANH_32, coefficients.HALF_LN2_32)
    radius = _widened(half).apply("Sqrt").cast(np.float32)
    return _polar(radius, b >> 8, 24, coefficients.COSINE_32, coefficients.SINE_32)


def normal_pair64(a: Value, b: Value, c: Value, d: Value) -> tuple[Value, Value]:
    u = a.cast(np.float64) * 2.0**-32 + (b.cast(np.float64) + 0.5) * 2.0**-64
    radius = _half_minus_log(u, coefficients.ATANH_64, coefficients.HALF_LN2_64).apply("Sqrt")
    angle = (c << 20) + (d >> 12)
    return _polar(radius, angle, 52, coefficients.COSINE_64, coefficients.SINE_64)


def class_weights(gaps: Value) -> Value:
    """The stream's exp of each logit's distance below its row's largest, or 0 if that is far."""
    x = gaps.apply("Max", coefficients.LOWEST_LOGIT)
    # The sum rounds to an integer, where tract has no Round for float64.
    n = (x * coefficients.LOG2_E - 0.5 + 1.5 * 2**52).apply("Abs") - 1.5 * 2**52
    r = (x - n * coefficients.LN2_PARTS[0]) - n * coefficients.LN2_PARTS[1]
    powers = x.like(np.ldexp(1.0, -np.arange(64))).apply("Gather", n.apply("Neg").cast(np.int64))
    is_near = gaps >= coefficients.LOWEST_LOGIT
    return _polynomial(coefficients.EXP_64, r) * powers * is_near.cast(np.float64)


def _widened(x: Value) -> Value:
    """Some runtimes approximate a float32 root, or divide by a reciprocal.

    Either is near enough in float64 to round to the right float32.
    """
    return x if x.builder.is_narrow else x.cast(np.float64)


def quotient(n: Value, d: Value) -> Value:
    """Correctly rounded, even where a float32 division is a product with a reciprocal."""
    if not d.builder.is_narrow:
        return (_widened(n) / _widened(d)).cast(d.dtype)
    rough = n / d
    near = rough + _remainder(n, d, rough) / d
    rest = _remainder(n, d, near)
    other = near + rest * 1.5 / d  # the neighbour, if the truth is anywhere near halfway to it
    is_better = (rest - (other - near) * d).apply("Abs") < rest.apply("Abs")
    return d.builder.node("Where", is_better, other, near, dtype=d.dtype)


def _remainder(n: Value, d: Value, q: Value) -> Value:
    """``n - q * d``, by Dekker's exact product."""
    (q_high, q_low), (d_high, d_low), product = _halves(q), _halves(d), q * d
    error = q_high * d_high - product + q_high * d_low + q_low * d_high + q_low * d_low
    return n - product - error


def _halves(x: Value) -> tuple[Value, Value]:
    scaled = x * 4097
    high = scaled - (scaled - x)
    return high, x - high


def _half_minus_log(u: Value, atanh: Sequence[float], half_ln2: float) -> Value:
    u = u.apply("Min", np.nextafter(u.dtype.type(1), u.dtype.type(0)))
    # The runtime's Log only estimates the exponent. An exact comparison then settles it, so any
    # Log within 0.3 of the truth gives the same bits.
    estimate = (u.cast(np.float32).apply("Log") * (-1 / math.log(2))).cast(np.int32)
    scaled = u * u.like(np.ldexp(1.0, np.arange(66))).apply("Gather", estimate)
    is_small = (scaled < math.sqrt(0.5)).cast(u.dtype)
    m = scaled * (is_small + 1)
    minus_e = estimate.cast(u.dtype) + is_small
    s = quotient(1 - m, m + 1)
    z = s * s
    return (s + s * z * _polynomial(atanh, z)) + minus_e * half_ln2


def _polar(
    radius: Value, angle: Word, bits: int, cosine: Sequence[float], sine: Sequence[float]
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
