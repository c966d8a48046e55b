"""A sampler's position, its saved state and its share of an epoch, whatever its order."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from opake._checkpoints import STATE_VERSION, check_settings, key_fields, stored_key, stored_state
from opake._core.checks import Integer, flag, integer_between
from opake._core.keys import Key, source_of
from opake.exceptions import ConfigurationError

Indices: TypeAlias = NDArray[np.int64]

# A loop starts with few, so that its first index comes at once.
_FIRST_AT_ONCE, _MOST_AT_ONCE = 256, 4096
#: What a pickle holds beside the state. The first pickles lack the last two.
_OPTIONS = "rank", "world_size", "drop_last", "pad", "with_epoch"
_SOUGHT_LATE = (
    "seek was called after this loop had begun to read the sampler; call it before the loader is "
    "made or prepared"
)


def as_slice(places: range) -> slice:
    return slice(places.start, places.stop, places.step)


class Sampler(ABC):
    """Each epoch has an order of `size` places, and the index at any of them costs the same."""

    _last_epoch = 2**63 - 1

    def __init__(
        self,
        size: int,
        key: Key,
        rank: Integer,
        world_size: Integer,
        drop_last: bool,
        pad: bool,
        with_epoch: bool,
    ) -> None:
        source_of(key)
        self._size, self._key = size, key
        self._world_size = integer_between(world_size, "world_size", 1, 2**56)
        self._rank = integer_between(rank, "rank", 0, self._world_size - 1)
        self._drop_last, self._pad = flag(drop_last, "drop_last"), flag(pad, "pad")
        self._with_epoch = flag(with_epoch, "with_epoch")
        # How much of the order all ranks together have used, and where the next loop starts.
        self._epoch = self._position = self._start = 0
        self._seeks = 0
        # Whether `set_epoch` has been called, and an iterator made, since a loop last started.
        self._is_announced = self._has_unused_iterator = False
        # Whether the latest loop ran to its end.
        self._is_exhausted = False
        self._next_iterators: list[Literal["resume", "continue", "restart"]] = []

    @abstractmethod
    def _indices_at(self, key: Key, epoch: int, places: range) -> Indices: ...

    @abstractmethod
    def _settings(self) -> dict[str, Any]:
        """What a saved state must agree with."""

    @abstractmethod
    def _rebuild(self, stored: Mapping[str, Any], **common: Any) -> None:
        """Run `__init__` with a pickle's own arguments, and those that all samplers have."""

    def _least_at_once(self) -> int:
        """How many indices cost no more than one does."""
        return 1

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
        number = integer_between(epoch, "epoch", 0, self._last_epoch)
        if number != self._epoch:
            self._epoch, self._position, self._start = number, 0, 0
        self._is_announced, self._has_unused_iterator, self._next_iterators = True, False, []

    def seek(self, epoch: Integer, samples_seen: Integer) -> None:
        """Make the next loop start within an epoch, by the trainer's own count.

        Call it before a loader is made or prepared, since some start to read at once.

        Parameters
        ----------
        epoch : int
            A later `set_epoch` with this number keeps the place.
        samples_seen : int
            How many of that epoch's samples all the ranks together have trained on. After the
            last batch, seek to the start of the next epoch.

        Examples
        --------
        >>> from opake.random import key
        >>> sampler = EpochSampler(range(100), key=key(0))
        >>> sampler.seek(3, 90)
        >>> len(list(sampler))
        10
        """
        padded = -(-self._size // self._world_size) * self._world_size
        position = min(integer_between(samples_seen, "samples_seen", 0, padded), self._size)
        self.set_epoch(epoch)
        self._position, self._start, self._is_exhausted = position, position, False
        self._seeks += 1

    def __len__(self) -> int:
        """How many indices the next loop yields: a whole epoch's, unless it resumes within one."""
        return self._share(self._size - self._start, self._rank)

    def __iter__(self) -> Iterator[Any]:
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
            Any rank's `state_dict`, from any number of ranks. The data must be the same.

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
        epoch = integer_between(stored["epoch"], "state['epoch']", 0, self._last_epoch)
        position = integer_between(stored["position"], "state['position']", 0, self._size)
        self._key = stored_key(stored)
        # StatefulDataLoader loads late: after the loop's `set_epoch`, and after making an iterator.
        is_late, is_over = (
            self._has_unused_iterator,
            self._share(self._size - position, rank=0) == 0,
        )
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
        options = {name: getattr(self, f"_{name}") for name in _OPTIONS}
        return self.state_dict() | options | {"exhausted": self._is_exhausted}

    def __setstate__(self, state: object) -> None:
        stored = stored_state(state, *_OPTIONS[:3])
        options = {name: stored[name] for name in _OPTIONS if name in stored}
        self._rebuild(stored, key=stored_key(stored), **options)
        self.load_state_dict(stored)
        if stored.get("exhausted"):  # No loop is under way, so the next is a whole one.
            self._start, self._is_exhausted = 0, True

    def _share(self, items: int, rank: int) -> int:
        if self._drop_last:
            return items // self._world_size
        return len(range(0 if self._pad else rank, items, self._world_size))

    def _indices(self) -> Iterator[Any]:
        """It starts at the first `next`, since loaders make iterators that they never use."""
        key, epoch, ranks, seeks = self._key, self._epoch, self._world_size, self._seeks
        position, self._start = self._start, 0
        self._is_announced = self._has_unused_iterator = False
        left, most = self._share(self._size - position, self._rank), _FIRST_AT_ONCE
        while left:
            first = (position + self._rank) % self._size  # Padding wraps round.
            places = range(first, self._size, ranks)[: min(left, max(most, self._least_at_once()))]
            for index in self._indices_at(key, epoch, places).tolist():
                if self._seeks != seeks:
                    raise ConfigurationError(_SOUGHT_LATE)
                position += ranks
                if self._epoch == epoch:
                    self._position = position
                yield (epoch, index) if self._with_epoch else index
            left, most = left - len(places), _MOST_AT_ONCE
        self._is_exhausted = self._epoch == epoch
