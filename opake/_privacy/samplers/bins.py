"""Deals examples into bins, and finds one bin without touching the others."""

import numpy as np

from opake._core.keys import Key, SecretKey
from opake._core.native import IeeeMode
from opake._privacy.samplers.base import Indices
from opake.random import binomial, fold_in, permutation

# 256 MiB of them.
_MOST_KEPT = 2**26


def bin_range(key: Key, size: int, bins: int, number: int) -> range:
    """A bin's positions in the order, when each example picks a bin uniformly and independently."""
    counts_key = fold_in(key, "counts")
    start, first, end = 0, 0, bins
    while end - first > 1:
        middle = (first + end) // 2
        with IeeeMode():
            share = (middle - first) / (end - first)
        left = int(binomial(counts_key, n=size, p=share, offset=middle))
        if number < middle:
            end, size = middle, left
        else:
            first, start, size = middle, start + left, size - left
    return range(start, start + size)


class Orders:
    """Reads keyed permutations. A secret key's cost their whole length, so the latest are kept."""

    def __init__(self) -> None:
        self._kept: dict[tuple[Key, int], np.ndarray] = {}

    def examples(self, key: Key, size: int, positions: Indices | range) -> Indices:
        order_key = fold_in(key, "order")
        if isinstance(positions, range):
            positions = np.arange(positions.start, positions.stop)
        if not isinstance(key, SecretKey) or size > _MOST_KEPT:
            return np.asarray(permutation(order_key, size, region=positions))
        kept = dict(self._kept)  # replaced whole, since threads may share a sampler
        order = kept.pop((key, size), None)
        kept[key, size] = order = (
            permutation(order_key, size).astype("u4") if order is None else order
        )
        while sum(map(len, kept.values())) > _MOST_KEPT or len(kept) > 1024:
            del kept[next(iter(kept))]
        self._kept = kept
        return np.asarray(order[positions], np.int64)
