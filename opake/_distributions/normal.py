"""Normal floats, by Box and Muller's method."""

from opake._core.control import Words
from opake._core.distribution import FLOATS, Parameter, Transformed, distribution, pinned
from opake._core.dtypes import ElementType
from opake._core.formula import Value, constant, note_spread
from opake._core.transforms import TRANSFORMS
from opake._distributions._rounding import working_bits, working_type
from opake._distributions._rules import fitted, fitted_scale

_MEAN = Parameter("mean", "The mean.", default=0)
_STD = Parameter("std", "The standard deviation, which is not negative.", default=1)


@distribution(
    _MEAN,
    _STD,
    types=FLOATS,
    locations=("mean",),
    pinned=(
        *pinned(
            {"mean": 0.1, "std": 1.7},
            float32="73c088df414a61e7",
            float64="0a85deda78f49c0a",
            float16="f512f98dc159c974",
            bfloat16="254469eddcdd9a62",
        ),
        *pinned(
            {"mean": 0, "std": 1},
            {"mean": 0, "std": 0.3},
            float32="9b5a2f217747d380",
            float64="f425de378a5fe2da",
            float16="254c7fcd3b35361e",
            bfloat16="e2510fb7504423d2",
        ),
    ),
)
def normal(element: ElementType, words: Words, mean: Value, std: Value) -> Transformed:
    """Draw normal floats with the given `mean` and standard deviation.

    Examples
    --------
    >>> round(float(normal(key(0), 100_000, std=2).std()), 1)
    2.0
    """
    note_spread(mean, std)
    return _scaled(element, fitted(mean, "mean", working_type(element)), std)


@distribution(Parameter("values", "The means."), _STD, types=FLOATS, public=False, adds=True)
def add_normal(element: ElementType, words: Words, values: Value, std: Value) -> Transformed:
    return _scaled(element, constant(0.0), std)


def _scaled(element: ElementType, mean: Value, std: Value) -> Transformed:
    deviation = fitted_scale(std, "std", working_type(element))
    parameters = [working_bits(mean, element), working_bits(deviation, element)]
    return Transformed(TRANSFORMS["normal", 8 * element.working_size], parameters)
