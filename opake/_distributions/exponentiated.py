"""Not distributions, but the stream's `exp` and `log`, for what needs them on every backend."""

from opake._core.control import Words
from opake._core.distribution import FLOATS, Parameter, distribution
from opake._core.dtypes import ElementType
from opake._core.formula import Value, choose
from opake._distributions._elementary import exp, log


@distribution(Parameter("x", "Any real."), types=FLOATS, public=False)
def exponentiated(element: ElementType, words: Words, x: Value) -> Value:
    return choose(x.equals(x), exp(x), x)


@distribution(Parameter("x", "From 0 to infinity."), types=("float64",), public=False)
def logarithm(element: ElementType, words: Words, x: Value) -> Value:
    return log(x)
