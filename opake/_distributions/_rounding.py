"""Rounding a formula's reals to whole numbers and to the narrower float types."""

import math

from opake._core.dtypes import TYPES, ElementType
from opake._core.formula import Value, bits_of, choose
from opake._distributions._elementary import ROUNDER, fraction_of

#: Each type's precision in bits, and the exponents of its smallest and largest normal numbers.
FORMATS = {"float32": (24, -126, 127), "float16": (11, -14, 15), "bfloat16": (8, -126, 127)}

SIGN = 2**63


def floor(x: Value) -> Value:
    """For `x` that is not negative."""
    nearest = (x + 2.0**52) - 2.0**52
    return choose(x < 2.0**52, choose(nearest > x, nearest - 1, nearest), x)


def small_integer(x: Value) -> Value:
    """The integer nearest to a real whose size is below 2**51."""
    return (x + ROUNDER).as_bits() - bits_of(ROUNDER)


def with_sign_of(source: Value, size: Value) -> Value:
    return (size.as_bits() | source.as_bits() & SIGN).as_real()


def rounded(x: Value, to: ElementType) -> Value:
    """The nearest number of a float type, which may be infinite."""
    if to.size == 8:
        return x
    precision, lowest, highest = FORMATS[to.name]
    size = abs(x)
    binade = (size.as_bits() & 0x7FF << 52).as_real().at_least(2.0**lowest).at_most(2.0**highest)
    rounder = binade * 2.0 ** (53 - precision)  # its last place is the type's
    nearest = (size + rounder) - rounder
    return with_sign_of(x, choose(nearest >= 2.0 ** (highest + 1), math.inf, nearest))


def working_type(element: ElementType) -> ElementType:
    return element if element.size == 8 else TYPES["float32"]


def working_bits(x: Value, element: ElementType) -> Value:
    """The bits of a finite number that the working type holds exactly."""
    if element.size == 8:
        return x.as_bits()
    return (abs(x) * 2.0**-896).as_bits() >> 29 | x.as_bits() >> 63 << 31


def to_real(integer: Value) -> Value:
    """The real nearest to an integer, read as unsigned."""
    high = fraction_of(2.0**84, integer >> 32) - (2.0**84 + 2.0**52)
    return high + fraction_of(2.0**52, integer & 2**32 - 1)


def to_count(whole: Value) -> Value:
    """A whole number that is not negative, as an unsigned integer that saturates."""
    high = (whole * 2.0**-32 + ROUNDER) - ROUNDER
    exact = (small_integer(high) << 32) + small_integer(whole - high * 2.0**32)
    return choose(whole < 2.0**64, exact, -1)
