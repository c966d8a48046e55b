"""beta, chisquare, f and student_t, which are made of gammas (docs/spec/on-gamma.md)."""

from opake._core.coefficients import HALF_LN2_64
from opake._core.control import Words, replaced_if
from opake._core.distribution import FLOATS, Parameter, distribution, pinned
from opake._core.dtypes import ElementType
from opake._core.formula import Value, choose, require
from opake._distributions._elementary import exp, log, standard_exponential
from opake._distributions._normal_quantile import standard_normal
from opake._distributions._rules import require_positive
from opake._distributions.gamma import raised_gamma, standard_gamma


@distribution(
    Parameter("a", "Positive. The mean is ``a / (a + b)``."),
    Parameter("b", "Positive."),
    types=FLOATS,
    pinned=pinned(
        {"a": 2.5, "b": 4.0},
        {"a": 0.3, "b": 0.5},
        {"a": 0.01, "b": 3.0},
        {"a": 1e20, "b": 0.7},
        {"a": 1e-310, "b": 3e-310},
        float32="bbf8fffb0233dad2",
        float64="b19d4e4dfdb31a64",
    ),
)
def beta(element: ElementType, words: Words, a: Value, b: Value) -> Value:
    """Draw beta variates, whose density is proportional to ``x**(a - 1) * (1 - x)**(b - 1)``.

    With a small `a` or `b`, rounding often gives 0 or 1.

    Examples
    --------
    >>> round(float(beta(key(0), 100_000, a=2, b=6).mean()), 2)
    0.25
    """
    require_positive(a=a, b=b)
    first, second = words.parts(2)
    raised, y = raised_gamma(first, a), raised_gamma(second, b)

    def boosted() -> list[Value]:
        return [raised * exp(_boost_gap(words, a, b, below=1))]

    (x,) = replaced_if(a.at_most(b) < 1, [raised], boosted)
    # Working from the nearer end rounds as finely near 1 as the type does. Halves cannot overflow.
    share = (0.5 * x.at_most(y)) / (0.5 * x + 0.5 * y)
    return choose(x < y, share, 1 - share)


@distribution(
    Parameter("df", "The degrees of freedom, which are positive."),
    types=FLOATS,
    pinned=pinned({"df": 5.0}, {"df": 1.0}, float32="7af55334cb044f59", float64="1ec8fd24a5299f3b"),
)
def chisquare(element: ElementType, words: Words, df: Value) -> Value:
    """Draw chi-square variates. They equal those of `gamma` with ``a=df / 2, scale=2``.

    Examples
    --------
    >>> round(float(chisquare(key(0), 100_000, df=3).mean()), 1)
    3.0
    """
    require_positive(df=df)
    return standard_gamma(words, 0.5 * df) * 2


@distribution(
    Parameter("dfnum", "The numerator's degrees of freedom: positive, and perhaps infinite."),
    Parameter("dfden", "The denominator's, likewise."),
    types=FLOATS,
    pinned=pinned(
        {"dfnum": 5.0, "dfden": 12.0},
        {"dfnum": 1.0, "dfden": 30.0},
        {"dfnum": 1e300, "dfden": 0.5},
        {"dfnum": 0.004, "dfden": 0.003},
        {"dfnum": 1e-310, "dfden": 3e-310},
        float32="5640501b4ad40dbc",
        float64="92d66a707dc4c228",
    ),
)
def f(element: ElementType, words: Words, dfnum: Value, dfden: Value) -> Value:
    """Draw F variates: ratios of two chi-squares, each divided by its degrees of freedom.

    With a tiny `dfden`, many are too large for the type, and come out infinite.

    Examples
    --------
    >>> round(float(f(key(0), 100_000, dfnum=5, dfden=12).mean()), 1)
    1.2
    """
    require(dfnum > 0, "dfnum must be positive")
    require(dfden > 0, "dfden must be positive")
    first, second = words.parts(2)
    ratio = _near_one(first, dfnum) / _near_one(second, dfden)

    def boosted() -> list[Value]:
        offset = 0.5 * (log(dfden.at_most(2)) - log(dfnum.at_most(2)))
        return [_times_exp_twice(ratio, _boost_gap(words, dfnum, dfden, below=2) + offset)]

    return replaced_if(dfnum.at_most(dfden) < 2, [ratio], boosted)[0]


@distribution(
    Parameter("df", "The degrees of freedom, which are positive. Infinity gives normals."),
    types=FLOATS,
    pinned=pinned(
        {"df": 5.0},
        {"df": 1.0},
        {"df": 0.002},
        {"df": 1e300},
        float32="ee18f19ef67fa47a",
        float64="3411d69cf696e29b",
    ),
)
def student_t(element: ElementType, words: Words, df: Value) -> Value:
    """Draw Student's t variates.

    With a tiny `df`, many are too large for the type, and come out infinite.

    Examples
    --------
    >>> round(float(student_t(key(0), 100_000, df=12).var()), 1)
    1.2
    """
    require(df > 0, "df must be positive")
    first, second = words.parts(2)
    raised = _near_one(second, df)
    ratio = standard_normal(first.pair()) / raised.sqrt()

    def boosted() -> list[Value]:
        half = standard_exponential(second.pair()) * (0.5 / df) + 0.25 * (log(df) - 2 * HALF_LN2_64)
        return [_times_exp_twice(ratio, half)]

    return replaced_if(df < 2, [ratio], boosted)[0]


def _near_one(words: Words, df: Value) -> Value:
    """A chi-square over its degrees of freedom, if they are 2 or more. Otherwise a raised gamma."""
    a = (0.5 * df).at_most(2.0**1000)
    return raised_gamma(words, a) * (1 / a.at_least(1))


def _boost_gap(words: Words, a: Value, b: Value, below: float) -> Value:
    """One part's `log_boost` less the other's. Each can overflow, so they are scaled until then."""
    least = a.at_most(b)
    first, second = [
        standard_exponential(part.pair()) * choose(shape < below, least / shape, 0.0)
        for part, shape in zip(words.parts(2), (a, b), strict=True)
    ]
    return (second - first) / least


def _times_exp_twice(x: Value, power: Value) -> Value:
    """The product may be in range where ``exp(2 * power)`` is not."""
    factor = exp(power)
    return x * factor * factor
