"""The stream's elementary functions in float64 (docs/spec/planes.md). None of them branches."""

import math
from collections.abc import Sequence

from opake._core.coefficients import ATANH_64, EXP_64, HALF_LN2_64, LN2_PARTS, LOG2_E
from opake._core.formula import Value, bits_of, choose

#: Adding this leaves the nearest integer in a sum's low bits.
ROUNDER = 1.5 * 2.0**52
BELOW_ONE = 1 - 2.0**-53
SMALLEST_NORMAL = 2.0**-1022

_ROOT_HALF_BITS = bits_of(math.sqrt(0.5))


def polynomials(x: Value, *coefficients: Sequence[float]) -> list[Value]:
    """Horner's rule, lowest power first. The steps take turns, so a processor overlaps them."""
    totals = [x.like(each[-1]) for each in coefficients]
    for power in reversed(range(max(map(len, coefficients)) - 1)):
        for n, each in enumerate(coefficients):
            if power < len(each) - 1:
                totals[n] = totals[n] * x + each[power]
    return totals


def polynomial(coefficients: Sequence[float], x: Value) -> Value:
    return polynomials(x, coefficients)[0]


def fraction_of(base: float, bits: Value) -> Value:
    """OR-ing an integer into the fraction of a constant converts and scales it in one step."""
    return (bits | bits_of(base)).as_real()


def small_real(integer: Value) -> Value:
    """An integer from 0 to 2**52 - 1 as a real."""
    return fraction_of(2.0**52, integer) - 2.0**52


def open_unit(pair: Value) -> Value:
    """A uniform from 2**-65 to just below 1."""
    coarse = fraction_of(2.0**20, pair >> 32) - 2.0**20
    fine = fraction_of(2.0**-12, pair & 2**32 - 1) - (2.0**-12 - 2.0**-65)
    return (coarse + fine).at_most(BELOW_ONE)


def split_exponent(x: Value) -> tuple[Value, Value]:
    """`m` within a factor sqrt(2) of 1, and `e`, with ``x = m * 2**e``."""
    shifted = x.as_bits() + ((1023 << 52) - _ROOT_HALF_BITS)
    m = ((shifted & 2**52 - 1) + _ROOT_HALF_BITS).as_real()
    return m, fraction_of(2.0**52, shifted >> 52) - (2.0**52 + 1023)


def _atanh_excess(s: Value) -> Value:
    z = s * s
    return s * z * polynomial(ATANH_64, z)


def log_of_parts(s: Value, e: Value) -> Value:
    half = (s + _atanh_excess(s)) + e * HALF_LN2_64
    return half + half


def unguarded_log(x: Value) -> Value:
    """`log`, for a finite `x` of at least SMALLEST_NORMAL."""
    m, e = split_exponent(x)
    return log_of_parts((m - 1) / (m + 1), e)


def log(x: Value) -> Value:
    """For `x` from 0 to infinity."""
    tiny = x < SMALLEST_NORMAL
    m, e = split_exponent(x * choose(tiny, 2.0**64, 1.0))
    finite = log_of_parts((m - 1) / (m + 1), choose(tiny, e - 64, e))
    return choose(x.equals(0), -math.inf, choose(x < math.inf, finite, x))


def _split_one_plus(x: Value) -> tuple[Value, Value]:
    m, e = split_exponent(1 + x)
    excess = choose(e.equals(0), x, m - 1)
    return excess / (excess + 2), e


def log1p(x: Value) -> Value:
    """``ln(1 + x)``, for a finite `x` above -1."""
    return choose(abs(x) < 2.0**-54, x, log_of_parts(*_split_one_plus(x)))


def log1p_minus_x(x: Value) -> Value:
    """``ln(1 + x) - x`` without the cancellation, for a finite `x` above -1."""
    s, e = _split_one_plus(x)
    excess = _atanh_excess(s)
    return choose(e.equals(0), (excess + excess) - x * s, log_of_parts(s, e) - x)


def exp(x: Value) -> Value:
    """For any `x` but NaN."""
    vanishes = x < -746
    x = choose(vanishes, 0.0, x.at_most(710))  # working out an underflow would be slow
    shifted = (x * LOG2_E - 0.5) + ROUNDER
    power = shifted - ROUNDER
    series = polynomial(EXP_64, (x - power * LN2_PARTS[0]) - power * LN2_PARTS[1])
    # 2**power comes in two factors, since one could overflow or be subnormal.
    biased = shifted.as_bits() + 2 * 1023
    half = biased >> 1
    return choose(vanishes, 0.0, series * (half << 52).as_real() * (biased - half << 52).as_real())


def standard_exponential(pair: Value) -> Value:
    """From 2**-53 to 45.05."""
    return -unguarded_log(open_unit(pair))
