"""Methods on the arguments that programs really have."""

import json
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import torch

import opake
from opake import Philox4x32, default_rng


@pytest.mark.parametrize(
    ("view", "axis"),
    [(np.asfortranarray, 0), (lambda x: x[:, 1:900:2], 0), (lambda x: x, 1), (lambda x: x.T, -1)],
)
def test_shuffle_copies_nothing_in_any_layout(view, axis):
    array = view(np.arange(10**6).reshape(1000, 1000))
    expected = array.take(default_rng(1).permutation(array.shape[axis]), axis)
    tracemalloc.start()
    default_rng(1).shuffle(array, axis)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < array.nbytes / 50
    assert (array == expected).all()


def test_an_empty_result_does_not_scan_a_broadcast_parameter():
    drawn = default_rng(0).poisson(np.broadcast_to(1.0, (2**40, 1)), size=(2**40, 0))
    assert drawn.shape == (2**40, 0)


@pytest.mark.parametrize("method", ["svd", "eigh", "cholesky"])
def test_correlated_variables_may_have_very_different_sizes(method):
    deviations, correlations = np.array([1e-9, 1, 1e9]), np.full((3, 3), 0.5) + np.eye(3) / 2
    cov = correlations * deviations * deviations[:, None]
    drawn = default_rng(0).multivariate_normal(np.zeros(3), cov, 10**5, method=method)
    np.testing.assert_allclose(np.cov((drawn / deviations).T), correlations, atol=0.02)


def test_a_state_survives_a_json_library_that_knows_only_doubles():
    source = Philox4x32(key=2**64 - 59, offset=2**60 + 1).advance(2**57 + 3)
    text = json.dumps(source.state)
    rounded = json.loads(text, parse_int=lambda digits: int(float(digits)))
    restored = Philox4x32(0)
    restored.state = rounded
    assert rounded != source.state
    assert restored.random_raw() == source.random_raw()


def test_a_subclass_that_ignores_out_cannot_corrupt_other_methods():
    class Careless(opake.Generator):
        def random(self, size=None):
            return 1 - super().random(size)

        standard_normal = random

    ours, plain = Careless(Philox4x32(0)), default_rng(0)
    assert (ours.choice(2, 99, p=[0.2, 0.8]) == plain.choice(2, 99, p=[0.2, 0.8])).all()
    assert ours.multivariate_normal([0], [[1]]) == plain.multivariate_normal([0], [[1]])


@pytest.mark.parametrize(
    ("method", "spelled", "clean"),
    [
        ("binomial", (torch.tensor([10.0, 20.0]), 0.5), ([10, 20], 0.5)),
        ("multinomial", (torch.tensor(10.0), [0.5, 0.5]), (10, [0.5, 0.5])),
        ("integers", (np.array([[1, 2, 3]]), 10, 3), ([1, 2, 3], 10, 3)),
        ("integers", (0, np.array([7, 9], "i4")), (0, [7, 9])),
        ("integers", (-2.5, 1e6, 9), (-2, 10**6, 9)),
        ("normal", (0, 1, np.array([2, 3])), (0, 1, (2, 3))),
        (
            "choice",
            (3, 9, True, pd.Series([0.1, 0.3, 0.6], dtype="f4")),
            (3, 9, True, [0.1, 0.3, 0.6]),
        ),
    ],
)
def test_other_spellings_give_the_clean_values(method, spelled, clean):
    actual, expected = (getattr(default_rng(1), method)(*each) for each in (spelled, clean))
    np.testing.assert_array_equal(actual, expected, strict=True)
