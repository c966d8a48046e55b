"""A uniform that resolves both of its ends to 2**-65, and its logarithm. Nothing here branches.

`open_unit` is 2**-53 apart near 1, which would cut short whichever tail comes from that end.
"""

from typing import NamedTuple

from opake._core.formula import Value, choose
from opake._distributions._elementary import (
    fraction_of,
    log_of_parts,
    split_exponent,
    unguarded_log,
)


class Uniform(NamedTuple):
    """The exact sum of two reals, so that its distance from 0, 1/2 or 1 is rounded only once."""

    coarse: Value
    fine: Value

    @classmethod
    def of(cls, pair: Value) -> "Uniform":
        coarse = fraction_of(2.0**20, pair >> 32) - 2.0**20
        return cls(coarse, fraction_of(2.0**-12, pair & 2**32 - 1) - (2.0**-12 - 2.0**-65))

    @property
    def value(self) -> Value:
        """It may round to 1."""
        return self.coarse + self.fine

    @property
    def complement(self) -> Value:
        return (1 - self.coarse) - self.fine

    def minus(self, point: float) -> Value:
        return (self.coarse - point) + self.fine


def sharp_log(x: Value, x_minus_1: Value) -> Value:
    """`unguarded_log`, which near 1 reads the digits that `x` has lost from `x_minus_1`."""
    m, e = split_exponent(x)
    excess = choose(e.equals(0), x_minus_1, m - 1)
    return log_of_parts(excess / (excess + 2), e)


def log_uniform(pair: Value) -> Value:
    """Minus a standard exponential: from -45.05 to -2**-65."""
    u = Uniform.of(pair)
    return sharp_log(u.value, u.minus(1))


def standard_gumbel(pair: Value) -> Value:
    """From -3.81 to 45.05."""
    return -unguarded_log(-log_uniform(pair))
