"""Exponential floats, by inversion."""

from opake._core.control import Words
from opake._core.distribution import FLOATS, Parameter, Transformed, distribution, pinned
from opake._core.dtypes import ElementType
from opake._core.formula import Value, constant
from opake._core.transforms import TRANSFORMS
from opake._distributions._rounding import working_bits, working_type
from opake._distributions._rules import fitted_scale

_SCALE = Parameter("scale", "The mean, which is not negative.", default=1)


@distribution(
    _SCALE,
    types=FLOATS,
    pinned=(
        *pinned(
            {"scale": 0.3},
            float32="01b7ab70018f545a",
            float64="c03595d32fa8b53e",
            float16="dd49d340e3e7754d",
            bfloat16="cf7d3fb74611637d",
        ),
        *pinned(
            {"scale": 1},
            float32="f5449c713e2697e3",
            float64="71b6be5628c78c16",
            float16="3d303a0be8ed8729",
            bfloat16="187d05310f937a03",
        ),
    ),
)
def exponential(element: ElementType, words: Words, scale: Value) -> Transformed:
    """Draw exponential floats whose mean is `scale`.

    Examples
    --------
    >>> round(float(exponential(key(0), 100_000, scale=2).mean()), 1)
    2.0
    """
    mean = working_bits(fitted_scale(scale, "scale", working_type(element)), element)
    return Transformed(TRANSFORMS["exponential", 8 * element.working_size], [constant(0), mean])
