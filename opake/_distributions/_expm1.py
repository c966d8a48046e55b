"""``exp(x) - 1`` and ``ln(1 - exp(x))`` without cancellation (docs/spec/closed-forms.md)."""

from opake._core.coefficients import LN2_PARTS, LOG2_E, from_hex
from opake._core.formula import Value
from opake._distributions._elementary import ROUNDER, polynomials
from opake._distributions._two_sided import sharp_log

_SINH = from_hex("""
    0x1.5555555555559p-3 0x1.111111110f65cp-7 0x1.a01a01affedaep-13 0x1.71ddf81e83dfdp-19
    0x1.af5f0d1715125p-26
""")
_COSH = from_hex("""
    0x1p-1 0x1.5555555554449p-5 0x1.6c16c176dfbe5p-10 0x1.a019bdc9c07d7p-16 0x1.288d13fe04947p-22
""")


def _halved_exp(x: Value) -> tuple[Value, Value]:
    """A power of 2 and a rest, which add up to ``exp(x) / 2``. The whole power could overflow."""
    shifted = x * LOG2_E + ROUNDER
    n = shifted - ROUNDER
    r = (x - n * LN2_PARTS[0]) - n * LN2_PARTS[1]
    z = r * r
    power = (shifted.as_bits() + 1022 << 52).as_real()
    even, odd = polynomials(z, _COSH, _SINH)
    return power, power * (r + z * (even + r * odd))


def unguarded_expm1(x: Value) -> Value:
    """`expm1`, for `x` from -700 to 710."""
    power, rest = _halved_exp(x)
    return 2 * (rest + (power - 0.5))


def expm1(x: Value) -> Value:
    """For any `x` but NaN."""
    return unguarded_expm1(x.at_least(-700).at_most(710))


def log_one_minus_exp(x: Value) -> Value:
    """For `x` from -700 to -2**-1000."""
    power, rest = _halved_exp(x)
    return sharp_log(-2 * (rest + (power - 0.5)), -2 * (rest + power))
