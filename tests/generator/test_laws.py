"""The laws of Generator's own algorithms, and independence from one call to the next."""

import collections
import itertools
import math

import numpy as np
import pytest
from scipy import stats

from opake import default_rng
from tests.laws.goodness import SIGNIFICANCE, assert_follows, chi_square
from tests.reference.generator import FORMULAS

ROWS = 24_000


def assert_chances(rows, chances):
    seen = collections.Counter(map(tuple, np.asarray(rows).tolist()))
    assert seen.keys() <= chances.keys()
    expected = len(rows) * np.array(list(chances.values()))
    assert chi_square([seen[row] for row in chances], expected) > SIGNIFICANCE


def equally(population, count):
    chance = 1 / math.perm(population, count)
    return dict.fromkeys(itertools.permutations(range(population), count), chance)


@pytest.mark.parametrize("span", [3, 200, 3 * 2**30, 3 * 2**32, 3 * 2**62])
def test_integers_are_uniform_in_their_high_and_low_digits(span):
    drawn = default_rng(1).integers(span, size=2**18, dtype=np.uint64)
    assert_follows(drawn, lambda x: (x + 1.0) / span)
    # Without rejection, one residue of the three widest spans would come up half of the time.
    digits = 3 if span % 3 == 0 else 4
    assert stats.chisquare(np.bincount((drawn % digits).astype(int))).pvalue > SIGNIFICANCE


def test_every_order_is_equally_likely():
    rng = default_rng(2)
    assert_chances([rng.permutation(4) for _ in range(ROWS)], equally(4, 4))
    assert_chances(rng.permuted(np.tile(np.arange(5), (ROWS, 1)), axis=1), equally(5, 5))
    assert_chances([rng.choice(5, 3, False) for _ in range(ROWS)], equally(5, 3))
    assert_chances([rng.choice(20, 2, False) for _ in range(ROWS)], equally(20, 2))


def test_weighted_choices_follow_their_weights():
    p = np.random.default_rng(0).dirichlet(np.full(3000, 0.3))
    counts = np.bincount(default_rng(3).choice(len(p), 2**20, p=p), minlength=len(p))
    assert chi_square(counts, 2**20 * p) > SIGNIFICANCE


def test_weighted_choices_without_replacement_are_successive_draws():
    rng, p = default_rng(4), np.array([0.4, 0, 0.05, 0.3, 0.15, 0.1])
    chances = {
        (a, b, c): p[a] * p[b] / (1 - p[a]) * p[c] / (1 - p[a] - p[b])
        for a, b, c in itertools.permutations([0, 2, 3, 4, 5], 3)
    }
    assert_chances([rng.choice(6, 3, False, p) for _ in range(ROWS)], chances)


def quarters(values):
    return np.searchsorted(np.quantile(values, [0.25, 0.5, 0.75]), values)


def chance_if_independent(first, second):
    return stats.chi2_contingency(stats.contingency.crosstab(first, second).count).pvalue


def test_consecutive_calls_of_different_methods_are_independent():
    rng, p = default_rng(5), np.arange(1, 9) / 36
    draws = [lambda name=name: getattr(rng, name)(*FORMULAS[name].values()) for name in FORMULAS]
    # These read words differently from the formulas, so each comes both before and after some.
    others = [
        rng.standard_normal,
        rng.random,
        lambda: rng.integers(2**31 + 1),
        lambda: rng.standard_normal(dtype=np.float32),
        lambda: rng.integers(2**62 + 1),
        rng.standard_exponential,
        lambda: rng.bytes(1)[0],
        lambda: rng.choice(8, p=p),
        lambda: rng.permutation(9)[0],
    ]
    sequence = [*itertools.chain(*zip(draws, itertools.cycle(others))), *others, *draws]
    values = np.array([[draw() for draw in sequence] for _ in range(4000)], float)
    columns = [*map(quarters, values.T)]
    chances = [
        chance_if_independent(first, second)
        for gap in (1, 2)
        for first, second in zip(columns, columns[gap:], strict=False)
    ]
    assert min(chances) * len(chances) > SIGNIFICANCE
    assert stats.kstest(chances, "uniform").pvalue > SIGNIFICANCE

    # The same test sees a word that is read twice.
    first = default_rng(6).random(4000)
    again = default_rng(6).laplace(size=4000)
    assert chance_if_independent(quarters(first), quarters(again)) < 1e-9
