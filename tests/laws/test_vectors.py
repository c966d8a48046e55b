"""The laws of dirichlet and multinomial, against SciPy, and their shapes."""

import itertools

import ml_dtypes
import numpy as np
import pytest
from scipy import special, stats

from opake.exceptions import ConfigurationError
from opake.random import dirichlet, key, multinomial
from tests import reference
from tests.laws.goodness import SIGNIFICANCE, assert_follows, chi_square
from tests.support.draw_table import assert_same_bits

COUNT = 2**17


@pytest.mark.parametrize("alpha", [[1, 2, 3], [0.3, 0.05, 4, 1], [0.004, 0.01, 0.004], [1e9, 3e9]])
def test_dirichlet_marginals_and_a_ratio_are_betas(alpha):
    rows = dirichlet(key(1), COUNT, alpha=alpha, dtype="float64")
    np.testing.assert_allclose(rows.sum(axis=1), 1, rtol=1e-15)
    for column, a in zip(rows.T, alpha, strict=True):
        law = stats.beta(a, sum(alpha) - a)
        # float64 has nothing between 1 - 2**-53 and 1, where such a law can have much.
        assert_follows(
            np.clip(column, 1e-300, 0.999), lambda x, law=law: np.where(x < 0.999, law.cdf(x), 1)
        )
    if min(alpha) >= 1:
        assert_follows(rows[:, 0] / rows[:, :2].sum(axis=1), stats.beta(*alpha[:2]).cdf)


def test_exact_zeros_come_at_the_true_rate_in_every_column():
    zeros = (dirichlet(key(2), 2**20, alpha=[0.01] * 3, dtype="float64") == 0).sum(axis=0)
    chance = 2.0 ** (-1075 * 0.01) / (0.01 * special.beta(0.01, 0.02))
    for count in zeros:
        assert stats.binomtest(count, 2**20, chance).pvalue > SIGNIFICANCE


@pytest.mark.parametrize("scale", 2.0 ** np.array([-1074, -1000, -300, -40]))
def test_tiny_concentrations_pick_one_class_in_proportion(scale):
    rows = dirichlet(key(3), 2**14, alpha=np.array([1, 0, 2, 5]) * scale, dtype="float64")
    assert (np.sort(rows) == [0, 0, 0, 1]).all()
    assert chi_square(rows.sum(axis=0), np.array([1, 0, 2, 5]) * 2.0**11) > SIGNIFICANCE


def test_any_concentrations_give_a_point_of_the_simplex():
    alpha = 2.0 ** np.random.default_rng(0).uniform(-1074, 1023.9, (2**15, 3))
    rows = dirichlet(key(4), alpha=np.vstack([alpha, [np.finfo(float).max] * 3]), dtype="float64")
    assert (rows >= 0).all()
    np.testing.assert_allclose(rows.sum(axis=1), 1, rtol=1e-15)
    assert (dirichlet(key(4), 9, alpha=[0, 0]) == 0).all()


def test_multinomial_joint_law():
    n, chances = 5, [0.1, 0.25, 0.05, 0.4, 0.2]
    outcomes = [row for row in itertools.product(range(n + 1), repeat=5) if sum(row) == n]
    found, counts = np.unique(
        multinomial(key(5), COUNT, n=n, pvals=chances), axis=0, return_counts=True
    )
    observed = dict(zip(map(tuple, found.tolist()), counts, strict=True))
    assert observed.keys() <= set(outcomes)
    expected = COUNT * stats.multinomial(n, chances).pmf(outcomes)
    assert chi_square([observed.get(row, 0) for row in outcomes], expected) > SIGNIFICANCE


def test_multinomial_marginals_with_huge_counts_and_tiny_chances():
    rows = multinomial(key(6), COUNT, n=10**18, pvals=[1e-17, 0.5, 0.5, 1e-16])
    assert (rows.sum(axis=1) == 10**18).all()
    assert_follows(rows[:, 0], stats.poisson(10).cdf)
    assert_follows(rows[:, 3], stats.poisson(100).cdf)
    assert_follows((rows[:, 1] - 5 * 10**17) / 5e8, special.ndtr)


