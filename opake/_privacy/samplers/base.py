"""A sampler's position, its saved state and its share of a batch, whatever its law."""

import threading
import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sized
from typing import Any, ClassVar, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from opake._checkpoints import (
    STATE_VERSION,
    check_settings,
    key_fields,
    step_number,
    stored_key,
    stored_state,
)
from opake._core.checks import Integer, data_size, integer, integer_between, positive_count
from opake._core.eager import eager
from opake._core.keys import Key, SecretKey, source_of
from opake._planning.operands import real_number
from opake._privacy import callers, ranks
from opake._privacy.pace import Pace
from opake.exceptions import ConfigurationError, InputTypeError
from opake.random._sorted_orders import check_sortable

Indices: TypeAlias = NDArray[np.int64]

# A list of this many indices takes 10 TiB.
_LARGEST_EXPECTED_BATCH = 2**38


class _Position(NamedTuple):
    """Replaced whole, so that a signal handler or another thread can read it without a lock."""

    key: Key
    step: int
    #: Whether a loop, rather than the caller, brought the step to `n_steps`.
    used_up: bool = False


class Sampler(ABC):
    """Yields the batches of one law, each a pure function of the key and the step."""

    #: The arguments that fix the law. A saved state holds them, and each is kept as ``_<name>``.
    _SETTINGS: ClassVar[tuple[str, ...]]
    #: Names the law in a saved state.
    _MECHANISM: ClassVar[str | None]
    #: The argument that ends the run.
    _END: ClassVar[str] = "n_steps"
    #: Whether the law reads a permutation of the data, which limits its size under a secret key.
    _PERMUTES: ClassVar[bool] = False
    #: Whether it keeps an example's steps apart, which correlated noise then relies on.
    _SEPARATES: ClassVar[bool] = False

    def __init__(
        self,
        data_source: Sized,
        n_steps: Integer | None,
        key: Key,
        start_step: Integer,
        rank: Integer,
        world_size: Integer,
    ) -> None:
        self._size = data_size(data_source)
        self._n_steps = None if n_steps is None else step_number(n_steps, "n_steps")
        self._world_size = positive_count(world_size, "world_size")
        self._rank = integer_between(rank, "rank", 0, self._world_size - 1)
        self._position = _Position(
            self._checked_key(key), self._checked_step(start_step, "start_step")
        )
        # Re-entrant, since a signal handler runs in a thread that may hold it.
        self._moving = threading.RLock()
        self._pace: Pace | None = None
        self._key_of_all_ranks: Key | None = None

    @abstractmethod
    def _members(self, key: Key, step: int) -> Indices:
        """The whole batch, in ascending order."""

    @property
    @abstractmethod
    def sample_rate(self) -> float:
        """An example's chance of being in a batch."""

    @property
    def expected_batch_size(self) -> float:
        """The mean size of a batch, over all ranks together and before any truncation."""
        return self._size * self.sample_rate

    @property
    def _period(self) -> int | None:
        """After how many steps the batches repeat, if they do."""
        return None

    @property
    def step(self) -> int:
        """The step whose batch comes next."""
        return self._position.step

    @property
    def rank(self) -> int:
        """Which part of each batch this sampler yields."""
        return self._rank

    @property
    def world_size(self) -> int:
        """How many parts each batch has."""
        return self._world_size

    def batch(self, step: Integer) -> list[int]:
        """What a loop yields at this step. The sampler does not move.

        Parameters
        ----------
        step : int
            Any step before the end of the run, in any order.

        Examples
        --------
        >>> from opake.dpsgd.sampling import PoissonSampler
        >>> from opake.random import key
        >>> sampler = PoissonSampler(range(1000), 0.01, 5, key=key(0))
        >>> sampler.batch(3) == list(sampler)[3]
        True
        """
        number = step_number(step, "step")
        if self._n_steps is not None and number >= self._n_steps:
            raise ConfigurationError(
                f"step is {number}, but the run has {self._n_steps} steps, counted from 0"
            )
        return self._part(self._position.key, number)

    def restarted(self, step: Integer) -> "Sampler":
        """Refused, since only a `PoissonSampler` can change its key in the middle of a run.

        Parameters
        ----------
        step : int
            How many steps have been trained.

        Examples
        --------
        >>> from opake.dpftrl.sampling import BallsInBinsSampler
        >>> from opake.random import key
        >>> BallsInBinsSampler(range(100), 10, key=key(0)).restarted(3)
        Traceback (most recent call last):
        opake.exceptions.ConfigurationError: ...
        """
        raise ConfigurationError(
            f"a {type(self).__name__} cannot be restarted: its steps depend on each other, so a "
            "fresh key would void its guarantee. Keep the key, and resume with start_step."
        )

    def __iter__(self) -> Iterator[list[int]]:
        callers.refuse_accelerate_s_shards("give the sampler its rank and world_size")
        return _Loop(self)

    def __len__(self) -> int:
        callers.refuse_opacus()
        if self._n_steps is None:
            raise InputTypeError(
                f"a {type(self).__name__} without n_steps never ends, so it has no length"
            )
        return self._n_steps - self.step

    def __bool__(self) -> bool:
        # Otherwise `if sampler:` would ask for the length.
        return True

    def state_dict(self) -> dict[str, Any]:
        """The key, the next step and the settings, as plain values. Every rank has the same.

        A ``DataLoader`` with workers fetches batches ahead of the trainer, so this step is then
        ahead too. Resume from the trainer's own count, with `start_step`.

        Examples
        --------
        >>> from opake.dpsgd.sampling import PoissonSampler
        >>> from opake.random import key
        >>> PoissonSampler(range(1000), 0.01, key=key(0), start_step=7).state_dict()["step"]
        7
        """
        key, step, _ = self._position
        return {"version": STATE_VERSION, **key_fields(key), "step": step} | self._law()

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Take the key and the step from a `state_dict`, at once.

        Parameters
        ----------
        state : dict
            It is refused if it comes from another kind of sampler, another data set size or
            other settings, or would replace a secret key with an RngKey. `n_steps`, `rank` and
            `world_size` may differ.

        Examples
        --------
        >>> from opake.dpsgd.sampling import PoissonSampler
        >>> from opake.random import key
        >>> saved = PoissonSampler(range(1000), 0.01, key=key(0), start_step=7).state_dict()
        >>> sampler = PoissonSampler(range(1000), 0.01, key=key(1))
        >>> sampler.load_state_dict(saved)
        >>> sampler.step
        7
        """
        check_settings(state, self._law(), "sampler")
        step = self._checked_step(stored_state(state, "step")["step"], "state['step']")
        key = self._checked_key(stored_key(state))
        if isinstance(self._position.key, SecretKey) and not isinstance(key, SecretKey):
            raise ConfigurationError(
                "state has an RngKey, whose batches can be predicted, but this sampler has a "
                "secret key. To go on under the secret key, make a sampler with start_step"
            )
        with self._moving:
            self._position, self._pace = _Position(key, step), None

    def __getstate__(self) -> dict[str, Any]:
        part = {"rank": self._rank, "world_size": self._world_size} if self._world_size > 1 else {}
        return self.state_dict() | {self._END: self._n_steps} | part

    def __setstate__(self, state: object) -> None:
        # A user's subclass may have a constructor with other arguments.
        own: Any = next(cls for cls in type(self).__mro__ if "_SETTINGS" in vars(cls))
        stored = stored_state(state, "data_size", "step", *self._SETTINGS, self._END)
        names = *self._SETTINGS, self._END, "rank", "world_size"
        own.__init__(
            self,
            range(integer(stored["data_size"], "state['data_size']")),
            key=stored_key(stored),
            start_step=stored["step"],
            **{name: stored[name] for name in names if name in stored},
        )

    def _law(self) -> dict[str, Any]:
        named = {"mechanism": self._MECHANISM} if self._MECHANISM else {}
        settings = {name: getattr(self, f"_{name}") for name in self._SETTINGS}
        return {**named, "data_size": self._size, **settings}

    def _checked_key(self, key: Key) -> Key:
        source_of(key)
        if self._PERMUTES:
            check_sortable(key, self._size, "len(data_source)")
        return key

    def _checked_step(self, value: object, name: str) -> int:
        step = step_number(value, name)
        if self._n_steps is not None and step > self._n_steps:
            raise ConfigurationError(
                f"{name} is {step}, past {self._END}, which is {self._n_steps} and counts from "
                "step 0"
            )
        return step

    def _next_batch(self) -> list[int] | None:
        """The step moves only once its batch is made, so an interruption skips none."""
        with self._moving:
            while (position := self._position).step != self._n_steps:
                key, step, _ = position
                batch = self._part(key, step)
                following = _Position(key, step + 1, step + 1 == self._n_steps)
                if self._position is position:  # or else a signal handler moved it
                    self._position = following
                    if isinstance(key, SecretKey):
                        self._pace = self._pace or Pace(
                            hash(key), self._law(), step, self._SEPARATES, self._period
                        )
                        self._pace.moved(step + 1)
                    return batch
        return None

    @eager
    def _part(self, key: Key, step: int) -> list[int]:
        if (
            self._world_size > 1
            and isinstance(key, SecretKey)
            and key is not self._key_of_all_ranks
        ):
            ranks.check_same_key(key, repr((self._law(), self._world_size)))
            self._key_of_all_ranks = key
        part: list[int] = self._members(key, step)[self._rank :: self._world_size].tolist()
        return part


class _Loop(Iterator[list[int]]):
    """Unlike a generator, it can be shared by threads."""

    def __init__(self, sampler: Sampler) -> None:
        self._sampler, self._started, self._ended = sampler, False, False

    def __next__(self) -> list[int]:
        sampler, started, self._started = self._sampler, self._started, True
        if not started and sampler._position.used_up:
            warnings.warn(
                f"this {type(sampler).__name__} has yielded all {sampler._n_steps} of its steps, "
                f"so this loop is empty. {sampler._END} counts the steps of the whole run, not "
                "those of an epoch.",
                stacklevel=2,
            )
        batch = None if self._ended else sampler._next_batch()
        if batch is None:
            self._ended = True
            raise StopIteration
        return batch


def positive_chance(value: object, name: str) -> float:
    chance = real_number(value, name)
    if not 0 < chance <= 1:
        raise ConfigurationError(f"{name} must lie in (0, 1], not {chance}")
    return chance


def check_batch_fits(expected: float, formula: str) -> None:
    if expected > _LARGEST_EXPECTED_BATCH:
        raise ConfigurationError(
            f"{formula} is {expected:.4g}, but the expected batch may be at most 2**38"
        )
