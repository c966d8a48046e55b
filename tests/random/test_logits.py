import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import opake
from opake.exceptions import ConfigurationError, InputTypeError
from opake.random import gumbel, key, sample_logits
from tests import reference
from tests.support.draw_table import key_for, secrets, seeds

SHAPES = {
    "noise": lambda rng, n: rng.normal(0, 3, n),
    "flat": lambda rng, n: np.zeros(n),
    "ties": lambda rng, n: rng.integers(0, 3, n).astype(float),
    "rising": lambda rng, n: np.linspace(-9, 0, n),
    "masked": lambda rng, n: np.where(np.arange(n) % 401 < n % 7 + 1, rng.normal(size=n), -np.inf),
}


@settings(max_examples=150)
@given(
    seed=seeds | secrets,
    classes=st.sampled_from([1, 2, 33, 384, 385, 1000, 9001]),
    shape=st.sampled_from(list(SHAPES)),
    dtype=st.sampled_from([np.float32, np.float64, np.float16, ml_dtypes.bfloat16]),
    temperature=st.sampled_from([1, 0.7, 0, 30, 1e-9]),
    top_k=st.sampled_from([None, None, 1, 2, 20, 500, 10**30]),
    top_p=st.sampled_from([1, 1, 0.90123, 0.31234, 1.1e-3]),
    step=st.sampled_from([1, -1]),
)
def test_it_equals_sorting(each_isa, seed, classes, shape, dtype, temperature, top_k, top_p, step):
    rng = np.random.default_rng(classes)
    logits = np.array([SHAPES[shape](rng, classes) for _ in range(4)]).astype(dtype)[:, ::step]
    offsets, given = (
        [0, 5, 2**64 - 1, 5],
        {"temperature": temperature, "top_k": top_k, "top_p": top_p},
    )
    expected = [
        reference.sample_logits(seed, *row, **given) for row in zip(offsets, logits, strict=True)
    ]
    for _ in each_isa():
        assert sample_logits(key_for(seed), logits, offset=offsets, **given).tolist() == expected


@pytest.mark.parametrize(
    ("given", "weights"),
    [
        ({}, [1, 4, 0, 2, 3]),
        ({"temperature": 0.5}, [1, 16, 0, 4, 9]),
        ({"top_k": 2}, [0, 4, 0, 0, 3]),
        ({"min_p": 0.7, "top_k": -1}, [0, 4, 0, 0, 3]),
        ({"top_p": 0.75}, [0, 4, 0, 2, 3]),
        ({"top_k": 3, "top_p": 0.75}, [0, 4, 0, 0, 3]),
    ],
)
def test_the_law(given, weights):
    logits = [0, np.log(4), -np.inf, np.log(2), np.log(3)]
    counts = np.bincount(
        sample_logits(key(1), logits, offset=np.arange(40_000), **given), minlength=5
    )
    weights = np.array(weights)
    assert not counts[weights == 0].any()
    expected = 40_000 * weights[weights > 0] / weights.sum()
    assert stats.chisquare(counts[weights > 0], expected).pvalue > 1e-3


def test_a_row_ignores_its_batch_and_the_threads():
    logits = np.random.default_rng(0).normal(size=(2, 3, 60_000)).astype(np.float32)
    given = {
        "offset": [[1], [2]],
        "temperature": [0, 1, 2],
        "top_k": [[9], [60_000]],
        "top_p": [1, 0.5, 1],
    }
    opake.set_num_threads(3)
    chosen = sample_logits(key(0), logits, **given)
    for row in np.ndindex(2, 3):
        own = {name: np.broadcast_to(value, (2, 3))[row] for name, value in given.items()}
        assert sample_logits(key(0), logits[row], **own) == chosen[row]
    noise = gumbel(key(0), 60_000, dtype="float64", offset=2)
    assert chosen[1, 2] == np.argmax(logits[1, 2] / 2 + noise)


def test_a_tiny_temperature_is_greedy_and_no_rows_give_no_classes():
    assert sample_logits(key(0), [1e10, 3e10, 2e10], temperature=1e-300) == 1
    assert sample_logits(key(0), np.zeros((0, 5))).shape == (0,)


@pytest.mark.parametrize(
    ("given", "error", "text"),
    [
        ({"logits": [[0, 1], [np.nan, 0]]}, ConfigurationError, r"logits\[1\]"),
        ({"logits": [0] * 500 + [np.inf]}, ConfigurationError, "logits"),
        ({"logits": [-np.inf]}, ConfigurationError, "logits"),
        ({"logits": 1.0}, ConfigurationError, "logits"),
        ({"logits": np.broadcast_to(0.0, 2**40)}, ConfigurationError, "logits"),
        ({"logits": ["a"]}, InputTypeError, "logits"),
        ({"temperature": -1}, ConfigurationError, "temperature"),
        ({"temperature": np.nan}, ConfigurationError, "temperature"),
        ({"top_k": -2}, ConfigurationError, "top_k"),
        ({"min_p": 1.5}, ConfigurationError, "min_p"),
        ({"top_k": [3, -2]}, ConfigurationError, "top_k"),
        ({"top_k": 1.5}, InputTypeError, "top_k"),
        ({"top_p": 0}, ConfigurationError, "top_p"),
        ({"top_p": [0.5, 1.5]}, ConfigurationError, "top_p"),
        ({"offset": [1, 2, 3]}, ConfigurationError, "offset"),
    ],
)
def test_bad_input(given, error, text):
    with pytest.raises(error, match=text):
        sample_logits(key(0), **{"logits": np.zeros((2, 5))} | given)
