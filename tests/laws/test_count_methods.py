"""What docs/spec/counts.md claims of its methods. The backends equal the reference."""

import mpmath as mp
import numpy as np
import pytest
from scipy import stats

import opake.random
from tests import reference
from tests.laws.goodness import ulps
from tests.reference import counts
from tests.support.draw_table import assert_same_bits

RNG = np.random.default_rng(0)


@pytest.fixture(autouse=True)
def many_digits():
    with mp.workdps(70):
        yield


def poisson_pmf(k, lam):
    return mp.exp(k * mp.log(lam) - lam - mp.loggamma(k + 1))


def binomial_pmf(k, n, p):
    ways = mp.loggamma(n + 1) - mp.loggamma(k + 1) - mp.loggamma(n - k + 1)
    return mp.exp(ways + k * mp.log(p) + (n - k) * mp.log1p(-p))


def test_the_stirling_remainder():
    wholes = np.append(np.arange(1, 200), np.floor(2.0 ** RNG.uniform(7, 66, 100)))
    for x, actual in zip(map(mp.mpf, wholes), counts.stirling(wholes), strict=True):
        exact = mp.loggamma(x + 1) - mp.log(2 * mp.pi * x) / 2 - x * (mp.log(x) - 1)
        assert abs(exact - actual) < 2**-52


def test_the_deviance():
    x = np.floor(2.0 ** RNG.uniform(0, 64, 2000))
    d = x * np.append(RNG.uniform(-2, 7 / 8, 1500), -(2.0 ** RNG.uniform(-40, 6, 500)))
    exact = [-a * mp.log1p(-b / a) - b for a, b in zip(map(mp.mpf, x), d.tolist(), strict=True)]
    assert ulps(counts.deviance(x, d), exact) <= 24


def assert_inverts(search, pmf, error):
    """Pairs just to each side of every step of the distribution function, and the last pair."""
    below, sums = mp.mpf(0), []
    while below < 1 - 2 * error:
        sums.append(below := below + pmf(len(sums)))
    lower, upper = (
        np.array([min(max(int((s + e) * 2**64), 0), 2**64 - 1) for s in sums], np.uint64)
        for e in (-error, error)
    )
    k = np.arange(len(sums))
    assert (search(lower) <= k).all()
    assert (search(upper) > k)[:-1].all()
    assert pmf(int(search(np.array([2**64 - 1], np.uint64))[0])) > 2**-53


@pytest.mark.parametrize("lam", [1e-17, 1e-9, 1e-3, 0.5, 1, 10, *RNG.uniform(25, 32, 4)])
def test_the_poisson_search(lam):
    assert_inverts(
        lambda pairs: counts.poisson_search(pairs, np.array([float(lam)])),
        lambda k: poisson_pmf(k, mp.mpf(lam)),
        2**-45,
    )


@pytest.mark.parametrize(
    ("n", "p"), [(1, 0.5), (20, 0.3), (63, 0.5), (100, 0.31), (5, 1e-9), (2**63 - 1, 3.4e-18)]
)
def test_the_binomial_search(n, p):
    assert_inverts(
        lambda pairs: counts.binomial_search(pairs, np.array([n]), np.array([p])),
        lambda k: binomial_pmf(k, n, mp.mpf(p)),
        2**-43,
    )


def test_the_last_pair_ends_every_search_at_a_count_that_can_occur():
    last, mean = np.full(20_000, 2**64 - 1, np.uint64), 2.0 ** RNG.uniform(-65, 5, 20_000)
    n = np.ceil(2 * mean * 2.0 ** RNG.exponential(3, mean.size)).astype(np.int64)
    assert (stats.poisson.pmf(counts.poisson_search(last, mean), mean) > 2**-53).all()
    assert (stats.binom.pmf(counts.binomial_search(last, n, mean / n), n, mean / n) > 2**-53).all()


def steps_around(fraction, sigma, count):
    return np.unique(np.round(fraction + sigma * np.linspace(-9, 9, count)))


@pytest.mark.parametrize("lam", [32, 33.7, 1000.5, 1e9 + 0.1, 1e17, 2.0**64])
def test_the_poisson_chance(lam):
    steps = steps_around(lam % 1, lam**0.5, 60)
    for step, actual in zip(steps, counts.poisson_chance(steps, np.float64(lam)), strict=True):
        k = int(lam) + int(step)
        exact = poisson_pmf(k, mp.mpf(lam)) if k >= 0 else 0
        assert abs(actual - exact) <= 1e-12 * exact


