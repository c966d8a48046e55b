"""The laws in which a gamma sets a Poisson's mean, or a Poisson a gamma's shape."""

from opake._core.control import Words, replaced_if
from opake._core.distribution import FLOATS, INTEGERS, Parameter, distribution, pinned
from opake._core.dtypes import ElementType
from opake._core.formula import Value, choose, require
from opake._distributions._elementary import exp, log, standard_exponential, unguarded_log
from opake._distributions._rules import require_not_negative, require_positive
from opake._distributions.gamma import raised_gamma, standard_gamma
from opake._distributions.poisson import poisson_count, real_poisson

_NONCENTRALITY = Parameter("nonc", "The noncentrality. It is finite and not negative.")


@distribution(
    Parameter("n", "The number of successes. It is positive, and need not be whole."),
    Parameter("p", "Each trial's chance of success, above 0 and at most 1."),
    types=INTEGERS,
    pinned=pinned(
        {"n": 5.0, "p": 0.3},
        {"n": 0.4, "p": 0.01},
        {"n": 3.0, "p": 1.0},
        {"n": 1e6, "p": 0.5},
        {"n": 2.0, "p": 2e-19},
        int64="77e580261536b466",
        int8="3f3b22ec1773d54a",
    ),
)
def negative_binomial(element: ElementType, words: Words, n: Value, p: Value) -> Value:
    """Draw the number of failures before the `n`-th success.

    A count that the type cannot hold becomes the type's largest value.

    Examples
    --------
    >>> round(float(negative_binomial(key(0), 100_000, n=3, p=0.6).mean()), 1)
    2.0
    """
    require_positive(n=n)
    require((p > 0) & (p <= 1), "p must lie in (0, 1]")
    for_gamma, for_count = words.parts(2)
    return poisson_count(for_count, standard_gamma(for_gamma, n) * (1 - p) / p)


@distribution(
    Parameter("df", "The degrees of freedom. They are positive, and need not be whole."),
    _NONCENTRALITY,
    types=FLOATS,
    pinned=pinned(
        {"df": 3.0, "nonc": 2.0},
        {"df": 0.3, "nonc": 1.0},
        {"df": 5.0, "nonc": 0.0},
        {"df": 1.0, "nonc": 500.0},
        {"df": 2.0, "nonc": 1e25},
        float32="f56f9d3d42a25d66",
        float64="f0b0d22152048f6d",
    ),
)
def noncentral_chisquare(element: ElementType, words: Words, df: Value, nonc: Value) -> Value:
    """Draw sums of `df` squared normals of variance 1, whose squared means add up to `nonc`.

    Examples
    --------
    >>> round(float(noncentral_chisquare(key(0), 100_000, df=3, nonc=2).mean()), 1)
    5.0
    """
    require_positive(df=df)
    require_not_negative(nonc=nonc)
    for_gamma, for_count = words.parts(2)
    return 2 * standard_gamma(for_gamma, 0.5 * df + real_poisson(for_count, 0.5 * nonc))


@distribution(
    Parameter("dfnum", "The numerator's degrees of freedom. They are positive."),
    Parameter("dfden", "The denominator's degrees of freedom. They are positive."),
    _NONCENTRALITY,
    types=FLOATS,
    pinned=pinned(
        {"dfnum": 3.0, "dfden": 20.0, "nonc": 2.0},
        {"dfnum": 0.3, "dfden": 5.0, "nonc": 1.0},
        {"dfnum": 4.0, "dfden": 1.0, "nonc": 500.0},
        {"dfnum": 0.002, "dfden": 0.001, "nonc": 0.0},
        float32="062ec15c43eec33c",
        float64="94f26182f20a0262",
    ),
)
def noncentral_f(
    element: ElementType, words: Words, dfnum: Value, dfden: Value, nonc: Value
) -> Value:
    """Draw a noncentral chi-square over a central one, each divided by its degrees of freedom.

    With very few degrees of freedom, many values are too small or too large for any type, and
    become 0 or infinity.

    Examples
    --------
    >>> round(float(noncentral_f(key(0), 100_000, dfnum=4, dfden=10, nonc=4).mean()), 1)
    2.5
    """
    require_positive(dfnum=dfnum, dfden=dfden)
    require_not_negative(nonc=nonc)
    for_top, for_bottom, for_count = words.parts(3)
    count = real_poisson(for_count, 0.5 * nonc)
    a, b = 0.5 * dfnum + count, 0.5 * dfden
    top, bottom = raised_gamma(for_top, a), raised_gamma(for_bottom, b)

    def by_logarithms() -> list[Value]:
        # Each boost is taken times the fewer degrees, since both could overflow.
        fewer = dfnum.at_most(dfden)
        top_boost = choose(a < 1, standard_exponential(for_top.pair(0)) * (fewer / dfnum), 0.0)
        bottom_boost = standard_exponential(for_bottom.pair(0)) * choose(b < 1, fewer / dfden, 0.0)
        boost = 2 * (bottom_boost - top_boost) / fewer
        return [
            exp((unguarded_log(top) - unguarded_log(bottom)) + (log(dfden) - log(dfnum)) + boost)
        ]

    return replaced_if(a.at_most(b) < 1, [(top / dfnum) / (bottom / dfden)], by_logarithms)[0]
