"""gamma's law, against SciPy and mpmath."""

import mpmath as mp
import numpy as np
import pytest
from scipy import special, stats

from opake.exceptions import ConfigurationError
from opake.random import gamma, key
from tests.laws.goodness import COUNT, SIGNIFICANCE, assert_follows, fit

SHAPES = [0.002, 0.05, 0.3, 1 - 2**-53, 1, 1.5, 2.5, 30, 1e4]


@pytest.mark.parametrize("a", SHAPES)
def test_law(a):
    samples = gamma(key(1), COUNT, a=a, scale=3, dtype="float64")
    assert_follows(np.maximum(samples, 1e-300), stats.gamma(a, scale=3).cdf)


@pytest.mark.parametrize("a", [1e12, 1e18, 1e24])
def test_huge_shapes_are_normal(a):
    assert_follows((gamma(key(2), COUNT, a=a, dtype="float64") - a) / a**0.5, special.ndtr)


def test_shapes_that_differ_from_element_to_element():
    a = np.random.default_rng(0).choice(SHAPES[1:], COUNT)
    assert_follows(special.gammainc(a, gamma(key(3), a=a, dtype="float64")), lambda u: u)


def test_a_slightly_wrong_shape_is_noticed():
    assert fit(gamma(key(1), COUNT, a=2.53), stats.gamma(2.5).cdf) < SIGNIFICANCE


@pytest.mark.parametrize("d", [2 / 3, 1, 13 / 6, 50, 1e6])
def test_the_squeeze_accepts_nothing_that_the_exact_test_rejects(d):
    with mp.workdps(50):
        for z in map(mp.mpf, np.linspace(-8.3, 8.3, 400).tolist()):
            v = 1 + z / (3 * mp.sqrt(d))
            if v > 0:
                chance = mp.exp(z**2 / 2 + d * (1 - v**3 + 3 * mp.log(v)))
                assert 1 - z**4 / (108 * d * min(v, 1)) <= chance


def test_every_valid_shape_gives_a_finite_value_that_is_not_negative():
    a = np.append(2.0 ** np.arange(-1074, 1024), [0, -0.0, np.finfo(float).max])
    samples = gamma(key(4), (50, a.size), a=a, dtype="float64")
    assert ((samples >= 0) & np.isfinite(samples)).all()
    assert (samples[:, a == 0] == 0).all()
    np.testing.assert_allclose(samples[:, a > 1e30] / a[a > 1e30], 1, rtol=1e-13)


@pytest.mark.parametrize("name", ["a", "scale"])
@pytest.mark.parametrize("value", [-1e-300, np.nan, np.inf, [1, -1]])
def test_bad_parameters_are_named(name, value):
    with pytest.raises(ConfigurationError, match=f"^{name} must"):
        gamma(key(0), 2, **{"a": 1, name: value})
