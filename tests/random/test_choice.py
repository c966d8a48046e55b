import itertools
import pickle
from collections import Counter

import numpy as np
import pytest
from scipy import stats

from opake.exceptions import ConfigurationError, InputTypeError
from opake.random import WeightedTable, choice, key
from tests import reference
from tests.support.draw_table import SECRET, key_for

KEYS = pytest.mark.parametrize("seed", [7, SECRET], ids=["plain", "secret"])


@KEYS
@pytest.mark.parametrize("replace", [True, False])
@pytest.mark.parametrize("weights", [None, [1, 0, 2.5, 4, 0.5]])
def test_the_joint_law_of_an_ordered_pair(seed, replace, weights):
    chosen = choice(key_for(seed), 5, 2, weights=weights, replace=replace, offset=np.arange(20_000))
    counts, w = Counter(map(tuple, chosen.tolist())), np.array(weights or [1.0] * 5)
    law = {
        (a, b): w[a] / w.sum() * w[b] / (w.sum() - (0 if replace else w[a]))
        for a, b in itertools.product(range(5), repeat=2)
        if w[a] and w[b] and (replace or a != b)
    }
    assert counts.keys() == law.keys()
    expected = [20_000 * law[pair] for pair in counts]
    assert stats.chisquare(list(counts.values()), expected).pvalue > 1e-3


@KEYS
def test_weighted_values_are_a_search_of_the_running_sums(seed):
    weights = np.random.default_rng(0).exponential(size=3000) ** 4
    uniforms, sums = reference.uniform(seed, 9, reference.indices(600), "float64"), weights.cumsum()
    expected = np.searchsorted(sums, uniforms * sums[-1], side="right").reshape(2, 300).tolist()
    assert choice(key_for(seed), 3000, (2, 300), weights=weights, offset=9).tolist() == expected
    for scale in (1, 2.0**-900, 2.0**1008):
        table = pickle.loads(pickle.dumps(WeightedTable(weights * scale)))
        assert table.sample(key_for(seed), (2, 300), offset=9).tolist() == expected


def test_unweighted_values_cost_nothing_for_a_huge_n():
    n, places = 10**15, reference.indices(6)
    assert (
        choice(key(7), n, 6).tolist()
        == reference.integers(7, 0, places, "int64", low=0, high=n).tolist()
    )
    assert (
        choice(key(7), n, 6, replace=False).tolist()
        == reference.permutation(7, 0, n, places).tolist()
    )
    picks = reference.integers(SECRET, 0, places, "int64", low=np.arange(6), high=n)  # none repeats
    assert choice(key_for(SECRET), n, 6, replace=False).tolist() == picks.tolist()


@KEYS
@pytest.mark.parametrize("weights", [None, np.arange(1, 301)])
def test_a_whole_sample_is_a_permutation_that_starts_with_any_smaller_one(seed, weights):
    def sample(shape, offset=3):
        return choice(key_for(seed), 300, shape, weights=weights, replace=False, offset=offset)

    assert sorted(sample(300)) == list(range(300))
    assert sample((2, 5), [1, 3])[1].ravel().tolist() == sample(300)[:10].tolist()
    assert (sample(None), sample(0, [1, 2]).shape) == (sample(300)[0], (2, 0))


def test_a_table_copies_its_weights():
    weights = np.array([0, 5e-324, -0.0])
    table = WeightedTable(weights)
    weights[:] = 1
    assert (len(table), set(table.sample(key(0), 50).tolist())) == (3, {1})


@pytest.mark.parametrize(
    ("given", "error", "text"),
    [
        ({"n": 0}, ConfigurationError, "n must"),
        ({"n": [1, 2]}, InputTypeError, "n must"),
        ({"shape": 4, "replace": False}, ConfigurationError, "shape"),
        ({"replace": 0}, InputTypeError, "replace"),
        ({"weights": [1, 0, -0.0], "replace": False}, ConfigurationError, "weights"),
        *[
            ({"weights": bad}, ConfigurationError, "weights")
            for bad in (
                [1, 1],
                [1, -1, 1],
                [0, 0, 0],
                [1, np.nan, 1],
                [1, np.inf, 1],
                [[1, 1]],
                1,
            )
        ],
    ],
)
def test_bad_input(given, error, text):
    with pytest.raises(error, match=text):
        choice(key(0), **{"n": 3, "shape": 2} | given)
