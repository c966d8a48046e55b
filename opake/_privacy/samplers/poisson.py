"""Poisson sampling of batches, at a cost that follows the batch and not the data set."""

from collections.abc import Sized

import numpy as np

from opake._core.checks import Integer, positive_count
from opake._core.keys import Key
from opake._privacy.samplers.base import (
    Indices,
    Sampler,
    check_batch_fits,
    positive_chance,
)
from opake._privacy.samplers.skipping import Skipper
from opake.random import bits, fold_in


class PoissonSampler(Sampler):
    """Yields batches that each example joins independently, with probability `sample_rate`.

    A batch is an ascending list of indices, and a pure function of the key and the step. It may
    be empty, and must not be skipped if so: privacy accounting counts on that step's noise. The
    sampler works as a ``DataLoader``'s ``batch_sampler``, and does not import torch.

    Like an open file, the sampler has one position. A second loop goes on where the first
    stopped, so no batch is used twice, and ``len(sampler)`` is the number of batches left.
    Threads may share it, and each batch then goes to one of them.

    Parameters
    ----------
    data_source : sized
        Only its length is read, once. ``range(n)`` will do.
    sample_rate : float
        In (0, 1]. The expected batch, before any truncation, may be at most 2**38.
    n_steps : int, optional
        Stop before this step, counting from step 0 whatever `start_step` is. By default, never.
    truncated_batch_size : int, optional
        A larger batch is cut to a uniformly random subset of this size. Your privacy accountant
        must allow for that.
    key : RngKey or SecretKey
        Whoever knows it can list every batch.
    start_step : int, default 0
        The first step to yield. Earlier ones cost nothing.
    rank, world_size : int, default 0 and 1
        Yield only ``batch[rank::world_size]``. Give every rank the same key: their parts then
        make up the batch of a single process, and a state resumes on any number of ranks.

    Examples
    --------
    >>> from opake.random import key
    >>> batches = list(PoissonSampler(range(1000), 0.01, 5, key=key(0)))
    >>> list(PoissonSampler(range(1000), 0.01, 5, key=key(0), start_step=3)) == batches[3:]
    True
    """

    _SETTINGS = "sample_rate", "truncated_batch_size"
    _MECHANISM = None  # the released format has no such entry

    def __init__(
        self,
        data_source: Sized,
        sample_rate: float,
        n_steps: Integer | None = None,
        truncated_batch_size: Integer | None = None,
        *,
        key: Key,
        start_step: Integer = 0,
        rank: Integer = 0,
        world_size: Integer = 1,
    ) -> None:
        super().__init__(data_source, n_steps, key, start_step, rank, world_size)
        self._sample_rate = positive_chance(sample_rate, "sample_rate")
        check_batch_fits(self._size * self._sample_rate, "len(data_source) * sample_rate")
        self._truncated_batch_size = (
            None
            if truncated_batch_size is None
            else positive_count(truncated_batch_size, "truncated_batch_size")
        )
        self._skipper = Skipper(self._sample_rate)

    @property
    def sample_rate(self) -> float:
        """An example's chance of joining a batch, before any truncation."""
        return self._sample_rate

    def restarted(self, step: Integer) -> "PoissonSampler":
        """A sampler on a fresh key, for a trainer that resumes without this one's state.

        Such a trainer would otherwise see the first batches again. Where you can, resume with
        `start_step` instead, which gives the batches of an unbroken run.

        Parameters
        ----------
        step : int
            How many steps have been trained. It picks the new key, and the new sampler starts
            there, so `n_steps` still counts the whole run.

        Examples
        --------
        >>> from opake.random import key
        >>> sampler = PoissonSampler(range(1000), 0.01, 5, key=key(0))
        >>> fresh = sampler.restarted(3)
        >>> len(fresh), fresh.batch(3) in list(sampler)
        (2, False)
        """
        start = self._checked_step(step, "step")
        return PoissonSampler(
            range(self._size),
            self._sample_rate,
            self._n_steps,
            self._truncated_batch_size,
            key=fold_in(self._position.key, "opake.transformers.ignore_data_skip", start),
            start_step=start,
            rank=self._rank,
            world_size=self._world_size,
        )

    def _members(self, key: Key, step: int) -> Indices:
        step_key = fold_in(key, "opake.dpsgd.poisson", step)
        members, limit = self._skipper.members(step_key, self._size), self._truncated_batch_size
        if limit is not None and len(members) > limit:
            lots = bits(step_key, len(members), dtype="uint64", offset=1)
            members = np.sort(members[np.argsort(lots, kind="stable")[:limit]])
        return members
