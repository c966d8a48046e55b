"""The laws of poisson and binomial, against SciPy."""

from fractions import Fraction

import numpy as np
import pytest
from scipy import special, stats

from opake.exceptions import ConfigurationError
from opake.random import binomial, key, poisson
from tests.laws.goodness import COUNT, SIGNIFICANCE, assert_follows, chi_square, fit

RATES = [0.001, 0.7, 10, 32 - 2**-48, 32, 45.5, 1000, 1e6 + 0.3]
TRIALS = [(1, 0.5), (20, 0.3), (20, 0.95), (63, 0.5), (64, 0.5), (1000, 0.3), (3000, 0.98)]


def assert_is_normal_with_every_residue(samples, mean, variance):
    """For a variance so large that no sample could tell the law from a normal."""
    whole = int(mean)
    steps = (samples - samples.dtype.type(whole)).view(np.int64)
    assert_follows((steps - float(mean - whole)) / variance**0.5, special.ndtr)
    assert steps.var() / variance == pytest.approx(1, abs=0.01)
    residues = np.bincount(steps % 4096, minlength=4096)
    assert chi_square(residues, np.full(4096, len(samples) / 4096)) > SIGNIFICANCE


@pytest.mark.parametrize("lam", RATES)
def test_poisson(lam):
    assert_follows(poisson(key(1), COUNT, lam=lam), stats.poisson(lam).cdf)


@pytest.mark.parametrize("lam", [1e14 + 0.5, 2.0**53, 1e17, 2.0**63, 1.8e19])
def test_poisson_with_a_huge_mean(lam):
    assert_is_normal_with_every_residue(poisson(key(2), COUNT, lam=lam, dtype="uint64"), lam, lam)


@pytest.mark.parametrize(("n", "p"), [*TRIALS, (5000, 1e-6), (10**6, 0.5 + 2**-53)])
def test_binomial(n, p):
    assert_follows(binomial(key(3), COUNT, n=n, p=p), stats.binom(n, p).cdf)


@pytest.mark.parametrize(("n", "p"), [(10**18, 1e-16), (10**18, 1e-17), (2**63 - 1, 2**-53)])
def test_binomial_of_rare_events_in_very_many_trials(n, p):
    samples = binomial(key(4), COUNT, n=n, p=p)
    assert samples.mean() == pytest.approx(n * p, abs=4 * (n * p / COUNT) ** 0.5)
    assert_follows(samples, stats.poisson(n * p).cdf)


def test_binomial_of_rare_failures_in_very_many_trials():
    n = 2**57 + 1
    assert_follows(n - binomial(key(4), COUNT, n=n, p=1 - 2**-53), stats.poisson(16).cdf)


@pytest.mark.parametrize(("n", "p"), [(2**53 + 1, 0.5), (10**18 + 1, 0.3), (2**63 - 1, 0.9)])
def test_binomial_with_a_huge_mean(n, p):
    samples = binomial(key(5), COUNT, n=n, p=p)
    assert_is_normal_with_every_residue(samples, n * Fraction(p), n * p * (1 - p))


def test_parameters_that_differ_from_element_to_element():
    picks = np.random.default_rng(0).integers(len(TRIALS), size=COUNT)
    n, p = (np.array(column)[picks] for column in zip(*TRIALS, strict=True))
    counts, successes = poisson(key(6), lam=np.array(RATES)[picks]), binomial(key(7), n=n, p=p)
    for pick, trials in enumerate(TRIALS):
        assert_follows(counts[picks == pick], stats.poisson(RATES[pick]).cdf)
        assert_follows(successes[picks == pick], stats.binom(*trials).cdf)


def test_a_slightly_wrong_mean_is_noticed():
    assert fit(poisson(key(1), COUNT, lam=10.05), stats.poisson(10).cdf) < SIGNIFICANCE
    assert fit(binomial(key(1), COUNT, n=1000, p=0.3003), stats.binom(1000, 0.3).cdf) < SIGNIFICANCE


def test_every_rate_gives_a_count_near_it_or_saturates():
    lam = np.append(2.0 ** np.arange(-1074, 1024), [0, -0.0, np.finfo(float).max])
    samples, fits = poisson(key(8), (50, lam.size), lam=lam, dtype="uint64"), lam <= 2**64
    assert (abs(samples - lam) <= 7 * lam**0.5 + 3 * lam**0.1)[:, fits].all()
    assert (samples[:, ~fits] == 2**64 - 1).all()


@pytest.mark.parametrize("dtype", ["int8", "uint16", "int64", "uint64"])
def test_half_saturate_when_the_mean_is_at_the_limit(dtype):
    most = np.iinfo(dtype).max
    samples = poisson(key(9), 10_000, lam=float(most), dtype=dtype)
    assert (samples == most).mean() == pytest.approx(0.5, abs=0.03)
    assert samples.min() > most - 6 * most**0.5


def test_every_n_and_p_give_a_count_near_the_mean():
    n = np.array([0, *[2**e - less for e in range(1, 63) for less in (0, 1)], 2**63 - 1])[:, None]
    small = np.append(2.0 ** -np.arange(0, 70, 0.5), [0, -0.0, 5e-324, 1e-300, 1e-100])
    p = np.append(small, 1 - small)
    samples = binomial(key(10), (8, n.size, p.size), n=n, p=p)
    assert ((samples >= 0) & (samples <= n)).all()
    rarer, mean = np.where(p > 0.5, n - samples, samples), n * np.minimum(p, 1 - p)
    assert (abs(rarer - mean) <= 7 * mean**0.5 + 3 * mean**0.1).all()


@pytest.mark.parametrize(
    ("draw", "parameters", "name"),
    [
        *[(poisson, {"lam": lam}, "lam") for lam in (-1e-300, np.nan, np.inf, [1, -1])],
        *[(binomial, {"n": n, "p": 0.5}, "n") for n in (-1, [1, -1], np.uint64([1, 2**63]))],
        *[(binomial, {"n": 5, "p": p}, "p") for p in (-1e-300, 1 + 2**-52, np.nan, [0, 2])],
    ],
)
def test_bad_parameters_are_named(draw, parameters, name):
    with pytest.raises(ConfigurationError, match=f"^{name} must"):
        draw(key(0), 2, **parameters)
