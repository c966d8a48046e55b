"""Dirichlet vectors: gammas over their sum, kept as logarithms where float64 cannot hold them."""

import math

from opake._core.control import Words, replaced_if
from opake._core.distribution import FLOATS, Parameter, Shares, distribution, pinned
from opake._core.dtypes import ElementType
from opake._core.formula import Value, choose
from opake._distributions._elementary import exp, standard_exponential, unguarded_log
from opake._distributions._rules import require_not_negative
from opake._distributions.gamma import raised_gamma

# Neither a sum of masses nor a logarithm, even for a subnormal shape, can then overflow.
_MASS_SCALE = 2.0**-64
_LOG_SCALE = 2.0**-100
_LOWEST_BOOST = -500


@distribution(Parameter("a", ""), types=("float64",), public=False)
def dirichlet_mass(element: ElementType, words: Words, a: Value) -> Value:
    """A scaled gamma, or if that would be tiny, its scaled logarithm, which is negative."""
    raised = raised_gamma(words, a)

    def boosted() -> list[Value]:
        scaled_boost = standard_exponential(words.pair(0)) * (-_LOG_SCALE / abs(a))
        boost = scaled_boost * (1 / _LOG_SCALE)
        return replaced_if(
            boost < _LOWEST_BOOST,
            [raised * exp(boost.at_least(_LOWEST_BOOST)) * _MASS_SCALE],
            lambda: [scaled_boost + unguarded_log(raised) * _LOG_SCALE],
        )

    return replaced_if(a < 1, [raised * _MASS_SCALE], boosted)[0]


@distribution(Parameter("mass", ""), Parameter("largest", ""), types=("float64",), public=False)
def dirichlet_weight(element: ElementType, words: Words, mass: Value, largest: Value) -> Value:
    """The gamma over the row's largest. If `largest` is 0, just the mass."""

    def from_logarithms() -> list[Value]:
        top = choose(largest > 0, unguarded_log(largest * (1 / _MASS_SCALE)) * _LOG_SCALE, largest)
        return [choose(mass > -math.inf, exp((mass - top) * (1 / _LOG_SCALE)), 0.0)]

    return replaced_if(mass < 0, [mass / choose(largest > 0, largest, 1.0)], from_logarithms)[0]


@distribution(
    Parameter(
        "alpha",
        "The concentration of each class, along the last axis. None is negative, and 0 gives 0.",
        kind="vector",
    ),
    types=FLOATS,
    pinned=pinned(
        {"alpha": [2.5, 1.0, 7.0, 0.4, 30.0]},
        {"alpha": [0.001, 0.01, 0.002, 0.0, 0.001]},
        {"alpha": [1e-320, 2e-320, 1e-320, 0.0, 3e-320]},
        {"alpha": [1e300, 1e308, 1e308, 0.003, 1.0]},
        float32="fa7010199ca51db2",
        float64="460eb3cb37221030",
    ),
)
def dirichlet(element: ElementType, words: Words, alpha: Value) -> Shares:
    """Draw vectors of floats that sum to 1, with means in proportion to `alpha`.

    The classes are a last axis of the result, which `shape` and `region` leave out.

    Examples
    --------
    >>> dirichlet(key(0), 100_000, alpha=[1, 3], dtype=float).mean(axis=0).round(2).tolist()
    [0.25, 0.75]
    """
    require_not_negative(alpha=alpha)
    return Shares(dirichlet_mass, dirichlet_weight)
