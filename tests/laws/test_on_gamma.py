"""The laws of beta, chisquare, f and student_t, against SciPy."""

import numpy as np
import pytest
from scipy import special, stats

from opake.exceptions import ConfigurationError
from opake.random import beta, chisquare, f, gamma, key, student_t
from tests.laws.goodness import COUNT, SIGNIFICANCE, assert_follows, fit

LARGEST = np.finfo(float).max
POSITIVE = np.append(2.0 ** np.arange(-1074, 1024, 9), [0.5, 1, 2, LARGEST])
WIDE = {"dtype": "float64"}


def assert_follows_within(samples, cdf, low, high):
    """What lies past `low` or `high` is counted there, since it may have been rounded."""
    assert_follows(np.clip(samples, low, high), lambda x: np.where(x < high, cdf(x), 1))


@pytest.mark.parametrize(
    ("a", "b"),
    [(2.5, 4), (1, 1), (1 - 2**-53, 1), (0.5, 0.5), (0.002, 0.003), (0.01, 30), (3, 0.2), (1e6, 2)],
)
def test_beta(a, b):
    samples = beta(key(1), COUNT, a=a, b=b, **WIDE)
    assert_follows_within(samples, stats.beta(a, b).cdf, 1e-300, 1 - 1e-12)


def test_beta_rounds_to_one_as_often_as_it_should():
    ones = (beta(key(2), COUNT, a=2, b=0.05, **WIDE) == 1).sum()
    assert stats.binomtest(ones, COUNT, special.betainc(0.05, 2, 2.0**-54)).pvalue > SIGNIFICANCE


@pytest.mark.parametrize("a", [5e-324, 1e-310, 1e-200, 1e-20])
def test_tiny_shapes_toss_a_weighted_coin(a):
    for samples, top, chance in [
        (beta(key(3), COUNT, a=a, b=3 * a, **WIDE), 1, 1 / 4),
        (f(key(3), COUNT, dfnum=a, dfden=3 * a, **WIDE), np.inf, 1 / 4),
        (student_t(key(3), COUNT, df=a, **WIDE).clip(0), np.inf, 1 / 2),
    ]:
        assert ((samples == 0) | (samples == top)).all()
        assert stats.binomtest((samples == top).sum(), COUNT, chance).pvalue > SIGNIFICANCE


@pytest.mark.parametrize("a", [0.3, 2.5])
def test_a_huge_second_shape_leaves_a_gamma(a):
    cdf = stats.gamma(a).cdf
    assert_follows(beta(key(4), COUNT, a=a, b=1e200, **WIDE) * 1e200, cdf)
    assert_follows(f(key(4), COUNT, dfnum=2 * a, dfden=np.inf, **WIDE) * a, cdf)
    assert_follows(a / f(key(4), COUNT, dfnum=LARGEST, dfden=2 * a, **WIDE), cdf)


@pytest.mark.parametrize("df", [0.1, 1, 2, 7.5])
def test_chisquare(df):
    samples = chisquare(key(5), COUNT, df=df, **WIDE)
    assert_follows(samples, stats.chi2(df).cdf)
    np.testing.assert_array_equal(samples, gamma(key(5), COUNT, a=df / 2, scale=2, **WIDE))


def f_cdf(x, dfnum, dfden):
    odds, a, b = x * dfnum / dfden, dfnum / 2, dfden / 2
    lower, upper = special.betainc(a, b, odds / (1 + odds)), special.betaincc(b, a, 1 / (1 + odds))
    return np.where(odds < 1, lower, upper)


@pytest.mark.parametrize(
    ("dfnum", "dfden"), [(5, 12), (2, 2), (2 - 2**-52, 2), (1, 30), (40, 0.5), (0.004, 0.002)]
)
def test_f(dfnum, dfden):
    samples = f(key(6), COUNT, dfnum=dfnum, dfden=dfden, **WIDE)
    assert_follows_within(samples, lambda x: f_cdf(x, dfnum, dfden), 1e-300, 1e300)


@pytest.mark.parametrize("df", [0.005, 0.3, 1, 2 - 2**-52, 2, 5, 1e4, 1e300, np.inf])
def test_student_t(df):
    cdf = stats.t(df).cdf if df < 1e100 else special.ndtr
    assert_follows_within(student_t(key(7), COUNT, df=df, **WIDE), cdf, -1e150, 1e150)


def test_parameters_that_differ_from_element_to_element():
    a, b = np.random.default_rng(0).choice([0.4, 1, 1.9, 2, 30], (2, COUNT // 4))
    for chances in [
        special.betainc(a, b, beta(key(8), a=a, b=b, **WIDE)),
        special.chdtr(a, chisquare(key(8), df=a, **WIDE)),
        special.fdtr(a, b, f(key(8), dfnum=a, dfden=b, **WIDE)),
        special.stdtr(a, student_t(key(8), df=a, **WIDE)),
    ]:
        assert_follows(chances, lambda u: u)


def test_a_slightly_wrong_shape_is_noticed():
    assert fit(beta(key(1), COUNT, a=2.53, b=4), stats.beta(2.5, 4).cdf) < SIGNIFICANCE


def test_every_valid_parameter_stays_in_the_support():
    a, b = np.broadcast_arrays(POSITIVE[:, None], POSITIVE)
    shares = beta(key(9), (4, *a.shape), a=a, b=b, **WIDE)
    assert ((shares >= 0) & (shares <= 1)).all()
    huge = np.minimum(a, b) > 1e40
    np.testing.assert_allclose(shares[0, huge], 1 / (1 + b[huge] / a[huge]), rtol=1e-13)
    ratios = f(key(9), (4, *a.shape), dfnum=a, dfden=b, **WIDE)
    assert (ratios >= 0).all()
    assert np.isfinite(ratios[:, b > 0.1]).all()
    np.testing.assert_allclose(ratios[:, huge], 1, rtol=1e-13)
    squares, ts = chisquare(key(9), df=a, **WIDE), student_t(key(9), df=a, **WIDE)
    assert ((squares >= 0) & np.isfinite(squares)).all()
    assert (abs(ts) > 0).all()
    assert np.isfinite(ts[a > 0.1]).all()


@pytest.mark.parametrize(
    ("draw", "names", "also"),
    [
        (beta, ["a", "b"], [np.inf]),
        (chisquare, ["df"], [np.inf]),
        (f, ["dfnum", "dfden"], []),
        (student_t, ["df"], []),
    ],
)
def test_bad_parameters_are_named(draw, names, also):
    for name in names:
        for value in [0, -1e-300, -np.inf, np.nan, [1, -1], *also]:
            with pytest.raises(ConfigurationError, match=f"^{name} must"):
                draw(key(0), 2, **dict.fromkeys(names, 1) | {name: value})
