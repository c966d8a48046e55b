"""Uniform floats."""

from opake._core.control import Words
from opake._core.distribution import FLOATS, Parameter, Transformed, distribution, pinned
from opake._core.dtypes import ElementType
from opake._core.formula import Value, note_spread, require
from opake._core.transforms import TRANSFORMS
from opake._distributions._rounding import working_bits
from opake._distributions._rules import fitted

_BOUNDS = Parameter("low", "The lowest value.", 0), Parameter("high", "Not less than `low`.", 1)


@distribution(
    *_BOUNDS,
    types=FLOATS,
    locations=("low", "high"),
    pinned=(
        *pinned(
            {"low": -1.5, "high": 2.7},
            float32="f980bb89521eb435",
            float64="7864666c1d4083bd",
            float16="231e715b3535a639",
            bfloat16="266518de8b46bd41",
        ),
        *pinned(
            {"low": 0, "high": 1},
            float32="d6b0872ab08cdad9",
            float64="55f36bb81c632a35",
            float16="c1b520ce7aef3d20",
            bfloat16="316f7e1bf71b38ca",
        ),
    ),
)
def uniform(element: ElementType, words: Words, low: Value, high: Value) -> Transformed:
    """Draw floats uniformly from `low` to `high`.

    With the default bounds, every value is below 1. With others, rounding can yield `high`.

    Examples
    --------
    >>> round(float(uniform(key(0), 100_000, low=2, high=4).mean()), 1)
    3.0
    """
    start, end = fitted(low, "low", element), fitted(high, "high", element)
    require(low <= high, "low must not be greater than high")
    note_spread(low, high - low)
    # In float64, this rounds as a subtraction in any narrower type would.
    span = fitted(end - start, "high - low", element)
    transform = TRANSFORMS["uniform", element.name if element.size == 2 else 8 * element.size]
    return Transformed(transform, [working_bits(start, element), working_bits(span, element)])
