"""Generator's vector methods, against the reference and SciPy."""

import itertools

import numpy as np
import pytest
from scipy import stats

import opake
from opake.random import key
from tests import reference
from tests.laws.goodness import SIGNIFICANCE, chi_square
from tests.support.draw_table import assert_same_bits

CALLS = {
    "dirichlet": {"alpha": [0.001, 1.0, 2.5]},
    "multinomial": {"n": 1000, "pvals": [0.01, 0.6, 0.39]},
    "multivariate_hypergeometric": {"colors": [5, 700, 300], "nsample": 400},
}


def position(rng):
    return rng.bit_generator.state["state"]["position"]


@pytest.mark.parametrize("method", CALLS)
def test_single_small_and_large_calls_continue_the_keyed_draw(each_isa, method):
    arguments = CALLS[method] | ({"dtype": "float64"} if method == "dirichlet" else {})
    expected = getattr(reference, method)(5, 0, range(2009), **arguments)
    for _ in each_isa():
        rng = opake.default_rng(key(5))
        parts = [
            getattr(rng, method)(**CALLS[method], size=size) for size in (None, 3, (1, 5), 2000)
        ]
        assert_same_bits(np.concatenate([part.reshape(-1, 3) for part in parts]), expected)
        assert position(rng) == 2 * expected.size


def test_counts_and_chances_broadcast():
    n, pvals = np.array([[5], [10**9]]), np.float32([[0.7, 0.2, 0.1, 0], [0.1, 0.2, 0.3, 0]])
    counts = opake.default_rng(key(5)).multinomial(n, pvals, (3, 2, 2))
    assert_same_bits(
        counts, reference.multinomial(5, 0, reference.indices((3, 2, 2)), n=n, pvals=pvals)
    )
    assert (counts[..., 0, 3] == 0).all()
    assert opake.default_rng(0).multinomial(10**9, pvals[0])[3] == 0


def test_the_joint_law_of_an_urn():
    colors, count = [3, 0, 6, 2, 4], 2**16
    outcomes = [row for row in itertools.product(*[range(n + 1) for n in colors]) if sum(row) == 7]
    samples = opake.default_rng(1).multivariate_hypergeometric(colors, 7, count)
    observed = [(samples == row).all(axis=1).sum() for row in outcomes]
    assert sum(observed) == count
    assert (
        chi_square(observed, count * stats.multivariate_hypergeom(colors, 7).pmf(outcomes))
        > SIGNIFICANCE
    )


@pytest.mark.parametrize(
    ("method", "arguments", "name"),
    [
        ("dirichlet", ([1.0, -1.0],), "alpha"),
        ("dirichlet", ([[1.0, 1.0]],), "alpha"),
        ("multinomial", (-1, [0.5, 0.5]), "n"),
        ("multinomial", (1, [0.7, 0.7, 0.0]), "pvals"),
        ("multinomial", (1, [np.nan, 0.0]), "pvals"),
        ("multinomial", ([1, 2], [0.5, 0.5], 1), "size"),
        ("multivariate_hypergeometric", ([1, 2], 4), "nsample"),
        ("multivariate_hypergeometric", ([1.5, 2], 1), "colors"),
        ("multivariate_hypergeometric", ([1, 2], 1, 1, "other"), "method"),
    ],
)
def test_bad_arguments_are_named_and_move_nothing(method, arguments, name):
    rng = opake.default_rng(0)
    with pytest.raises(ValueError, match=name):
        getattr(rng, method)(*arguments)
    assert position(rng) == 0


def test_a_list_of_float32_chances_keeps_its_rounding():
    assert opake.default_rng(0).multinomial(10**9, list(np.float32([0.7, 0.2, 0.1, 0])))[3] == 0


def test_more_than_32_axes():
    size = (3, *[1] * 39)
    calls = {"normal": (np.zeros(1), 1), "uniform": (0, 1), "exponential": (2,)}
    calls |= {"poisson": (np.ones(1, "f4"),), "dirichlet": ([1, 2],)}
    for method, arguments in calls.items():
        many, few = (
            getattr(opake.default_rng(0), method)(*arguments, size=each) for each in (size, 3)
        )
        assert many.shape[:40] == size
        assert_same_bits(many.ravel(), few.ravel())
