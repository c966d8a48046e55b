"""Coin flips."""

from opake._core.control import Words
from opake._core.distribution import FLOATS, INTEGERS, Parameter, Transformed, distribution, pinned
from opake._core.dtypes import ElementType
from opake._core.formula import Value, choose, constant
from opake._core.transforms import RARE_MARK, TRANSFORMS
from opake._distributions._rounding import floor, rounded, small_integer, working_bits, working_type
from opake._distributions._rules import require_probability


@distribution(
    Parameter("p", "The chance of True, from 0 to 1."),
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
    one = working_bits(constant(1.0), element) if element.kind == "f" else constant(1)
    is_rare, width = (p > 0) & (p < 2.0**-20), 8 * element.working_size
    whole = floor(p * 2.0**32)
    further = small_integer(floor((p * 2.0**32 - whole) * 2.0**32))
    rare = further, one | RARE_MARK | small_integer(whole) << 1
    parameters = [choose(is_rare, *pair) for pair in zip(rare, _coin(p, one), strict=True)]
    usual, other = TRANSFORMS["bernoulli", width], TRANSFORMS["rare_bernoulli", width]
    return Transformed(usual, parameters, switch=is_rare, other=other)


@distribution(
    Parameter("values", "What is scaled or dropped."),
    Parameter("p", "The chance of being dropped. It is one number."),
    types=FLOATS,
    public=False,
    adds=True,
)
def dropout(element: ElementType, words: Words, values: Value, p: Value) -> Transformed:
    require_probability(p=p)
    scale = rounded(1 / (1 - p), working_type(element))
    largest, factor = _coin(1 - p, working_bits(scale, element))
    transform = TRANSFORMS["dropout", 8 * element.working_size]
    return Transformed(transform, [constant(0), factor, largest])


def _coin(p: Value, on_success: Value) -> list[Value]:
    """The largest word that succeeds, and what it gives. If none does, word 0 gives 0."""
    successes = small_integer(floor(p * 2.0**32))
    return [choose(successes > 0, value, 0) for value in (successes - 1, on_success)]
