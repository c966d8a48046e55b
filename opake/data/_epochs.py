"""Every item once in each epoch."""

from collections.abc import Mapping, Sized
from typing import Any

import numpy as np

from opake._checkpoints import stored_state
from opake._core.checks import Integer, data_size, flag, integer
from opake._core.keys import Key, SecretKey
from opake._planning.plan import NO_KEY
from opake.data._base import Indices, Sampler, as_slice
from opake.exceptions import ConfigurationError
from opake.random import fold_in, permutation
from opake.random._sorted_orders import check_sortable


class EpochSampler(Sampler):
    """Yields each rank its share of a new shuffle in every epoch, like ``DistributedSampler``.

    Parameters
    ----------
    data_source : sized
        Only its length is read, once. ``range(n)`` will do.
    key : RngKey or SecretKey
        The same on every rank. A secret key's shuffle takes memory in proportion to the data.
    rank, world_size : int, default 0 and 1
        Which share of each epoch this process gets, and how many there are.
    drop_last : bool, default False
        Leave out the last few items, where the ranks cannot share them equally.
    pad : bool, default True
        Otherwise repeat the epoch's first few, so that all ranks get the same number. With neither,
        each item comes exactly once, as evaluation needs.
    shuffle : bool, default True
        If False, the items come in order, and no key is needed.
    with_epoch : bool, default False
        Yield ``(epoch, index)``, for a data set that keys its augmentation by both.

    Examples
    --------
    >>> from opake.random import key
    >>> sampler = EpochSampler(range(10), key=key(0), rank=1, world_size=2)
    >>> sampler.set_epoch(3)
    >>> len(set(sampler))
    5
    >>> list(EpochSampler(range(5), shuffle=False, pad=False, rank=1, world_size=2))
    [1, 3]
    """

    def __init__(
        self,
        data_source: Sized,
        *,
        key: Key | None = None,
        rank: Integer = 0,
        world_size: Integer = 1,
        drop_last: bool = False,
        pad: bool = True,
        shuffle: bool = True,
        with_epoch: bool = False,
    ) -> None:
        self._shuffle = flag(shuffle, "shuffle")
        own: Any = NO_KEY if key is None and not shuffle else key
        super().__init__(data_size(data_source), own, rank, world_size, drop_last, pad, with_epoch)
        if shuffle:
            check_sortable(own, self._size, "len(data_source)")

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        # Only a sampler that does not shuffle writes this entry.
        if stored_state(state).get("shuffle", True) != self._shuffle:
            raise ConfigurationError(f"state is not from a sampler with shuffle={self._shuffle}")
        super().load_state_dict(state)

    load_state_dict.__doc__ = Sampler.load_state_dict.__doc__

    def _settings(self) -> dict[str, Any]:
        order = {} if self._shuffle else {"shuffle": False}
        return {"mechanism": "epoch", "data_size": self._size} | order

    def _rebuild(self, stored: Mapping[str, Any], **common: Any) -> None:
        data = range(integer(stored_state(stored, "data_size")["data_size"], "state['data_size']"))
        EpochSampler.__init__(self, data, shuffle=stored.get("shuffle", True), **common)

    def _least_at_once(self) -> int:
        return self._size if self._shuffle and isinstance(self._key, SecretKey) else 1

    def _indices_at(self, key: Key, epoch: int, places: range) -> Indices:
        if not self._shuffle:
            return np.arange(places.start, places.stop, places.step)
        own = fold_in(key, "opake.data.epoch")
        order: Indices = permutation(own, self._size, offset=epoch, region=as_slice(places))
        return order
