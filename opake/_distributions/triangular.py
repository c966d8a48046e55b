"""Triangular variates, by inversion."""

import math

from opake._core.control import Words
from opake._core.distribution import FLOATS, Parameter, distribution, pinned
from opake._core.dtypes import ElementType
from opake._core.formula import Value, choose, note_spread, require
from opake._distributions._rules import require_finite
from opake._distributions._two_sided import Uniform


@distribution(
    Parameter("left", "The lower limit, which is finite."),
    Parameter("mode", "The peak, from `left` to `right`."),
    Parameter("right", "The upper limit. It is above `left`, by a finite amount."),
    types=FLOATS,
    locations=("left", "mode", "right"),
    pinned=pinned(
        {"left": -1.0, "mode": 0.3, "right": 2.5},
        {"left": 0.1, "mode": 0.1, "right": 0.7},
        {"left": -1e30, "mode": 0.0, "right": 0.0},
        float32="f845a40d6ff809e4",
        float64="299eb1a098149c65",
    ),
)
def triangular(element: ElementType, words: Words, left: Value, mode: Value, right: Value) -> Value:
    """Draw variates whose density rises in a line from `left` to `mode`, and falls to `right`.

    They lie between the limits, as the result's type rounds those.

    Examples
    --------
    >>> round(float(triangular(key(0), 100_000, left=0, mode=1, right=5).mean()), 1)
    2.0
    """
    width = right - left
    require_finite(left=left, right=right)
    require(left < right, "left must be below right")
    require(width < math.inf, "right - left must be finite")
    require((left <= mode) & (mode <= right), "mode must lie in [left, right]")
    note_spread(left, width)
    u, below, above = Uniform.of(words.pair()), (mode - left) / width, (right - mode) / width
    rises = u.value <= below
    distance = width * choose(rises, u.value * below, u.complement * above).sqrt()
    return choose(rises, (left + distance).at_most(mode), (right - distance).at_least(mode))
