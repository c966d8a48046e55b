"""Truncated normals, by inversion or by rejection (docs/spec/truncated-normal.md)."""

import math
import sys

from opake._core.control import Words, first_accepted, replaced_if
from opake._core.distribution import FLOATS, Parameter, distribution, pinned
from opake._core.dtypes import ElementType
from opake._core.formula import Value, choose, note_spread, require
from opake._distributions._elementary import open_unit, standard_exponential, unguarded_log
from opake._distributions._normal_quantile import TAIL_CHANCE, central_quantile
from opake._distributions._normal_tails import far_quantile, tail_chance
from opake._distributions._rounding import FORMATS
from opake._distributions._rules import require_finite, require_not_negative

# In sigmas. Further out or narrower, inversion would lose the low bits of the distance to a bound.
_FAR, _NARROW = 3, 1 / 8
# An attempt fails less than 2 times in 5.
_ATTEMPTS = 40


@distribution(
    Parameter("low", "The lowest value, in the data's units.", default=-math.inf),
    Parameter("high", "The highest value, which is not less than `low`.", default=math.inf),
    Parameter("mean", "The mean before truncation. It may lie outside the bounds.", default=0),
    Parameter("std", "The same for the standard deviation. Not negative.", default=1),
    types=FLOATS,
    locations=("low", "high", "mean"),
    pinned=pinned(
        {"low": -2.0, "high": 2.0, "mean": 0.1, "std": 0.7},
        {"low": 0.0, "high": math.inf, "mean": -2.5, "std": 1.0},
        {"low": -math.inf, "high": 1.3, "mean": 0.0, "std": 1.0},
        {"low": -0.03, "high": 0.07, "mean": 0.0, "std": 1.0},
        {"low": 4.0, "high": 4.2, "mean": 0.0, "std": 1.0},
        {"low": -40.03, "high": -39.99, "mean": 0.0, "std": 1.0},
        {"low": 0.0, "high": 1.0, "mean": -1e18, "std": 1e8},
        {"low": -1.7e308, "high": 1.7e308, "mean": -1e308, "std": 1e308},
        {"low": 0.1, "high": 0.7, "mean": 0.0, "std": 0.0},
        float32="a390841398a4f042",
        float64="f623a13955530419",
        float16="2db53d3f27b01296",
        bfloat16="8778a3180f19dd08",
    ),
)
def truncated_normal(
    element: ElementType, words: Words, low: Value, high: Value, mean: Value, std: Value
) -> Value:
    """Draw normals on condition that they lie from `low` to `high`, however unlikely that is.

    Each is rounded to a finite number of the type within the bounds, so there must be one.
    With ``std=0``, each is the one nearest to `mean`.

    Examples
    --------
    >>> round(float(truncated_normal(key(0), 100_000, low=40).mean()), 3)
    40.025
    """
    require(low.equals(low), "low must not be NaN")
    require(high.equals(high), "high must not be NaN")
    require(~(low > high), "low must not be greater than high")
    require_finite(mean=mean)
    require_not_negative(std=std)
    lowest, highest = _rounded_up(low, element), 0 - _rounded_up(-high, element)
    require(lowest <= highest, f"low and high must enclose a finite {element.name}")
    note_spread(mean.at_least(low).at_most(high), std.at_most(high - low))
    point = mean.at_least(lowest).at_most(highest)
    lowest, highest = choose(std > 0, lowest, point), choose(std > 0, highest, point)

    def placed(origin: Value, step: Value, steps: Value) -> Value:
        shrink = choose(abs(step) > 2.0**1000, 0.5, 1.0)  # the product alone could overflow
        x = (shrink * origin + (shrink * step) * steps) * (3 - 2 * shrink)
        return x.at_least(lowest).at_most(highest)

    a, b, width = _sigmas(low, mean, std), _sigmas(high, mean, std), _sigmas(high, low, std)
    near = a.at_least(-b)  # from the mean to the nearer bound, and negative between the bounds
    inverts = (near < _FAR) & (width >= _NARROW)
    chance, sign = _nearer_tail(words.pair(), a, b)

    def in_tail() -> list[Value]:
        return [placed(mean, std, sign * far_quantile(chance))]

    def by_rejection() -> list[Value]:
        is_flat, from_low = near * width < 1, a > -b
        step = choose(is_flat, high - low, std / near)
        steps = _steps_from_bound(words, near, width, is_flat)
        return [placed(choose(from_low, low, high), choose(from_low, step, -step), steps)]

    central = [placed(mean, std, sign * central_quantile(chance))]
    inverted = replaced_if(inverts & (chance < TAIL_CHANCE), central, in_tail)
    return replaced_if(~inverts, inverted, by_rejection)[0]


def _rounded_up(x: Value, element: ElementType) -> Value:
    """The least finite number of the type that is at least `x`. With none, more than any or NaN."""
    if element.size == 8:
        return x.at_least(-sys.float_info.max)
    precision, lowest, highest = FORMATS[element.name]
    x = x.at_least((2.0 ** (1 - precision) - 2) * 2.0**highest)
    binade = (x.as_bits() & 0x7FF << 52).as_real().at_least(2.0**lowest)
    rounder = binade * (1.5 * 2.0 ** (53 - precision))  # its last place is the type's
    nearest = (x + rounder) - rounder
    return choose(nearest < x, nearest + binade * 2.0 ** (1 - precision), nearest)


def _sigmas(end: Value, start: Value, std: Value) -> Value:
    shrink = choose(abs(end - start) < math.inf, 1.0, 0.5)
    return (shrink * end - shrink * start) / (shrink * std)


def _nearer_tail(pair: Value, a: Value, b: Value) -> tuple[Value, Value]:
    """The value's sign, and the chance that a whole normal lies further out on that side."""
    past_a, past_b = tail_chance(a), tail_chance(b)
    mass = choose((a > 0) | (b < 0), abs(past_a - past_b), (0.5 - past_a) + (0.5 - past_b))
    below = choose(a > 0, 1 - past_a, past_a) + open_unit(pair) * mass
    above = choose(b < 0, 1 - past_b, past_b) + open_unit(pair ^ -1) * mass
    return below.at_most(above), choose(below < above, -1.0, 1.0)


def _steps_from_bound(words: Words, near: Value, width: Value, is_flat: Value) -> Value:
    """`t` sigmas in from the nearer bound, the density is ``exp(-t * (near + t / 2))``.

    The proposal is uniform if that is nearly flat, in steps of `width`. Otherwise it is
    exponential, in steps of ``1 / near``.
    """
    reach, slope = choose(is_flat, width, 1 / near), choose(is_flat, near, 0.0)
    peak = 0.5 * (near.at_most(0) * near.at_most(0))

    def attempt(own: Words) -> list[Value]:
        u = open_unit(own.pair(0))
        steps = choose(is_flat, u, -unguarded_log(u))
        t = steps * reach
        fall = t * (slope + 0.5 * t) + peak
        return [(t <= width) & (fall < standard_exponential(own.pair(1))), steps]

    return first_accepted(words, attempt, [0.0], pairs=2, attempts=_ATTEMPTS)[0]
