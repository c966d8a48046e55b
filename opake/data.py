"""A shuffling sampler for data loaders, which imports no torch."""

from collections.abc import Iterator, Mapping, Sized
from typing import Any, Literal

import numpy as np

from opake._checkpoints import (
    STATE_VERSION,
    check_settings,
    key_fields,
    step_number,
    stored_key,
    stored_state,
)
from opake._core.checks import Integer, data_size, flag, integer, integer_between
from opake._core.keys import Key, SecretKey, source_of
from opake.random import fold_in, permutation
from opake.random._sorted_orders import check_sortable

__all__ = ["EpochSampler"]

_INDICES_AT_ONCE = 4096


class EpochSampler:
    """Yields each rank its share of a new shuffle in every epoch, like ``DistributedSampler``.

    The ranks take the epoch's order in turns, and all get the same number of indices. Nothing is
    stored or replayed, so memory and the time to resume do not grow with the data.

    Parameters
    ----------
    data_source : sized
        Only its length is read, once. ``range(n)`` will do.
    key : RngKey or SecretKey
        The same on every rank. A secret key's shuffle takes memory in proportion to the data.
    rank, world_size : int, default 0 and 1
        Which share of each epoch this process gets, and how many there are.
    drop_last : bool, default False
        Leave out the last few items, where the ranks cannot share them equally. Otherwise the
        epoch's first few are repeated as padding.

    Examples
    --------
    >>> from opake.random import key
    >>> sampler = EpochSampler(range(10), key=key(0), rank=1, world_size=2)
    >>> sampler.set_epoch(3)
    >>> len(set(sampler))
    5
    """

    def __init__(
        self,
        data_source: Sized,
        *,
        key: Key,
        rank: Integer = 0,
        world_size: Integer = 1,
        drop_last: bool = False,
    ) -> None:
        source_of(key)
        self._size, self._key = data_size(data_source), key
        check_sortable(key, self._size, "len(data_source)")
        self._world_size = integer_between(world_size, "world_size", 1, 2**56)
        self._rank = integer_between(rank, "rank", 0, self._world_size - 1)
        self._drop_last = flag(drop_last, "drop_last")
        # How much of the order all ranks together have used, and where the next loop starts.
        self._epoch = self._position = self._start = 0
        # Whether `set_epoch` has been called, and an iterator made, since a loop last started.
        self._is_announced = self._has_unused_iterator = False
        # Whether the latest loop ran to its end.
        self._is_exhausted = False
        self._next_iterators: list[Literal["resume", "continue", "restart"]] = []

    @property
    def epoch(self) -> int:
        """The epoch whose order a loop yields."""
        return self._epoch

    def set_epoch(self, epoch: Integer) -> None:
        """Choose the order of the next loop.

        Parameters
        ----------
        epoch : int
            If it is the epoch of a state that was just loaded, the loop still resumes from there.

        Examples
        --------
        >>> from opake.random import key
        >>> sampler = EpochSampler(range(100), key=key(0))
        >>> first = list(sampler)
        >>> sampler.set_epoch(1)
        >>> list(sampler) == first
        False
        """
        number = step_number(epoch, "epoch")
        if number != self._epoch:
            self._epoch, self._position, self._start = number, 0, 0
        self._is_announced, self._has_unused_iterator, self._next_iterators = True, False, []

    def __len__(self) -> int:
        """How many indices the next loop yields: a whole epoch's, unless it resumes within one."""
        return self._share(self._size - self._start)

    def __iter__(self) -> Iterator[int]:
        if self._next_iterators:
            starts = {"resume": self._start, "continue": self._position, "restart": 0}
            self._start = min(starts[self._next_iterators.pop(0)], self._size)
        self._position, self._has_unused_iterator, self._is_exhausted = self._start, True, False
        return self._indices()

    def state_dict(self) -> dict[str, Any]:
        """The key, the epoch and how far it has got, as plain values. Ranks in step have the same.

        An ordinary ``DataLoader`` with workers reads ahead of the trainer. torchdata's
        ``StatefulDataLoader`` saves this state as it was for the last batch that it delivered.

        Examples
        --------
        >>> from opake.random import key
        >>> sampler = EpochSampler(range(100), key=key(0))
        >>> sampler.set_epoch(3)
        >>> sampler.state_dict()["epoch"]
        3
        """
        place = {"epoch": self._epoch, "position": min(self._position, self._size)}
        return {"version": STATE_VERSION, **self._settings(), **key_fields(self._key), **place}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Make the next loop yield what is left of a saved epoch.

        Parameters
        ----------
        state : dict
            Any rank's `state_dict`, from any number of ranks. The data's length must be the same.

        Examples
        --------
        >>> from opake.random import key
        >>> sampler = EpochSampler(range(100), key=key(0))
        >>> first = next(iter(sampler))
        >>> resumed = EpochSampler(range(100), key=key(0))
        >>> resumed.load_state_dict(sampler.state_dict())
        >>> len(list(resumed))
        99
        """
        check_settings(state, self._settings(), "sampler")
        stored = stored_state(state, "epoch", "position")
        epoch = step_number(stored["epoch"], "state['epoch']")
        position = integer_between(stored["position"], "state['position']", 0, self._size)
        self._key = stored_key(stored)
        # StatefulDataLoader loads late: after the loop's `set_epoch`, and after making an iterator.
        is_late, is_over = self._has_unused_iterator, self._share(self._size - position) == 0
        if self._is_announced and self._epoch > epoch and (is_late or is_over):
            return
        if is_late:
            # It then makes one iterator, and a second if it had finished the epoch. That one must
            # not repeat an epoch that the loop has asked for by its number.
            is_own_number = self._is_announced and self._epoch == epoch
            self._next_iterators = ["resume", "continue" if is_own_number else "restart"]
        self._epoch, self._position, self._start, self._is_exhausted = (
            epoch,
            position,
            position,
            False,
        )

    def __getstate__(self) -> dict[str, Any]:
        ranks = {"rank": self._rank, "world_size": self._world_size, "drop_last": self._drop_last}
        return self.state_dict() | ranks | {"exhausted": self._is_exhausted}

    def __setstate__(self, state: object) -> None:
        stored = stored_state(state, "data_size", "rank", "world_size", "drop_last")
        ranks = {name: stored[name] for name in ("rank", "world_size", "drop_last")}
        data = range(integer(stored["data_size"], "state['data_size']"))
        EpochSampler.__init__(self, data, key=stored_key(stored), **ranks)
        self.load_state_dict(stored)
        if stored.get("exhausted"):  # No loop is under way, so the next is a whole one.
            self._start, self._is_exhausted = 0, True

    def _settings(self) -> dict[str, Any]:
        return {"mechanism": "epoch", "data_size": self._size}

    def _share(self, items: int) -> int:
        return items // self._world_size if self._drop_last else -(-items // self._world_size)

    def _indices(self) -> Iterator[int]:
        """It starts at the first `next`, since loaders make iterators that they never use."""
        key, epoch, ranks = fold_in(self._key, "opake.data.epoch"), self._epoch, self._world_size
        position, self._start = self._start, 0
        self._is_announced = self._has_unused_iterator = False
        left = self._share(self._size - position)
        most = left if isinstance(key, SecretKey) else _INDICES_AT_ONCE
        while count := min(left, most):
            places = (position + self._rank + ranks * np.arange(count)) % self._size
            for index in permutation(key, self._size, offset=epoch, region=places).tolist():
                position += ranks
                if self._epoch == epoch:
                    self._position = position
                yield index
            left -= count
        self._is_exhausted = self._epoch == epoch