@pytest.mark.parametrize("dtype", [float, np.float32, np.float16, ml_dtypes.bfloat16])
@pytest.mark.parametrize("chances", [[0.7, 0.2, 0.1, 0], [0.1] * 10 + [0], [1 / 3] * 3 + [0]])
def test_rounding_of_the_chances_gives_the_last_class_nothing(dtype, chances):
    rows = multinomial(key(7), 99, n=10**18, pvals=np.array(chances, dtype))
    assert (rows[:, -1] == 0).all()
    assert (rows.sum(axis=1) == 10**18).all()


@pytest.mark.parametrize("last", [0, 0.9])
def test_a_real_remainder_goes_to_the_last_class(last):
    rows = multinomial(key(8), COUNT, n=1000, pvals=np.float32([0.5, 0.25, last]))
    assert_follows(rows[:, 2], stats.binom(1000, 0.25).cdf)


@pytest.mark.parametrize("classes", [1, 2, 3, 8, 33, 2049, 4500])
def test_any_number_of_classes_equals_the_reference(each_isa, classes):
    vector, rows = np.random.default_rng(0).uniform(0, 1 / classes, classes), np.arange(3, 6)
    if classes > 100:  # the reference takes a step for each class
        shares = dirichlet(key(9), 9, alpha=vector, region=slice(3, 6), dtype="float64")
        assert_same_bits(shares, dirichlet(key(9), 6, alpha=vector, dtype="float64")[3:])
        np.testing.assert_allclose(shares.sum(axis=1), 1)
        counts = multinomial(key(9), 200, n=10**6, pvals=vector).sum(axis=0)
        assert chi_square(counts[:-1], 2e8 * vector[:-1]) > SIGNIFICANCE
        return
    shares = reference.dirichlet(9, 0, rows, alpha=vector)
    counts = reference.multinomial(9, 0, rows, n=[5, 500, 10**9], pvals=vector)
    for _ in each_isa():
        assert_same_bits(dirichlet(key(9), 9, alpha=vector, region=slice(3, 6)), shares)
        assert_same_bits(
            multinomial(key(9), 9, n=[5, 500, 10**9], pvals=vector, region=slice(3, 6)), counts
        )


@pytest.mark.parametrize("alpha", [[1, 2, 3, 4], [0.004, 1, 0, 0.5, 30]])
def test_many_rows_with_the_same_concentrations_equal_the_reference(each_isa, alpha):
    shares = reference.dirichlet(9, 0, np.arange(3000), "float64", alpha=alpha)
    by_offset = reference.dirichlet(9, np.arange(700)[:, None], np.arange(2), alpha=alpha)
    for _ in each_isa():
        assert_same_bits(dirichlet(key(9), 3000, alpha=alpha, dtype="float64"), shares)
        stepped = dirichlet(key(9), 3000, alpha=alpha, dtype="float64", region=slice(1, None, 3))
        assert_same_bits(stepped, shares[1::3])
        assert_same_bits(dirichlet(key(9), 2, alpha=alpha, offset=np.arange(700)), by_offset)


@pytest.mark.parametrize(
    ("draw", "arguments", "message"),
    [
        (dirichlet, {"alpha": 1}, "alpha needs a last axis"),
        (dirichlet, {"alpha": []}, "alpha needs a last axis"),
        (dirichlet, {"alpha": [1, -1, 1]}, "alpha must be"),
        (dirichlet, {"alpha": [1, np.nan, 1]}, "alpha must be"),
        (dirichlet, {"alpha": np.ones((4, 3))}, "alpha without its classes.* must broadcast"),
        (
            dirichlet,
            {"alpha": np.broadcast_to(1, 2**40), "shape": 0, "out": None},
            "at most 2\\*\\*30",
        ),
        (dirichlet, {"alpha": [1, 1]}, "out must have shape"),
        (dirichlet, {"alpha": [1, 1, 1], "shape": 2**55, "region": slice(2)}, "shape followed by"),
        (multinomial, {"n": -1, "pvals": [0, 0, 1]}, "n must"),
        (multinomial, {"n": [1, 2, 3], "pvals": [0, 0, 1]}, "n must broadcast"),
        (multinomial, {"n": 1, "pvals": [0, 0, 1.5]}, "pvals must"),
        (multinomial, {"n": 1, "pvals": [[0, 0, 1], [0.6, 0.41, 0]]}, r"sum\(pvals"),
    ],
)
def test_bad_arguments(draw, arguments, message):
    out = np.ones((2, 3), "f4" if draw is dirichlet else "i8")
    with pytest.raises(ConfigurationError, match=message):
        draw(key(0), **{"out": out} | arguments)
    assert (out == 1).all()