@pytest.mark.parametrize(
    ("n", "p"), [(64, 0.5), (1000, 0.3), (10**18, 1e-16), (10**18 + 1, 0.3), (2**63 - 1, 0.5)]
)
def test_the_binomial_chance(n, p):
    law = np.array([n]), np.array([p])
    whole, fraction = counts.split_mean(*law)
    steps = steps_around(fraction, (n * p * (1 - p)) ** 0.5, 60)
    chances = counts.binomial_chance(steps, *law, whole, fraction)
    for step, actual in zip(steps, chances, strict=True):
        k = int(whole[0]) + int(step)
        exact = binomial_pmf(k, n, mp.mpf(p)) if 0 <= k <= n else 0
        assert abs(actual - exact) <= 1e-12 * exact


@pytest.mark.parametrize("p", [0, 0.01, 0.1, 0.2, 0.3, 0.4, 0.47, 0.5])
def test_the_hat_lies_above_the_law_and_the_squeeze_below(p):
    for mean in [*np.arange(32, 40, 0.07), *np.geomspace(40, 1e16, 100)]:
        if p:
            law = np.array([int(np.ceil(mean / p))]), np.array([p])
            (whole, fraction), sigma = counts.split_mean(*law), (law[0][0] * p * (1 - p)) ** 0.5
            steps = steps_around(fraction, sigma, 600)
            chance = counts.binomial_chance(steps, *law, whole, fraction)
        else:
            fraction, sigma = mean % 1, mean**0.5
            steps = steps_around(fraction, sigma, 600)
            chance = counts.poisson_chance(steps, mean)
        a, b, height = counts.hat(sigma, p)
        # A count's cell reaches half a unit to each side. Solve z = (2 a r + b) (1/2 - 1/r) for r.
        h = np.maximum(abs(steps - fraction) + np.array([[-0.5], [0.5]]), 0) + 2 * a - b / 2
        r = (h + np.sqrt(h * h + 4 * a * b)) / (2 * a)
        least, most = chance * (a * r * r + b) / height
        assert most.max() < 1
        assert least[r[0] <= 14].min() > 0.925 - 3.8 / b
        assert 1 - 1 / height < 0.21


def assert_equals_the_reference(each_isa, draw, dtype, count, **parameters):
    expected = getattr(reference, draw)(3, 0, np.arange(count), dtype, **parameters)
    for _ in each_isa():
        actual = getattr(opake.random, draw)(opake.random.key(3), count, dtype=dtype, **parameters)
        assert_same_bits(actual, expected)


def test_a_draw_long_enough_for_a_table_equals_the_search(each_isa):
    assert_equals_the_reference(each_isa, "poisson", "int64", 40_001, lam=31.9)
    assert_equals_the_reference(each_isa, "binomial", "int64", 40_001, n=20, p=0.7)


@pytest.mark.parametrize("mean", [32, 1000, 40_000, 10**8])
def test_a_table_of_chances_changes_nothing_inside_it_or_past_its_ends(each_isa, mean):
    assert_equals_the_reference(each_isa, "poisson", "int64", 9001, lam=mean + 0.3)
    assert_equals_the_reference(each_isa, "binomial", "int64", 9001, n=4 * mean, p=0.7)
    urn = {"ngood": 3 * mean, "nbad": 4 * mean, "nsample": 3 * mean}
    assert_equals_the_reference(each_isa, "hypergeometric", "int64", 9001, **urn)


def test_the_backends_equal_the_reference_over_the_whole_range(each_isa):
    rng, count = np.random.default_rng(1), 6000
    reach = rng.choice([8, 70, 1074], (4, count))
    a, b, c, d = 2.0 ** np.minimum(rng.uniform(-reach, reach), 1023.9)
    n, p = rng.integers(2**63, size=count) >> rng.integers(64, size=count), d / (1 + d)
    assert_equals_the_reference(each_isa, "poisson", "uint64", count, lam=a)
    assert_equals_the_reference(each_isa, "binomial", "int64", count, n=n, p=p)
    assert_equals_the_reference(each_isa, "negative_binomial", "uint64", count, n=a, p=p)
    assert_equals_the_reference(each_isa, "noncentral_chisquare", "float64", count, df=a, nonc=b)
    parameters = {"dfnum": a, "dfden": b, "nonc": c}
    assert_equals_the_reference(each_isa, "noncentral_f", "float64", count, **parameters)
