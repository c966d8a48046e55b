"""`choice` with a row of weights for each sample, and the settings that may differ between rows."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from opake.exceptions import ConfigurationError
from opake.random import choice, key, sample_logits
from tests import reference
from tests.reference.generator import Reader

KEY = key(7)
WEIGHTS = np.array([[8, 1, 1, 0, 2], [0, 1, 1, 8, 3], [1e-300, 1e300, 1, 1e-320, 1]])


@pytest.mark.parametrize("replace", [True, False])
def test_rows_pair_with_offsets_or_take_turns_in_one_stream(replace):
    rows, reader = WEIGHTS[:2] / 16, Reader(7, 9)
    paired = [
        Reader(7, n).choice(5, 3, replace, row).tolist()
        for n, row in zip((4, 9), rows, strict=True)
    ]
    for weights in (rows, rows[:, None], rows.astype("f2"), np.asfortranarray(rows)):
        assert choice(KEY, 5, 3, weights=weights, replace=replace, offset=[4, 9]).tolist() == paired
    in_turns = [reader.choice(5, 3, replace, row).tolist() for row in rows]
    assert choice(KEY, 5, 3, weights=rows, replace=replace, offset=9).tolist() == in_turns


def test_a_row_gets_what_it_would_alone_however_far_apart_its_weights_are():
    drawn = choice(KEY, 5, (2, 2), weights=WEIGHTS, replace=False, offset=[1, 2, 3])
    for n, row in enumerate(WEIGHTS):
        assert (drawn[n] == choice(KEY, 5, (2, 2), weights=row, replace=False, offset=n + 1)).all()
    assert drawn[2].ravel()[[0, 3]].tolist() == [1, 0]


def test_the_law():
    weights = np.broadcast_to([1, 2, 3, 4], (10**5, 4))
    counts = np.bincount(choice(KEY, 4, weights=weights, offset=np.arange(10**5)))
    assert stats.chisquare(counts, [1e4, 2e4, 3e4, 4e4]).pvalue > 1e-3


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"weights": [[1, 1], [0, 0]]}, r"weights\[1\] must not be all zero"),
        ({"weights": [[1, 1], [1, -1]]}, r"weights\[1, 1\]"),
        ({"weights": [[1, 1], [1, 0]], "shape": 2, "replace": False}, r"only 1 of weights\[1\]"),
        ({"weights": np.ones((2, 3))}, "length n"),
        ({"weights": np.ones((2, 2)), "offset": [1, 2, 3]}, "offset"),
        ({"weights": np.ones((2, 2)), "offset": [[1], [2]]}, "ambiguous"),
    ],
)
def test_errors_name_the_row(arguments, words):
    with pytest.raises(ConfigurationError, match=words):
        choice(KEY, 2, **arguments)


@given(st.integers(0, 99), st.sampled_from([9, 2000]), st.sampled_from([1, 0.9, 0.4]))
def test_min_p_and_a_top_k_that_is_off(seed, classes, top_p):
    logits, offsets = np.random.default_rng(seed).normal(0, 2, (12, classes)), seed + np.arange(12)
    top_k, min_p = np.resize([0, -1, 5], 12), np.resize([0, 0.02, 0.3, 1], 12)
    settings = {"temperature": 1.5, "top_k": top_k, "top_p": top_p, "min_p": min_p}
    assert sample_logits(KEY, logits, offset=offsets, **settings).tolist() == [
        reference.sample_logits(7, int(offsets[n]), logits[n], 1.5, top_k[n], top_p, min_p=min_p[n])
        for n in range(12)
    ]
