"""Coin flips."""

from opake._core.control import Words
from opake._core.distribution import FLOATS, INTEGERS, Parameter, Transformed, distribution, pinned
from opake._core.dtypes import ElementType
from opake._core.formula import Value, choose, constant
from opake._core.transforms import TRANSFORMS
from opake._distributions._rounding import floor, small_integer, working_bits
from opake._distributions._rules import (
    require_probability,
)


@distribution(
    Parameter("p", "The chance of True. It is rounded down to a multiple of 2**-32."),
    types=("bool", *INTEGERS, *FLOATS),
    pinned=pinned(
        {"p": 0.3},
        bool="88ff48dfd23b148d",
        int16="49f045e598670786",
        int64="0cf2b81ae37a1ba4",
        float32="4e78183ac639cfa2",
        float16="b4e94f4dd67fab9f",
        bfloat16="8d17c9cd16fb5f74",
    ),
)
def bernoulli(element: ElementType, words: Words, p: Value) -> Transformed:
    """Draw True with probability `p`, or 1 and 0 in any other type than bool.

    Examples
    --------
    >>> bernoulli(key(0), p=[0, 1]).tolist()
    [False, True]
    """
    require_probability(p=p)
    successes = small_integer(floor(p * 2.0**32))
    one = working_bits(constant(1.0), element) if element.kind == "f" else constant(1)
    parameters = [choose(successes > 0, value, 0) for value in (successes - 1, one)]
    return Transformed(TRANSFORMS["bernoulli", 8 * element.working_size], parameters)
