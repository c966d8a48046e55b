"""Items drawn by their weights, with replacement."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from opake._backends.cpu import weighted
from opake._checkpoints import stored_state
from opake._core.checks import MAX_ELEMENTS, Integer, integer_between
from opake._core.eager import eager
from opake._core.keys import Key
from opake._planning.operands import real_array
from opake.data._base import Indices, Sampler, as_slice
from opake.random import fold_in, uniform
from opake.random._weights import scaled


class WeightedSampler(Sampler):
    """Draws with replacement, like ``WeightedRandomSampler``, on any number of ranks.

    Parameters
    ----------
    weights : array with one axis
        One for each item: finite, not negative and not all zero. They need not sum to 1.
    num_samples : int
        The length of an epoch, over all ranks together.
    key : RngKey or SecretKey
        The same on every rank.
    rank, world_size, drop_last, pad, with_epoch : optional
        As for `EpochSampler`.

    Examples
    --------
    >>> from opake.random import key
    >>> sorted(set(WeightedSampler([0, 3, 0, 1], 100, key=key(0))))
    [1, 3]
    """

    @eager
    def __init__(
        self,
        weights: Any,
        num_samples: Integer,
        *,
        key: Key,
        rank: Integer = 0,
        world_size: Integer = 1,
        drop_last: bool = False,
        pad: bool = True,
        with_epoch: bool = False,
    ) -> None:
        size = integer_between(num_samples, "num_samples", 1, MAX_ELEMENTS)
        super().__init__(size, key, rank, world_size, drop_last, pad, with_epoch)
        self._keep(weighted.added_up(scaled(*real_array(weights, "weights"))))

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"sums": self._sums}

    def _keep(self, sums: Any) -> None:
        self._sums, self._table = sums, weighted.Replacing(sums, self._size // self._world_size)

    def _settings(self) -> dict[str, Any]:
        return {"mechanism": "weighted", "data_size": len(self._sums), "num_samples": self._size}

    def _rebuild(self, stored: Mapping[str, Any], **common: Any) -> None:
        stored = stored_state(stored, "sums", "num_samples")
        # Running sums pass the same checks as weights do.
        WeightedSampler.__init__(self, stored["sums"], stored["num_samples"], **common)
        self._keep(np.array(stored["sums"], np.float64))

    def _indices_at(self, key: Key, epoch: int, places: range) -> Indices:
        own, region = fold_in(key, "opake.data.weighted"), as_slice(places)
        samples = uniform(own, self._size, dtype="float64", offset=epoch, region=region)
        self._table.pick(samples)
        return samples.view(np.int64)
