"""The laws of negative_binomial, noncentral_chisquare and noncentral_f, against SciPy."""

import numpy as np
import pytest
from scipy import special, stats

from opake.exceptions import ConfigurationError
from opake.random import key, negative_binomial, noncentral_chisquare, noncentral_f
from tests.laws.goodness import COUNT, assert_follows

POSITIVE = np.append(2.0 ** np.arange(-1074, 1024, 29), [1, 2, np.finfo(float).max])
ORDINARY = {
    negative_binomial: {"n": 5, "p": 0.3},
    noncentral_chisquare: {"df": 3, "nonc": 2},
    noncentral_f: {"dfnum": 3, "dfden": 20, "nonc": 2},
}


@pytest.mark.parametrize(
    ("n", "p"), [(5, 0.3), (0.01, 0.01), (0.4, 0.9), (1, 0.03), (32, 0.5), (1e6, 0.2), (2, 1e-9)]
)
def test_negative_binomial(n, p):
    assert_follows(negative_binomial(key(1), COUNT, n=n, p=p), stats.nbinom(n, p).cdf)


def test_negative_binomial_at_its_limits():
    assert_follows(negative_binomial(key(2), COUNT, n=2.0**55, p=1 - 2**-53), stats.poisson(4).cdf)
    huge = negative_binomial(key(3), COUNT, n=3, p=1e-17)
    assert_follows(huge * 1e-17, stats.gamma(3).cdf)
    assert (huge % 2).mean() == pytest.approx(0.5, abs=0.003)


@pytest.mark.parametrize(
    ("df", "nonc"), [(3, 2), (0.05, 0.1), (1, 0), (2, 1e-3), (0.5, 63.9), (7, 64), (1, 1e5)]
)
def test_noncentral_chisquare(df, nonc):
    samples = noncentral_chisquare(key(4), COUNT, df=df, nonc=nonc, dtype="float64")
    assert_follows(samples, stats.ncx2(df, nonc).cdf)


@pytest.mark.parametrize("nonc", [1e14, 1e20, 1e25])
def test_a_huge_noncentrality_gives_a_normal(nonc):
    samples = noncentral_chisquare(key(5), COUNT, df=0.5, nonc=nonc, dtype="float64")
    assert_follows((samples - nonc) / (2 * nonc**0.5), special.ndtr)


@pytest.mark.parametrize(
    ("dfnum", "dfden", "nonc"), [(3, 20, 2), (0.3, 5, 1), (2, 2, 64), (4, 1.9, 500), (0.2, 0.5, 3)]
)
def test_noncentral_f(dfnum, dfden, nonc):
    samples = noncentral_f(key(6), COUNT, dfnum=dfnum, dfden=dfden, nonc=nonc, dtype="float64")
    assert_follows(samples, stats.ncf(dfnum, dfden, nonc).cdf)


@pytest.mark.parametrize("dfnum", [1e-4, 1e-100, 1e-320])
def test_noncentral_f_when_both_gammas_underflow(dfnum):
    samples = noncentral_f(key(7), 50_000, dfnum=dfnum, dfden=3 * dfnum, nonc=0)
    assert (samples > 1).mean() == pytest.approx(1 / 4, abs=0.01)


def test_parameters_that_differ_from_element_to_element():
    picks = np.random.default_rng(0).integers(3, size=COUNT)
    shapes, others = np.array([0.5, 3, 40]), np.array([1, 200, 60])
    a, b = shapes[picks], others[picks]
    counts = negative_binomial(key(8), n=a, p=1 / (1 + b))
    squares = noncentral_chisquare(key(9), df=a, nonc=b, dtype="float64")
    ratios = noncentral_f(key(10), dfnum=a, dfden=b, nonc=b, dtype="float64")
    for pick, (a, b) in enumerate(zip(shapes, others, strict=True)):
        assert_follows(counts[picks == pick], stats.nbinom(a, 1 / (1 + b)).cdf)
        assert_follows(squares[picks == pick], stats.ncx2(a, b).cdf)
        assert_follows(ratios[picks == pick], stats.ncf(a, b, b).cdf)


def test_every_n_and_p_give_a_count_near_the_mean_or_saturate():
    n, p = np.meshgrid(POSITIVE, POSITIVE[POSITIVE <= 1])
    samples = negative_binomial(key(11), (20, *n.shape), n=n, p=p, dtype="uint64")
    assert not samples[:, (p == 1) | (n < 1e-12)].any()
    with np.errstate(over="ignore"):
        mean = np.minimum(n * (1 - p) / p, 2.0**64)
    np.testing.assert_allclose(samples[:, (n > 1e9) & (p < 1)] / mean[(n > 1e9) & (p < 1)], 1, 1e-3)


def test_every_valid_noncentral_chisquare_is_finite_unless_its_mean_is_not():
    df, nonc = np.meshgrid(POSITIVE, [0, *POSITIVE])
    samples = noncentral_chisquare(key(12), (20, *df.shape), df=df, nonc=nonc, dtype="float64")
    half = df / 2 + nonc / 2
    assert (samples >= 0).all()
    assert np.isfinite(samples[:, half < 8e307]).all()
    narrow = (half > 1e30) & (half < 8e307)
    np.testing.assert_allclose(samples[:, narrow] / half[narrow], 2, rtol=1e-13)


def test_every_valid_noncentral_f_is_a_number():
    dfnum, dfden, nonc = np.meshgrid(POSITIVE, POSITIVE, [0, *POSITIVE])
    samples = noncentral_f(key(13), dfnum=dfnum, dfden=dfden, nonc=nonc, dtype="float64")
    assert (samples >= 0).all()
    assert np.isfinite(samples[(dfnum >= 1) & (dfden >= 1) & (nonc < 1e280)]).all()
    narrow = (dfnum > 1e30) & (dfden > 1e30)
    np.testing.assert_allclose(samples[narrow], 1 + nonc[narrow] / dfnum[narrow], rtol=1e-13)


@pytest.mark.parametrize(
    ("draw", "name"), [(draw, name) for draw, names in ORDINARY.items() for name in names]
)
def test_bad_parameters_are_named(draw, name):
    edges = {"nonc": [], "p": [0, 1 + 2**-52]}.get(name, [0])
    for value in [-1e-300, np.nan, np.inf, [1, -1], *edges]:
        with pytest.raises(ConfigurationError, match=f"^{name} must"):
            draw(key(0), 2, **ORDINARY[draw] | {name: value})
