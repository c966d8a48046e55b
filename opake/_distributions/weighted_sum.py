"""Not a distribution, but the arithmetic that correlated noise needs on every backend."""

from opake._core.control import Words
from opake._core.distribution import FLOATS, Parameter, distribution
from opake._core.dtypes import ElementType
from opake._core.formula import Value
from opake._distributions._rounding import rounded, working_type


@distribution(
    Parameter("x", "An array of floats, no wider than the working type."),
    Parameter("weight", "A number."),
    Parameter("y", "Another such array, or a number."),
    types=FLOATS,
    public=False,
)
def weighted_sum(element: ElementType, words: Words, x: Value, weight: Value, y: Value) -> Value:
    """``x + weight * y``, with each step rounded to the working type."""
    working = working_type(element)
    return x + rounded(rounded(weight, working) * y, working)
