"""vonmises's law, against the integral of its density, and its mode against mpmath."""

import mpmath as mp
import numpy as np
import pytest
from scipy import special

from opake.exceptions import ConfigurationError
from opake.random import key, vonmises
from tests.laws.goodness import COUNT, SIGNIFICANCE, assert_follows, fit

LARGEST = np.finfo(float).max
KAPPAS = [0, 1e-300, 0.1, np.pi / 8, 0.4, 1, 4, 17, 18, 60, 1e4, 1e7, 1e20, LARGEST]
NODES, WEIGHTS = special.roots_sh_legendre(40)


def drawn(mu, kappa, shape=COUNT, dtype="float64"):
    return vonmises(key(1), shape, mu=mu, kappa=kappa, dtype=dtype)


def cdf(x, kappa):
    """By quadrature, since SciPy's turns to a normal approximation at kappa = 50."""
    half_chords = np.sin(np.multiply.outer(NODES, x) / 2) * np.sqrt(kappa)
    return 0.5 + x * (WEIGHTS @ np.exp(-2 * half_chords**2)) / (2 * np.pi * special.i0e(kappa))


@pytest.mark.parametrize("kappa", KAPPAS)
def test_law(kappa):
    assert_follows(drawn(0, kappa), lambda x: cdf(x, kappa))


@pytest.mark.parametrize("mu", [3, -np.pi, -10, 1e22, LARGEST])
def test_the_law_turns_with_mu(mu):
    turned = np.exp(1j * drawn(mu, 2)) * complex(mp.expj(-mu))
    assert_follows(np.angle(turned), lambda x: cdf(x, 2))


def test_kappas_that_differ_from_element_to_element():
    kappa = np.random.default_rng(0).choice(KAPPAS[:-1], COUNT // 4)
    assert_follows(cdf(drawn(0, kappa, None), kappa), lambda u: u)


def test_a_slightly_wrong_kappa_is_noticed():
    assert fit(drawn(0, 4.1), lambda x: cdf(x, 4)) < SIGNIFICANCE


def test_an_infinite_kappa_gives_the_mode():
    rng = np.random.default_rng(0)
    mu = np.ldexp(rng.uniform(1, 2, 1024) * rng.choice([-1, 1], 1024), np.arange(1024))
    mu = np.append(mu, [0, 1e-300, np.pi, *np.pi * np.arange(2, 20)])
    with mp.workprec(1200):
        for x, mode in zip(mu.tolist(), drawn(mu, np.inf, None).tolist(), strict=True):
            exact = x - 2 * mp.pi * mp.nint(x / (2 * mp.pi))
            assert abs(mode - exact) <= 2 * np.spacing(abs(mode)) + 2.0**-61


@pytest.mark.parametrize("dtype", ["float64", "float32", "float16", "bfloat16"])
def test_every_valid_parameter_stays_from_minus_pi_to_pi(dtype):
    sizes = np.append(2.0 ** np.arange(-1074, 1024, 9), [0, -0.0, np.pi, LARGEST])
    x = drawn(np.append(sizes, -sizes)[:, None], np.append(sizes, np.inf), None, dtype)
    assert (abs(x.astype(float)) <= np.pi).all()


def test_the_narrowed_normal_covers_the_density_and_all_but_2_to_the_minus_52_of_its_mass():
    kappa, z = np.geomspace(17.5, 1e12, 500), np.linspace(1e-3, 8.293, 500)[:, None]
    angle = z * (1 + 10 / kappa) / np.sqrt(kappa)
    assert (2 * np.sqrt(kappa) * np.sin(angle / 2) >= z).all()
    length = np.minimum(np.pi - angle[-1], 6 / np.sqrt(kappa))
    density = np.exp(-2 * kappa * np.sin((angle[-1] + np.outer(NODES, length)) / 2) ** 2)
    assert (length * (WEIGHTS @ density) / (np.pi * special.i0e(kappa))).max() < 2.0**-52


def test_attempts_fail_less_than_three_times_in_eight():
    kappa = np.append(np.geomspace(1e-9, 1e300, 9999), np.pi / 8)
    assert (special.i0e(kappa) * np.sqrt(np.maximum(kappa * (8 / np.pi), 1))).min() > 5 / 8


@pytest.mark.parametrize(
    ("name", "value"),
    [("mu", np.nan), ("mu", -np.inf), ("kappa", np.nan), ("kappa", -1e-300), ("kappa", [1, -1])],
)
def test_bad_parameters_are_named(name, value):
    with pytest.raises(ConfigurationError, match=f"^{name} must"):
        vonmises(key(0), 2, **{"mu": 0, "kappa": 1, name: value})
