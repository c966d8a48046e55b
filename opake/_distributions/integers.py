"""Bounded integers, by Lemire's method (ACM TOMACS 29(1), 2019)."""

from opake._core.control import Words
from opake._core.distribution import INTEGERS, Parameter, Transformed, distribution, pinned
from opake._core.dtypes import ElementType
from opake._core.formula import Value, constant, require
from opake._core.transforms import TRANSFORMS


@distribution(
    Parameter("low", "The lowest value.", default=0, kind="bound"),
    Parameter("high", "One more than the highest value.", kind="bound"),
    types=INTEGERS,
    pinned=(
        *pinned({"low": -100, "high": 101}, int8="7a6e1607afe116b1"),
        *pinned({"low": 0, "high": 251}, uint8="d812f8d185c93380"),
        *pinned({"low": -999, "high": 30000}, int16="ea09462cf2537af4"),
        *pinned({"low": 0, "high": 65000}, uint16="b5da8e25d36f0912"),
        *pinned({"low": -7, "high": 1000}, int32="97ec9251fd5067fd"),
        *pinned({"low": 0, "high": 3 * 2**30}, uint32="1fc70a0e8554e6b8"),
        *pinned({"low": -5, "high": 2**31}, int64="0ddd8b7b68e4a9b7"),
        *pinned({"low": 0, "high": 2**63 + 1}, uint64="8cdb849201fdf176"),
    ),
)
def integers(
    element: ElementType, words: Words, low: Value, high: Value, near_low: Value, near_high: Value
) -> Transformed:
    """Draw integers from `low` up to but excluding `high`, without bias.

    The values do not depend on the type.

    Examples
    --------
    >>> sorted(set(integers(key(0), 100, low=1, high=4).tolist()))
    [1, 2, 3]
    """
    lowest = 0 if element.kind == "u" else -(2 ** (8 * element.size - 1))
    end = lowest + 2 ** (8 * element.size)
    require(_less(low, near_low, high, near_high), "low must be less than high, which is excluded")
    require(near_low >= lowest, f"low must be at least {lowest} for {element.name}")
    too_high = _less(constant(end), constant(float(end)), high, near_high)
    require(~too_high, f"high must be at most {end} for {element.name}")
    last = high - low - 1
    if element.size < 8:
        return Transformed(TRANSFORMS["integers", 32], [low, last])
    short, wide = TRANSFORMS["integers", 64], TRANSFORMS["wide_integers", 64]
    return Transformed(short, [low, last], switch=last >> 32 > 0, other=wide)


def _less(a: Value, near_a: Value, b: Value, near_b: Value) -> Value:
    """Where the nearest reals are equal, the low bits differ by too little to wrap."""
    return (near_a < near_b) | (near_a.equals(near_b) & (b - a > 0))
