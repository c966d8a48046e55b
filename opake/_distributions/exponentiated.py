"""Not a distribution, but the stream's `exp`, for what needs it on every backend."""

from opake._core.control import Words
from opake._core.distribution import FLOATS, Parameter, distribution
from opake._core.dtypes import ElementType
from opake._core.formula import Value, choose
from opake._distributions._elementary import exp


@distribution(Parameter("x", "Any real."), types=FLOATS, public=False)
def exponentiated(element: ElementType, words: Words, x: Value) -> Value:
    return choose(x.equals(x), exp(x), x)
