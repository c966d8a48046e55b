"""Lognormal and Wald variates, each a function of one standard normal."""

from opake._core.control import Words
from opake._core.distribution import FLOATS, Parameter, distribution, pinned
from opake._core.dtypes import ElementType
from opake._core.formula import Value, choose, require
from opake._distributions._elementary import exp
from opake._distributions._normal_quantile import standard_normal
from opake._distributions._rules import require_finite, require_not_negative, require_positive
from opake._distributions._two_sided import Uniform

# Past this ratio of mean to scale, the mean no longer shows in any Wald variate.
_LARGEST_RATIO = 2.0**400


@distribution(
    Parameter("mean", "The logarithm's mean, which is finite.", default=0),
    Parameter("sigma", "The logarithm's standard deviation: finite and not negative.", default=1),
    types=FLOATS,
    pinned=pinned(
        {"mean": 0.3, "sigma": 0.7},
        {"mean": -20.0, "sigma": 400.0},
        {"mean": 1.0, "sigma": 0.0},
        float32="d3f792ca226ddd38",
        float64="d679bc33ef52fd5b",
    ),
)
def lognormal(element: ElementType, words: Words, mean: Value, sigma: Value) -> Value:
    """Draw variates whose logarithms are normal. Those normals are not the ones of `normal`.

    Examples
    --------
    >>> round(float(lognormal(key(0), 100_000, sigma=0.5).mean()), 1)
    1.1
    """
    require_finite(mean=mean)
    require_not_negative(sigma=sigma)
    return exp(mean + sigma * standard_normal(words.pair()))


@distribution(
    Parameter("mean", "Finite and positive."),
    Parameter("scale", "Positive. The variance is ``mean**3 / scale``, so infinity gives `mean`."),
    types=FLOATS,
    pinned=pinned(
        {"mean": 1.3, "scale": 2.1},
        {"mean": 1e200, "scale": 0.3},
        {"mean": 0.7, "scale": 1e20},
        float32="c5c93d11e3622403",
        float64="dba8be2b0faae10e",
    ),
)
def wald(element: ElementType, words: Words, mean: Value, scale: Value) -> Value:
    """Draw Wald variates, also called inverse Gaussian.

    Examples
    --------
    >>> round(float(wald(key(0), 100_000, mean=2, scale=5).mean()), 1)
    2.0
    """
    require_positive(mean=mean)
    require(scale > 0, "scale must be positive")
    z = standard_normal(words.pair(0))
    centre = mean.at_most(scale * _LARGEST_RATIO)
    w = (z * z) * (0.5 * (centre / scale))
    # Two variates give this z * z. Dividing finds the smaller one, where subtracting would cancel.
    factor = 1 + (w + (w * (w + 2)).sqrt())
    is_larger = Uniform.of(words.pair(1)).value * (1 + factor) < 1
    return choose(is_larger, centre * factor, centre / factor)
