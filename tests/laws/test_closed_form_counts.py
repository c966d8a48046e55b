"""The laws of geometric, logseries, zipf and rademacher, against SciPy and mpmath."""

import mpmath as mp
import numpy as np
import pytest
from scipy import special, stats

import opake.random
from opake.exceptions import ConfigurationError, InputTypeError
from opake.random import geometric, key, logseries, rademacher, zipf
from tests.laws.goodness import COUNT, SIGNIFICANCE, assert_follows, chi_square, fit
from tests.support.draw_table import TYPES

TOP = 2**64 - 1


def geometric_cdf(k, p):
    return -np.expm1(k * np.log1p(-p))


def logseries_cdf(k, p):
    """A sum up to 4,096. Beyond, the midpoint rule errs by less than 1e-8."""
    sums = np.cumsum(stats.logser.pmf(np.arange(4097), p))
    far = 1 + special.exp1(-np.log(p) * (k + 0.5)) / np.log1p(-p)
    return np.where(k <= 4096, sums[np.minimum(k, 4096).astype(int)], far)


def zipf_cdf(k, a):
    return 1 - special.zeta(a, k + 1.0) / special.zeta(a)


LAWS = {
    "geometric": ("p", geometric_cdf, [0.999, 0.5, 0.1, 1e-5, 2.0**-32, 1e-17, 1e-19, 1e-21]),
    "logseries": ("p", logseries_cdf, [0.001, 0.3, 0.6, 0.99, 1 - 1e-10, 1 - 2.0**-53]),
    "zipf": ("a", zipf_cdf, [1.0001, 1.01, 1.1, 1.5, 2, 4, 11]),
}


def draw(name, value, shape=COUNT, dtype="uint64"):
    return getattr(opake.random, name)(key(1), shape, dtype=dtype, **{LAWS[name][0]: value})


def saturating_cdf(name, value):
    return lambda k: np.where(k == TOP, 1, LAWS[name][1](k.astype(float), value))


@pytest.mark.parametrize(("name", "value"), [(name, x) for name in LAWS for x in LAWS[name][2]])
def test_law(name, value):
    assert_follows(draw(name, value), saturating_cdf(name, value))


@pytest.mark.parametrize("name", LAWS)
def test_parameters_that_differ_from_element_to_element(name):
    values = np.random.default_rng(0).choice(LAWS[name][2][1:], COUNT)
    samples = draw(name, values)
    for value in np.unique(values):
        assert_follows(samples[values == value], saturating_cdf(name, value))


@pytest.mark.parametrize(
    ("name", "drawn", "claimed"),
    [("geometric", 0.1015, 0.1), ("logseries", 0.607, 0.6), ("zipf", 2.015, 2)],
)
def test_a_slightly_wrong_parameter_is_noticed(name, drawn, claimed):
    assert fit(draw(name, drawn), saturating_cdf(name, claimed)) < SIGNIFICANCE


@pytest.mark.parametrize(
    ("name", "value"), [("geometric", 1e-18), ("logseries", 1 - 2.0**-53), ("zipf", 1.02)]
)
@pytest.mark.parametrize("shift", [0, 6, 18, 24, 30])
def test_the_low_bits_of_huge_counts_are_random(name, value, shift):
    samples = draw(name, value)
    digits = (samples[(samples > 2**53) & (samples < TOP)] >> shift) % 64
    observed = np.bincount(digits.astype(int), minlength=64)
    assert chi_square(observed, np.full(64, digits.size / 64)) > SIGNIFICANCE


@pytest.mark.parametrize("dtype", TYPES["zipf"])
def test_zipf_saturates_as_often_as_the_law_passes_the_types_end(dtype):
    largest = np.iinfo(dtype).max
    saturated = int((draw("zipf", 1.1, 2**16, dtype) == largest).sum())
    chance = float(mp.zeta(1.1, largest) / mp.zeta(1.1))
    assert stats.binomtest(saturated, 2**16, chance).pvalue > SIGNIFICANCE


def test_every_geometric_is_near_its_mean_or_saturates():
    p = np.concatenate([2.0 ** np.arange(-1074, 1), 1 - 2.0 ** np.arange(-53, 0)])
    samples = geometric(key(2), (50, p.size), p=p, dtype="uint64")
    assert ((samples >= 1) & ((samples - 1) * p < 20)).all()
    assert ((samples == TOP) | (samples * p > 1e-6)).all()
    assert (samples[:, p > 1 - 1e-9] == 1).all()


def test_every_logseries_is_in_range():
    p = np.concatenate([[0, -0.0], 2.0 ** np.arange(-1074, 0), 1 - 2.0 ** np.arange(-53, 0)])
    samples = logseries(key(2), (50, p.size), p=p)
    assert ((samples >= 1) & ((samples - 1) * (1 - p) < 20)).all()
    assert (samples[:, p < 1e-9] == 1).all()


def test_every_zipf_is_in_range():
    a = np.append(1 + 2.0 ** np.arange(-52, 1024), [np.finfo(float).max, np.inf])
    samples = zipf(key(2), (50, a.size), a=a, dtype="uint64")
    assert (samples >= 1).all()
    assert (samples[:, a < 1 + 1e-9] == TOP).all()
    assert (samples[:, a > 30] == 1).all()


@pytest.mark.parametrize(
    ("name", "values"),
    [("geometric", [0, -0.5, 1.001]), ("logseries", [1, -1e-300]), ("zipf", [1, 0, -np.inf])],
)
def test_bad_parameters_are_named(name, values):
    parameter, _, valid = LAWS[name]
    for value in [*values, np.nan, [valid[0], values[0]]]:
        with pytest.raises(ConfigurationError, match=f"^{parameter} must"):
            draw(name, value, 2)


def test_signs_are_fair_and_independent_of_their_neighbours():
    patterns = np.packbits(rademacher(key(3), COUNT) > 0)
    observed = np.bincount(patterns, minlength=256)
    assert chi_square(observed, np.full(256, patterns.size / 256)) > SIGNIFICANCE


@pytest.mark.parametrize("dtype", TYPES["rademacher"])
def test_every_type_gets_the_same_signs(dtype):
    signs = rademacher(key(3), 1000, dtype=dtype).astype(int)
    assert set(signs) == {-1, 1}
    np.testing.assert_array_equal(signs, rademacher(key(3), 1000))


@pytest.mark.parametrize("dtype", ["uint8", "uint64", "bool"])
def test_signs_need_a_signed_type(dtype):
    with pytest.raises(InputTypeError, match="dtype"):
        rademacher(key(3), 2, dtype=dtype)
