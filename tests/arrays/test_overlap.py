"""Which arrays share memory, against a list of their bytes."""

import itertools

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided

from opake._arrays import overlap, readable
from opake.dpsgd.noise import gaussian_noise
from opake.exceptions import ConfigurationError
from opake.random import key

LAYOUTS = {
    "columns": lambda a: list(a.reshape(-1, 900).T),
    "ragged combs": lambda a: [a[5 + i : -7 : 900] for i in range(900)],
    "backward combs": lambda a: [a[::-1][i::900] for i in range(900)],
    "slabs": lambda a: list(a.reshape(2, 900, 4).transpose(1, 0, 2)),
    "sheets": lambda a: list(a.reshape(2, 4, 900).T),
    "tiles": lambda a: [t for row in np.vsplit(a.reshape(60, 120), 30) for t in np.hsplit(row, 30)],
    "two periods": lambda a: (
        [a[i::900] for i in range(0, 900, 2)] + [a[i::1800] for i in range(1, 1800, 2)]
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_interleaved_leaves_are_not_compared_in_pairs(monkeypatch, layout):
    compared, compare = [], overlap._share_memory
    monkeypatch.setattr(overlap, "_share_memory", lambda *two: compared.append(1) or compare(*two))
    noise_fn, state = gaussian_noise(noise_multiplier=1, key=key(0))
    leaves = LAYOUTS[layout](np.zeros(7200))
    expected, _ = noise_fn([leaf.copy() for leaf in leaves], state)
    noise_fn(leaves, state, inplace=True)
    assert all(map(np.array_equal, leaves, expected))
    with pytest.raises(ConfigurationError, match=rf"grads\[417\] and grads\[{len(leaves)}\] share"):
        noise_fn([*leaves, leaves[417][-1:]], state, inplace=True)
    assert len(compared) < len(leaves)


def test_a_pair_is_found_exactly_when_there_is_one():
    rng, memory = np.random.default_rng(0), np.zeros(4000, np.uint8)
    found = []
    for _ in range(300):
        period, views, owned = int(rng.choice([24, 40, 64])), [], []
        intruders = rng.integers(2)
        for _ in range(60):
            size, start = int(rng.choice([1, 2, 4])), 2000 + int(rng.integers(3 * period))
            shape = rng.integers(1, [5, 3])
            strides = period * rng.choice([1, 2, -1]), rng.choice([size, -size, period // 2, 0])
            places = start + np.tensordot(strides, np.indices(shape), 1)
            own = set((places[..., None] + np.arange(size)).ravel().tolist())
            if any(own & other for other in owned):
                if not intruders or len(views) < 12:
                    continue
                intruders -= 1
            first = memory[start : start + size].view(f"u{size}")
            views.append(readable(as_strided(first, shape, strides), "view"))
            owned.append(own)
        pairs = itertools.combinations(range(len(views)), 2)
        shared = [(i, j) for i, j in pairs if owned[i] & owned[j]]
        assert overlap.first_shared_pair(views) in (shared or [None])
        found.append(bool(shared))
    assert 100 < sum(found) < 200
