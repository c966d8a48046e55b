import itertools

import mpmath
import numpy as np
import pytest
from scipy import linalg

from opake.dpftrl import noise
from opake.exceptions import ConfigurationError, InputTypeError

STEPS = 9


def series(function, terms):
    with mpmath.workdps(40):
        return np.pad(np.array(mpmath.taylor(function, 0, terms - 1), float), (0, STEPS - terms))


def lower(column):
    return np.tril(linalg.toeplitz(np.pad(column, (0, STEPS - len(column)))))


#: Each strategy, and its matrix from the published definition.
STRATEGIES = {
    "identity": (noise.identity_strategy(), np.eye(STEPS)),
    "lambda": (noise.lambda_cgd_strategy(0.8), lower(0.8 ** np.arange(STEPS))),
    "bisr": (
        noise.bisr_strategy(4, momentum=0.3),
        linalg.inv(lower(series(lambda x: ((1 - x) * (1 - 0.3 * x)) ** 0.5, 4))),
    ),
    "bsr": (
        noise.bsr_strategy(4, alpha=0.9, beta=0.5),
        lower(series(lambda x: ((1 - 0.9 * x) * (1 - 0.5 * x)) ** -0.5, 4)),
    ),
    "band_mf": (noise.band_mf_strategy([0.8, 0.5, 0.1]), lower([0.8, 0.5, 0.1])),
    "one band": (noise.band_mf_strategy([2]), 2 * np.eye(STEPS)),
    "blt": (
        noise.blt_strategy([0.9, 0.4], [0.3, 0.2]),
        lower([1] + [0.3 * 0.9**i + 0.2 * 0.4**i for i in range(STEPS - 1)]),
    ),
}


def worst_case(matrix, min_sep, most):
    """Over every pattern of steps, and every choice of signs."""
    return max(
        np.linalg.norm(matrix[:, steps] @ (1, *signs))
        for count in range(1, most + 1)
        for steps in itertools.combinations(range(STEPS), count)
        if all(b - a >= min_sep for a, b in itertools.pairwise(steps))
        for signs in itertools.product([1, -1], repeat=count - 1)
    )


@pytest.mark.parametrize("name", STRATEGIES)
def test_coefficients_and_sensitivities(name):
    strategy, matrix = STRATEGIES[name]
    np.testing.assert_allclose(strategy.coefficients(STEPS), matrix[:, 0], rtol=1e-13)
    for min_sep, most in (1, 1), (1, 3), (2, None), (3, 2), (4, 99), (50, None):
        expected = worst_case(matrix, min_sep, min(most or STEPS, STEPS))
        assert strategy.sensitivity(STEPS, min_sep, most) == pytest.approx(expected, rel=1e-13)


@pytest.mark.parametrize("bands", [[1, -0.5, 0.2], [0.5, 1, 0.2]])
def test_other_coefficients_need_columns_that_do_not_overlap(bands):
    strategy = noise.band_mf_strategy(bands)
    for min_sep, most in (3, 3), (1, 1):
        expected = worst_case(lower(bands), min_sep, most)
        assert strategy.sensitivity(STEPS, min_sep, most) == pytest.approx(expected)
    with pytest.raises(ConfigurationError, match="min_sep"):
        strategy.sensitivity(STEPS, 2)


def test_a_long_run_is_not_refused_for_its_rounding():
    strategy = noise.bisr_strategy(16, momentum=0.9)
    one = strategy.sensitivity(10**6, max_participations=1)
    assert strategy.sensitivity(10**6, 10**4) == pytest.approx(10 * one)


@pytest.mark.parametrize(
    ("call", "name"),
    [
        (lambda: noise.lambda_cgd_strategy(1.5), "lambda_"),
        (lambda: noise.bisr_strategy(0), "bandwidth"),
        (lambda: noise.bisr_strategy(2, -1), "momentum"),
        (lambda: noise.bsr_strategy(2.0), "bandwidth"),
        (lambda: noise.bsr_strategy(2, beta=np.nan), "beta"),
        (lambda: noise.band_mf_strategy([0, 1]), "coefficients"),
        (lambda: noise.band_mf_strategy([]), "coefficients"),
        (lambda: noise.band_mf_strategy([1, np.inf]), "coefficients"),
        (lambda: noise.blt_strategy([2], [1]), "decays"),
        (lambda: noise.blt_strategy([0.5], [1, 1]), "scales"),
        (lambda: noise.identity_strategy().sensitivity(0), "n_steps"),
        (lambda: noise.identity_strategy().sensitivity(5, 0), "min_sep"),
        (lambda: noise.identity_strategy().sensitivity(5, 1, 0), "max_participations"),
        (lambda: noise.Strategy("inverse", (1, -9)).sensitivity(999, 999), "overflows"),
    ],
)
def test_bad_input(call, name):
    with pytest.raises((ConfigurationError, InputTypeError), match=name):
        call()
