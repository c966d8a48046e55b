"""Balls-in-bins sampling (arXiv 2410.06266)."""

from collections.abc import Sized

import numpy as np

from opake._core.checks import Integer, positive_count
from opake._core.keys import Key
from opake._privacy.samplers.base import Indices, Sampler, check_batch_fits
from opake._privacy.samplers.bins import Orders, bin_range
from opake.random import fold_in


class BallsInBinsSampler(Sampler):
    """Each example picks one bin for good, uniformly and independently. Steps take bins in turn.

    Parameters
    ----------
    data_source : sized
        Only its length is read, once.
    num_bins : int
        The steps in an epoch. Step ``t`` yields bin ``t % num_bins``, which may be empty.
    n_steps : int, optional
        Stop before this step. By default, never.
    key : RngKey or SecretKey
        Whoever knows it can list every batch.
    start_step, rank, world_size : int, default 0, 0 and 1
        As for `opake.dpsgd.sampling.PoissonSampler`, whose methods this shares.

    Examples
    --------
    >>> from opake.random import key
    >>> bins = list(BallsInBinsSampler(range(10), 3, 3, key=key(0)))
    >>> sorted(bins[0] + bins[1] + bins[2]) == list(range(10))
    True
    """

    _SETTINGS = ("num_bins",)
    _MECHANISM = "balls_in_bins"
    _PERMUTES = _SEPARATES = True

    def __init__(
        self,
        data_source: Sized,
        num_bins: Integer,
        n_steps: Integer | None = None,
        *,
        key: Key,
        start_step: Integer = 0,
        rank: Integer = 0,
        world_size: Integer = 1,
    ) -> None:
        super().__init__(data_source, n_steps, key, start_step, rank, world_size)
        self._num_bins, self._orders = positive_count(num_bins, "num_bins"), Orders()
        check_batch_fits(self.expected_batch_size, "len(data_source) / num_bins")

    @property
    def sample_rate(self) -> float:
        """An example's chance of being in a given batch: ``1 / num_bins``."""
        return 1 / self._num_bins

    @property
    def _period(self) -> int:
        return self._num_bins

    def _members(self, key: Key, step: int) -> Indices:
        own = fold_in(key, "opake.dpftrl.balls_in_bins")
        positions = bin_range(own, self._size, self._num_bins, step % self._num_bins)
        return np.sort(self._orders.examples(own, self._size, positions))
