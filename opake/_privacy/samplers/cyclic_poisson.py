"""Cyclic Poisson sampling (arXiv 2306.08153)."""

from collections.abc import Sized

import numpy as np

from opake._core.checks import Integer, integer_between, one_of
from opake._core.keys import Key
from opake._privacy.samplers.base import Indices, Sampler, check_batch_fits, positive_chance
from opake._privacy.samplers.bins import Orders, bin_range
from opake._privacy.samplers.skipping import Skipper
from opake.random import fold_in


class CyclicPoissonSampler(Sampler):
    """Splits the data into `bands` groups. Step ``t`` is a Poisson sample of group ``t % bands``.

    Parameters
    ----------
    data_source : sized
        Only its length is read, once.
    sample_rate : float
        An example's chance of joining when its group's turn comes, in (0, 1].
    bands : int
        At least as many as the strategy's ``C`` has. That of `bisr_strategy`, `lambda_cgd_strategy`
        or `blt_strategy` is not banded, so this sampler's accounting does not hold for them.
    n_steps : int, optional
        Stop before this step. By default, never.
    partition : {"independent", "equal"}, default "independent"
        Each example picks its group independently, as add-or-remove adjacency needs. Or else the
        groups have one size, and ``len(data_source) % bands`` examples are never used.
    key : RngKey or SecretKey
        Whoever knows it can list every batch.
    start_step, rank, world_size : int, default 0, 0 and 1
        As for `opake.dpsgd.sampling.PoissonSampler`, whose methods this shares.

    Examples
    --------
    >>> from opake.random import key
    >>> sampler = CyclicPoissonSampler(range(1000), 0.2, 4, key=key(0))
    >>> sampler.expected_batch_size, set(sampler.batch(0)) & set(sampler.batch(3))
    (50.0, set())
    """

    _SETTINGS = "sample_rate", "bands", "partition"
    _MECHANISM = "cyclic_poisson"
    _PERMUTES = _SEPARATES = True

    def __init__(
        self,
        data_source: Sized,
        sample_rate: float,
        bands: Integer,
        n_steps: Integer | None = None,
        *,
        partition: str = "independent",
        key: Key,
        start_step: Integer = 0,
        rank: Integer = 0,
        world_size: Integer = 1,
    ) -> None:
        super().__init__(data_source, n_steps, key, start_step, rank, world_size)
        self._sample_rate = positive_chance(sample_rate, "sample_rate")
        self._partition = one_of(partition, "partition", "independent", "equal")
        self._bands = integer_between(
            bands, "bands", 1, self._size if partition == "equal" else 2**63 - 1
        )
        check_batch_fits(self.expected_batch_size, "len(data_source) * sample_rate / bands")
        self._skipper, self._orders = Skipper(self._sample_rate), Orders()

    @property
    def sample_rate(self) -> float:
        """An example's chance of joining when its group's turn comes. The accountant takes this."""
        return self._sample_rate

    @property
    def expected_batch_size(self) -> float:
        """The mean size of a batch, over all ranks together."""
        unused = self._size % self._bands if self._partition == "equal" else 0
        return (self._size - unused) / self._bands * self._sample_rate

    def _members(self, key: Key, step: int) -> Indices:
        own, number = fold_in(key, "opake.dpftrl.cyclic_poisson"), step % self._bands
        if self._partition == "equal":
            length = self._size // self._bands
            group = range(number * length, (number + 1) * length)
        else:
            group = bin_range(own, self._size, self._bands, number)
        positions = group.start + self._skipper.members(fold_in(own, "step", step), len(group))
        return np.sort(self._orders.examples(own, self._size, positions))
