"""hypergeometric's law, and what its two methods rest on, against SciPy and mpmath."""

import itertools

import mpmath as mp
import numpy as np
import pytest
from scipy import special, stats

from opake.exceptions import ConfigurationError
from opake.random import hypergeometric, key
from tests.laws.goodness import COUNT, SIGNIFICANCE, assert_follows, chi_square, fit
from tests.reference.counts import hat
from tests.reference.hypergeometric import chance, search_total, searched, sigma_and_p, split_mean

MOST = 2**52 - 1
URNS = [
    *[(1, 1, 1), (15, 25, 12), (25, 15, 12), (15, 25, 31), (30, 8, 29), (63, 63, 63)],
    *[(64, 64, 64), (319, 681, 100), (320, 680, 100), (2000, 1000, 300), (2000, 1000, 2700)],
    *[(10**8, 10**9, 9), (10**9, 10**9, 1000), (3, MOST, 2**51), (MOST, 2**30, 2**28)],
]


def drawn(ngood, nbad, nsample, shape=COUNT, dtype="int64"):
    return hypergeometric(key(1), shape, ngood=ngood, nbad=nbad, nsample=nsample, dtype=dtype)


@mp.workdps(50)
def exact_chance(k, ngood, nbad, nsample):
    ways = mp.binomial(ngood, k) * mp.binomial(nbad, nsample - k)
    return ways / mp.binomial(ngood + nbad, nsample)


def fit_of_counts(samples, urn):
    values = range(samples.min(), samples.max() + 1)
    expected = np.array([float(exact_chance(k, *urn)) for k in values])
    assert expected.min() > 0
    return chi_square(np.bincount(samples - values[0]), samples.size * expected)


def urns_near(means, shares):
    """`r`, `n` and `t` for about these means, and these values of `r / t` and `n / t`."""
    mean, p, q = np.array(list(itertools.product(means, shares, shares))).T
    r, n = np.ceil(mean / q), np.ceil(mean / p)
    t = np.maximum(np.floor(r * n / np.maximum(mean, 1e-30)), 2 * np.maximum(r, n))
    return np.unique([r, n, t], axis=1)


@pytest.mark.parametrize("urn", URNS)
def test_law(urn):
    assert fit_of_counts(drawn(*urn), urn) > SIGNIFICANCE


def test_urns_that_differ_from_element_to_element():
    picks = np.random.default_rng(0).integers(len(URNS), size=COUNT)
    samples = drawn(*np.array(URNS)[picks].T)
    for n, urn in enumerate(URNS):
        assert fit_of_counts(samples[picks == n], urn) > SIGNIFICANCE


@pytest.mark.parametrize("urn", [(10**9, 10**9, 10**9), (MOST, MOST, MOST), (MOST, 10**14, 10**15)])
def test_huge_urns_are_normal_and_reach_every_residue(urn):
    ngood, nbad, nsample = urn
    t, samples = ngood + nbad, drawn(*urn)
    whole, rest = divmod(ngood * nsample, t)
    sigma = (nsample * ngood * nbad * (t - nsample) / (t * t * (t - 1))) ** 0.5
    assert_follows(samples - whole, lambda k: special.ndtr((k + 0.5 - rest / t) / sigma))
    assert stats.chisquare(np.bincount(samples % 64)).pvalue > SIGNIFICANCE


def test_a_binomial_is_noticed():
    assert fit(drawn(1000, 2000, 100), stats.binom(100, 1 / 3).cdf) < SIGNIFICANCE


def test_every_valid_urn_stays_in_the_support():
    sizes = np.array([0, 1, 2, 63, 64, *3 ** np.arange(1, 33), MOST])
    ngood, nbad, few = np.meshgrid(sizes, sizes, sizes)
    few = np.minimum(few, ngood + nbad)
    nsample = np.array([few, ngood + nbad - few])
    samples = drawn(ngood, nbad, nsample, None)
    assert (samples >= np.maximum(nsample - nbad, 0)).all()
    assert (samples <= np.minimum(nsample, ngood)).all()
    mean = ngood * (nsample / np.maximum(ngood + nbad, 1))
    assert (abs(samples - mean) < 6 * np.sqrt(mean) + 5).all()


def test_a_narrow_type_saturates():
    wide = drawn(500, 500, 250, 1000)
    np.testing.assert_array_equal(drawn(500, 500, 250, 1000, "int8"), np.minimum(wide, 127))


@mp.workdps(50)
def test_the_search_ends_at_a_likely_count_and_its_total_is_barely_low():
    urns = urns_near([1e-9, 0.01, 0.5, 3, 11, 24, 31.4], [1e-7, 0.003, 0.1, 0.3, 0.45, 0.5])
    last = searched(np.full(urns.shape[1], 2**64 - 1, np.uint64), *urns).tolist()
    for (r, n, t), total, k in zip(
        urns.T.astype(int).tolist(), search_total(*urns), last, strict=True
    ):
        assert 2.0**-51 < 1 - total * exact_chance(0, r, t - r, n) < 2.0**-41
        assert exact_chance(k, r, t - r, n) > 2.0**-52


def test_the_chance_is_accurate():
    urns = urns_near([32, 1000.3, 1e7, 1e11], [0.01, 0.3, 0.5])
    whole, fraction = split_mean(*urns)
    for z in [-8, -3, 0, 1, 8]:
        step = np.round(fraction + z * sigma_and_p(*urns, whole + fraction)[0])
        rows = np.array([whole + step, *urns]).T.astype(int).tolist()
        exact = [float(exact_chance(k, r, t - r, n)) for k, r, n, t in rows]
        np.testing.assert_allclose(chance(step, *urns, whole, fraction), exact, rtol=1e-12)


def test_the_law_lies_between_the_squeeze_and_the_hat():
    grid = urns_near(np.geomspace(32, 1e6, 40), [1e-4, 0.02, 0.1, 0.2, 0.3, 0.4, 0.5])
    box = np.mgrid[64:94, 64:94, 128:272].reshape(3, -1).astype(float)
    r, n, t = box
    tightest = box[:, (r <= n) & (2 * n <= t) & (r * n >= 32 * t)]
    for urns, points in [(grid, 400), (tightest, 60)]:
        whole, fraction = split_mean(*urns)
        sigma, p = sigma_and_p(*urns, whole + fraction)
        a, b, height = hat(sigma, p)
        step = np.round(fraction + np.linspace(-6, 6, points)[:, None] * sigma)
        law = chance(step, *(each[None] for each in (*urns, whole, fraction)))
        # The specification's r, where a count's interval begins and where it ends.
        ends = np.maximum(abs(step - fraction) + np.array([-0.5, 0.5])[:, None, None], 0)
        linear = ends + 2 * a - b / 2
        reach = (linear + np.sqrt(linear**2 + 4 * a * b)) / (2 * a)
        least, most = law * (a * reach**2 + b) / height
        assert most.max() < 1
        assert (least > 0.925 - 3.8 / b)[reach[0] <= 14].all()
        assert (1 - 1 / height).max() < 0.232


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("ngood", [-1, 2**52, 2**63, [1, -1], np.uint64(2**63)]),
        ("nbad", [-1, 2**52, 2**63 - 1]),
        ("nsample", [-1, 11, [1, 11], np.uint64(2**63)]),
    ],
)
def test_bad_parameters_are_named(name, values):
    for value in values:
        with pytest.raises(ConfigurationError, match=f"^{name} must"):
            hypergeometric(key(0), 2, **{"ngood": 5, "nbad": 5, "nsample": 3, name: value})
