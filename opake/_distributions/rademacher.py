"""Random signs."""

from opake._core.control import Words
from opake._core.distribution import FLOATS, distribution, pinned
from opake._core.dtypes import ElementType
from opake._core.formula import Value, choose


@distribution(
    types=("int64", "int32", "int16", "int8", *FLOATS),
    signed=True,
    pinned=pinned(
        {},
        int64="53567daef4151d0e",
        int8="84107c087fcee7e4",
        float32="543e5d4a08ffe8e7",
        float64="7ed28cb828d4a095",
        bfloat16="88be22e22e6a0e81",
    ),
)
def rademacher(element: ElementType, words: Words) -> Value:
    """Draw -1 and 1 with equal chances. Every type gets the same signs.

    Examples
    --------
    >>> sorted(set(rademacher(key(0), 100).tolist()))
    [-1, 1]
    """
    one = 1.0 if element.kind == "f" else 1
    return choose(words.pair() < 0, one, -one)
