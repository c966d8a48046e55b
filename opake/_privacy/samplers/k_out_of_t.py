"""Every example in exactly k of t steps."""

import functools
import math
from collections.abc import Sized
from typing import NamedTuple

import numpy as np

from opake._core.checks import Integer, integer_between, one_of, positive_count
from opake._core.keys import Key
from opake._core.native import IeeeMode
from opake._privacy.samplers.base import Indices, Sampler, check_batch_fits
from opake._privacy.samplers.bins import Orders, bin_range
from opake.random import fold_in, multinomial

# A step's cost grows with the square of this.
_MOST_IN_TOTAL = 1024


class KOutOfTSampler(Sampler):
    """Puts each example in exactly `k` of `t` steps, independently of the other examples.

    Parameters
    ----------
    data_source : sized
        Only its length is read, once.
    k : int
        From 1 to `t`, and at most 1024 with "total".
    t : int
        The number of steps.
    allocation : {"block", "total"}
        One uniform step in each of `k` nearly equal blocks of steps, the shorter ones first. Or
        else a uniform subset of all the steps.
    key : RngKey or SecretKey
        Whoever knows it can list every batch.
    start_step, rank, world_size : int, default 0, 0 and 1
        As for `opake.dpsgd.sampling.PoissonSampler`, whose methods this shares.

    Examples
    --------
    >>> from opake.random import key
    >>> sampler = KOutOfTSampler(range(100), k=3, t=10, allocation="total", key=key(0))
    >>> sum(7 in batch for batch in sampler)
    3
    """

    _SETTINGS = "k", "t", "allocation"
    _MECHANISM = "k_out_of_t"
    _END = "t"
    _PERMUTES = True

    def __init__(
        self,
        data_source: Sized,
        *,
        k: Integer,
        t: Integer,
        allocation: str,
        key: Key,
        start_step: Integer = 0,
        rank: Integer = 0,
        world_size: Integer = 1,
    ) -> None:
        self._t = positive_count(t, "t")
        super().__init__(data_source, self._t, key, start_step, rank, world_size)
        self._allocation = one_of(allocation, "allocation", "block", "total")
        most = self._t if allocation == "block" else min(self._t, _MOST_IN_TOTAL)
        self._k, self._orders = integer_between(k, "k", 1, most), Orders()
        check_batch_fits(self.expected_batch_size, "len(data_source) * k / t")

    @property
    def sample_rate(self) -> float:
        """An example's chance of being in a batch, on average over the steps: ``k / t``."""
        return self._k / self._t

    def _members(self, key: Key, step: int) -> Indices:
        own = fold_in(key, "opake.dpsgd.k_out_of_t", self._allocation)
        return np.sort(
            (self._in_block if self._allocation == "block" else self._in_total)(own, step)
        )

    def _in_block(self, key: Key, step: int) -> Indices:
        length, longer = divmod(self._t, self._k)
        shorter = self._k - longer
        block, place = divmod(step, length)
        if block >= shorter:
            later, place = divmod(step - shorter * length, length + 1)
            block, length = shorter + later, length + 1
        own = fold_in(key, block)
        return self._orders.examples(own, self._size, bin_range(own, self._size, length, place))

    def _in_total(self, key: Key, step: int) -> Indices:
        """Examples are grouped by their number of steps in a range, which is halved down to one."""
        sizes, first, end, levels = {self._k: self._size}, 0, self._t, []
        while end - first > 1:
            middle = (first + end) // 2
            parents = [
                _Group.split(fold_in(key, middle, count), count, size, middle - first, end - middle)
                for count, size in sorted(sizes.items())
            ]
            goes_left, sizes = step < middle, {}
            levels.append([(parent, parent.deal(goes_left, sizes)) for parent in parents])
            first, end = (first, middle) if goes_left else (middle, end)

        members = {1: np.arange(sizes.get(1, 0))}
        for level in reversed(levels):
            above = {}
            for parent, pieces in level:
                found = [piece.positions(members) for piece in pieces if piece.steps in members]
                if sum(map(len, found)):
                    examples = self._orders.examples(parent.key, parent.size, np.concatenate(found))
                    above[parent.steps] = examples
            members = above
        return members.get(self._k, np.arange(0))


class _Piece(NamedTuple):
    """A stretch of a group's order, which becomes a stretch of a group in one half."""

    steps: int
    start_in_half: int
    start: int
    size: int

    def positions(self, members: dict[int, Indices]) -> Indices:
        places = members[self.steps] - self.start_in_half
        return places[(places >= 0) & (places < self.size)] + self.start


class _Group(NamedTuple):
    key: Key
    steps: int
    size: int
    #: How many examples have each number of their steps in the left half.
    by_left: dict[int, int]

    @classmethod
    def split(cls, key: Key, count: int, size: int, left: int, right: int) -> "_Group":
        numbers, chances = _hypergeometric(count, left, right)
        sizes = multinomial(fold_in(key, "counts"), n=size, pvals=chances).tolist()
        return cls(key, count, size, {n: m for n, m in zip(numbers, sizes, strict=True) if m})

    def deal(self, goes_left: bool, sizes: dict[int, int]) -> list[_Piece]:
        """Adds to the sizes of the half's groups."""
        pieces, start = [], 0
        for on_left, size in self.by_left.items():
            if count := on_left if goes_left else self.steps - on_left:
                pieces.append(_Piece(count, sizes.get(count, 0), start, size))
                sizes[count] = sizes.get(count, 0) + size
            start += size
        return pieces


@functools.lru_cache(4096)
def _hypergeometric(count: int, left: int, right: int) -> tuple[range, np.ndarray]:
    """The possible numbers of steps on the left, and their chances, each rounded once."""
    numbers = range(max(0, count - right), min(count, left) + 1)
    ways = [math.comb(left, numbers[0]) * math.comb(right, count - numbers[0])]
    for n in numbers[:-1]:
        ways.append(ways[-1] * (left - n) * (count - n) // ((n + 1) * (right - count + n + 1)))
    total = sum(ways)
    with IeeeMode():
        return numbers, np.array([each / total for each in ways])
