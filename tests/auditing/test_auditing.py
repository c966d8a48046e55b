import itertools
from collections import Counter

import pytest
from scipy import stats

from opake.auditing import coin_flip
from opake.exceptions import ConfigurationError, InputTypeError
from opake.random import key
from tests import reference
from tests.support.draw_table import key_for


def test_the_values_at_any_size():
    audit = coin_flip(range(10**15), num_canaries=20, key=key(7))
    selection, coins = (
        reference.fold_in(7, f"opake.auditing.{n}") for n in ("canary_selection", "coin_flip")
    )
    assert audit.canary_indices.tolist() == sorted(
        reference.permutation(selection, 0, 10**15, reference.indices(20))
    )
    assert audit.included.tolist() == reference.bernoulli(coins, 0, range(20), p=0.5).tolist()


@pytest.mark.parametrize("is_secret", [False, True])
def test_the_canaries_are_uniform_and_the_coins_fair(is_secret):
    seen = Counter()
    for number in range(2400):
        own = key_for(number.to_bytes(32) if is_secret else number)
        audit = coin_flip(range(9), num_canaries=2, key=own, candidate_indices=[8, 1, 5, 2])
        canaries, coins = tuple(audit.canary_indices.tolist()), tuple(audit.included.tolist())
        seen[canaries, coins] += 1
        left_out = {canary for canary, coin in zip(canaries, coins, strict=True) if not coin}
        assert audit.train_indices().tolist() == sorted(set(range(9)) - left_out)
    outcomes = itertools.product(
        itertools.combinations([1, 2, 5, 8], 2), itertools.product([0, 1], repeat=2)
    )
    assert seen.keys() == set(outcomes)
    assert stats.chisquare(list(seen.values())).pvalue > 1e-3


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("dataset", 5),
        ("key", 5),
        *[("num_canaries", count) for count in (0, 6, 1.0)],
        *[("candidate_indices", bad) for bad in ([1, 1], [0, 5], [-1, 2], [], [[1, 2]], [0.5, 1])],
    ],
)
def test_bad_input(name, value):
    with pytest.raises((ConfigurationError, InputTypeError), match=name):
        coin_flip(**{"dataset": range(5), "num_canaries": 2, "key": key(0), name: value})
