"""b-min-sep sampling (arXiv 2602.09338)."""

import math
from collections.abc import Sized
from typing import NamedTuple

import numpy as np

from opake._core.checks import Integer, integer_between
from opake._core.keys import Key
from opake._core.native import IeeeMode
from opake._privacy.samplers.base import Indices, Sampler, check_batch_fits, positive_chance
from opake._privacy.samplers.skipping import Skipper
from opake.random import fold_in, uniform


class _Run(NamedTuple):
    """The members of some consecutive batches, in ascending order, and the step of each."""

    members: Indices
    steps: Indices
    first: int
    end: int


class _History(NamedTuple):
    """All that decides who may join at `step`. It is only a cache."""

    key: Key
    step: int
    runs: tuple[_Run, ...] = ()


class BMinSepSampler(Sampler):
    """An example that was in none of the last ``bands - 1`` batches joins with `sampling_prob`.

    It starts in the stationary state, so every batch has the same expected size. Memory follows
    the last `bands` batches. A jump to a step replays some of the steps before it: a number that
    grows like ``bands * exp(sampling_prob * bands)``, and at most all of them.

    Parameters
    ----------
    data_source : sized
        Only its length is read, once.
    bands : int
        The least distance between an example's steps, at most 2**32.
    sampling_prob : float
        In (0, 1].
    n_steps : int, optional
        Stop before this step. By default, never.
    key : RngKey or SecretKey
        Whoever knows it can list every batch.
    start_step, rank, world_size : int, default 0, 0 and 1
        As for `opake.dpsgd.sampling.PoissonSampler`, whose methods this shares.

    Examples
    --------
    >>> from opake.random import key
    >>> sampler = BMinSepSampler(range(1000), 4, 0.5, key=key(0))
    >>> sampler.expected_batch_size, set(sampler.batch(7)) & set(sampler.batch(10))
    (200.0, set())
    """

    _SETTINGS = "bands", "sampling_prob"
    _MECHANISM = "b_min_sep"
    _SEPARATES = True

    def __init__(
        self,
        data_source: Sized,
        bands: Integer,
        sampling_prob: float,
        n_steps: Integer | None = None,
        *,
        key: Key,
        start_step: Integer = 0,
        rank: Integer = 0,
        world_size: Integer = 1,
    ) -> None:
        super().__init__(data_source, n_steps, key, start_step, rank, world_size)
        self._bands = integer_between(bands, "bands", 1, 2**32)
        self._sampling_prob = positive_chance(sampling_prob, "sampling_prob")
        check_batch_fits(self._size * self._sampling_prob, "len(data_source) * sampling_prob")
        self._skipper = Skipper(self._sampling_prob)
        self._history: _History | None = None

    @property
    def sample_rate(self) -> float:
        """An example's chance of being in a given batch, its waits allowed for."""
        with IeeeMode():
            return self._sampling_prob / (1 + (self._bands - 1) * self._sampling_prob)

    def _members(self, key: Key, step: int) -> Indices:
        own, history = fold_in(key, "opake.dpftrl.b_min_sep"), self._history
        if history is None or history.key != own or history.step > step:
            history = _History(own, 0)
        if (start := self._fresh_start(own, step, history.step)) is not None:
            history = _History(own, start)
        while history.step <= step:
            batch, history = self._advanced(history)
        self._history = history
        return batch

    def _candidates(self, key: Key, step: int) -> Indices:
        return self._skipper.members(fold_in(key, "step", step), self._size)

    def _advanced(self, history: _History) -> tuple[Indices, _History]:
        key, step, runs = history
        batch, oldest = self._candidates(key, step), step - self._bands + 1
        if oldest < 0:
            lots = uniform(fold_in(key, "wait"), dtype="float64", offset=batch)
            with IeeeMode(), np.errstate(all="ignore"):
                lots /= self.sample_rate  # a wait of w has the lots from w - 1 to w
            batch = batch[(lots < step) | (lots >= self._bands - 1)]
        kept = [run for run in runs if run.end > oldest]
        for run in kept:
            found, places = _search(run.members, batch)
            found[found] = run.steps[places] >= oldest
            batch = batch[~found]
        kept.append(_Run(batch, np.full(len(batch), step), step, step + 1))
        # Merging runs of equal length keeps them few. In one shorter than `bands`, none repeats.
        while (
            len(kept) > 1
            and 2 * (step + 1 - kept[-1].first) == step + 1 - kept[-2].first < self._bands
        ):
            kept[-2:] = [_merged(*kept[-2:])]
        return batch, _History(key, step + 1, tuple(kept))

    def _fresh_start(self, key: Key, step: int, known: int) -> int | None:
        """A step from which a replay with no history is right by `step`, if that beats `known`.

        An example is free after ``bands - 1`` steps without candidacy, whatever came before.
        """
        bands, recent = self._bands, range(step - self._bands + 1, step)
        if bands == 1:
            return step
        if 2 * self._likely_walk() > step - known:
            return None
        examples = np.unique(np.concatenate([self._candidates(key, each) for each in recent]))
        earliest, start = np.full(len(examples), step), step
        for back in range(step - 1, (step + known) // 2, -1):
            if start - back >= bands:
                return start
            _, places = _search(examples, self._candidates(key, back))
            places = places[earliest[places] - back < bands]
            earliest[places] = back
            start = back if len(places) else start
        return None

    def _likely_walk(self) -> float:
        """How far back the last of the recent candidates finds its gap. No batch depends on it."""
        chance, waits = self._sampling_prob, self._bands - 1
        if chance == 1:
            return math.inf
        extra = math.expm1(min(-waits * math.log1p(-chance), 600)) / chance
        return 2 * self._bands + extra * math.log1p(self._size * min(chance * waits, 1)) / 2


def _search(among: Indices, wanted: Indices) -> tuple[np.ndarray, Indices]:
    """Which of `wanted` are there, and the places of those."""
    places = np.searchsorted(among, wanted)
    found = among.take(places, mode="clip") == wanted if len(among) else np.zeros(len(wanted), bool)
    return found, places[found]


def _merged(older: _Run, newer: _Run) -> _Run:
    members = np.concatenate([older.members, newer.members])
    order = np.argsort(members, kind="stable")
    steps = np.concatenate([older.steps, newer.steps])
    return _Run(members[order], steps[order], older.first, newer.end)
