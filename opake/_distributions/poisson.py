"""Poisson counts, by inversion for a small mean and by transformed rejection for a large one."""

import math

from opake._core.control import Words
from opake._core.distribution import INTEGERS, Parameter, distribution, pinned
from opake._core.dtypes import ElementType
from opake._core.formula import Value, choose
from opake._distributions._counting import accepted_step, by_mean, flushed, inverted
from opake._distributions._elementary import exp, small_real
from opake._distributions._rounding import floor, small_integer, to_count
from opake._distributions._rules import require_not_negative
from opake._distributions._stirling import deviance, stirling_remainder


@distribution(
    Parameter("lam", "The mean. It is finite and not negative."),
    types=INTEGERS,
    pinned=pinned(
        {"lam": 10.0},
        {"lam": 0.0},
        {"lam": 0.3},
        {"lam": 31.9},
        {"lam": 32.0},
        {"lam": 1000.5},
        {"lam": 1e17},
        {"lam": 2.0**64},
        int64="c82428c7e04bc5dd",
        uint64="b1ea772dcabd7156",
        int8="0b6b3e377bfa32c5",
    ),
)
def poisson(element: ElementType, words: Words, lam: Value) -> Value:
    """Draw Poisson counts.

    A count that the type cannot hold becomes the type's largest value.

    Examples
    --------
    >>> round(float(poisson(key(0), 100_000, lam=3.5).mean()), 1)
    3.5
    """
    require_not_negative(lam=lam)
    return poisson_count(words, lam)


def poisson_count(words: Words, lam: Value) -> Value:
    """An unsigned integer that saturates. `lam` is from 0 to infinity. It reads 48 pairs."""

    def reject() -> Value:
        whole, step = _whole_and_step(words, lam.at_most(2.0**65))
        beyond = whole - 2.0**64
        low_bits = to_count(choose(beyond < 0, whole, beyond))
        return choose(beyond + step < 0, low_bits + small_integer(step), -1)

    return by_mean(words, lam, lambda: _searched(words, lam), reject, zero=0)


def real_poisson(words: Words, lam: Value) -> Value:
    """The same count, rounded to a real. `lam` is finite."""

    def reject() -> Value:
        whole, step = _whole_and_step(words, lam)
        return whole + step

    return by_mean(words, lam, lambda: small_real(_searched(words, lam)), reject, zero=0.0)


def _searched(words: Words, lam: Value) -> Value:
    rate = flushed(lam, lam)
    return inverted(words, exp(rate) * (1 - (8 + 4 * rate) * 2.0**-53), lambda _: rate)


def _whole_and_step(words: Words, lam: Value) -> tuple[Value, Value]:
    whole = floor(lam)
    fraction = lam - whole

    def chance_of(step: Value) -> Value:
        # By way of the next count, so that 0 is no special case.
        x = whole + (step + 1)
        exponent = stirling_remainder(x) + deviance(x, (step + 1) - fraction)
        return choose(x >= 1, exp(-exponent) * x.sqrt() * (math.sqrt(0.5 / math.pi) / lam), 0.0)

    return whole, accepted_step(words, fraction, lam.sqrt(), None, chance_of)
