"""Pareto, Weibull, power and Rayleigh variates: powers of a uniform or of an exponential."""

import sys

from opake._core.control import Words
from opake._core.distribution import FLOATS, Parameter, distribution, pinned
from opake._core.dtypes import ElementType
from opake._core.formula import Value, choose, require
from opake._distributions._elementary import exp, unguarded_log
from opake._distributions._expm1 import unguarded_expm1
from opake._distributions._rules import require_not_negative
from opake._distributions._two_sided import log_uniform


@distribution(
    Parameter("a", "The shape. It is positive, and infinity gives 0."),
    types=FLOATS,
    pinned=pinned(
        {"a": 3.0},
        {"a": 0.005},
        {"a": 1e20},
        float32="7984ff3c58c04724",
        float64="6db45f4d8615a060",
    ),
)
def pareto(element: ElementType, words: Words, a: Value) -> Value:
    """Draw Pareto variates of the second kind, which exceed `x` with chance ``(1 + x)**-a``.

    They start at 0, as NumPy's do. With a small `a`, some overflow to infinity.

    Examples
    --------
    >>> round(float(pareto(key(0), 100_000, a=6).mean()), 1)
    0.2
    """
    require(a > 0, "a must be positive")
    return unguarded_expm1((log_uniform(words.pair()) * (-1 / a)).at_most(710))


@distribution(
    Parameter("a", "The shape. It is not negative; 0 gives 0, and infinity gives 1."),
    types=FLOATS,
    pinned=pinned(
        {"a": 1.5}, {"a": 0.002}, {"a": 0.0}, float32="0980d3b411b3aaa4", float64="4be56eb708f84784"
    ),
)
def weibull(element: ElementType, words: Words, a: Value) -> Value:
    """Draw Weibull variates, which exceed `x` with chance ``exp(-x**a)``.

    With a small `a`, some round to 0 and some overflow to infinity.

    Examples
    --------
    >>> round(float(weibull(key(0), 100_000, a=2).mean()), 1)
    0.9
    """
    require(a >= 0, "a must not be negative or NaN")
    exponent = (1 / a).at_most(sys.float_info.max)  # the logarithm may be 0
    return choose(a > 0, exp(unguarded_log(-log_uniform(words.pair())) * exponent), 0.0)


@distribution(
    Parameter("a", "The shape. It is positive, and infinity gives 1."),
    types=FLOATS,
    pinned=pinned(
        {"a": 3.0},
        {"a": 0.002},
        {"a": 1e16},
        float32="7ead2850a3820667",
        float64="f276ed3ca5c75dd8",
    ),
)
def power(element: ElementType, words: Words, a: Value) -> Value:
    """Draw variates from 0 to 1, which are below `x` with chance ``x**a``.

    Examples
    --------
    >>> round(float(power(key(0), 100_000, a=4).mean()), 1)
    0.8
    """
    require(a > 0, "a must be positive")
    return exp(log_uniform(words.pair()) * (1 / a)).at_most(1)


@distribution(
    Parameter("scale", "The mode, which is finite and not negative.", default=1),
    types=FLOATS,
    pinned=pinned(
        {"scale": 1.7}, {"scale": 0.0}, float32="70c05ea45cea46aa", float64="6e9870d2bf45ca50"
    ),
)
def rayleigh(element: ElementType, words: Words, scale: Value) -> Value:
    """Draw Rayleigh variates: lengths of two-dimensional normals whose deviation is `scale`.

    Examples
    --------
    >>> round(float(rayleigh(key(0), 100_000, scale=2).mean()), 1)
    2.5
    """
    require_not_negative(scale=scale)
    return scale * (-2 * log_uniform(words.pair())).sqrt()
