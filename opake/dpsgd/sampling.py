"""Poisson sampling of batches, at a cost that follows the batch and not the data set."""

import decimal
import math
import threading
import warnings
from collections.abc import Iterator, Mapping, Sized
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from opake._arrays import to_host
from opake._core.checks import MAX_ELEMENTS, Integer, integer, integer_between, wrong_type
from opake._core.eager import eager
from opake._core.keys import source_of
from opake._core.native import IeeeMode
from opake._core.states import (
    STATE_VERSION,
    released_key_fields,
    step_number,
    stored_key,
    stored_state,
)
from opake._planning.operands import real_number
from opake.exceptions import ConfigurationError, InputTypeError
from opake.random import RngKey, bits, exponential, fold_in

__all__ = ["PoissonSampler"]

# Gaps are drawn in rounds of at most this many, which stay in the cache. No batch depends on it.
_GAPS_PER_ROUND = 2**14

# A list of this many indices takes 10 TiB.
_LARGEST_EXPECTED_BATCH = 2**38


class _Position(NamedTuple):
    """Replaced whole, so that a signal handler or another thread can read it without a lock."""

    key: RngKey
    step: int
    #: Whether a loop, rather than the caller, brought the step to `n_steps`.
    used_up: bool = False


class PoissonSampler:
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
    key : RngKey
        Whoever knows it can list every batch.
    start_step : int, default 0
        The first step to yield. Earlier ones cost nothing.

    Examples
    --------
    >>> from opake.random import key
    >>> batches = list(PoissonSampler(range(1000), 0.01, 5, key=key(0)))
    >>> list(PoissonSampler(range(1000), 0.01, 5, key=key(0), start_step=3)) == batches[3:]
    True
    """

    def __init__(
        self,
        data_source: Sized,
        sample_rate: float,
        n_steps: Integer | None = None,
        truncated_batch_size: Integer | None = None,
        *,
        key: RngKey,
        start_step: Integer = 0,
    ) -> None:
        self._size = _length(data_source)
        self._rate = real_number(sample_rate, "sample_rate")
        if not 0 < self._rate <= 1:
            raise ConfigurationError(f"sample_rate must lie in (0, 1], not {self._rate}")
        if self._size * self._rate > _LARGEST_EXPECTED_BATCH:
            raise ConfigurationError(
                f"len(data_source) * sample_rate is {self._size * self._rate:.4g}, but the "
                "expected batch may be at most 2**38"
            )
        self._n_steps = None if n_steps is None else step_number(n_steps, "n_steps")
        self._limit = (
            None
            if truncated_batch_size is None
            else integer_between(truncated_batch_size, "truncated_batch_size", 1, 2**63 - 1)
        )
        source_of(key)
        self._position = _Position(key, self._checked_step(start_step, "start_step"))
        self._hazard = _hazard(self._rate)
        # Re-entrant, since a signal handler runs in a thread that may hold it.
        self._moving = threading.RLock()

    @property
    def step(self) -> int:
        """The step whose batch comes next."""
        return self._position.step

    def __iter__(self) -> Iterator[list[int]]:
        return _Loop(self)

    def __len__(self) -> int:
        if self._n_steps is None:
            raise InputTypeError("a PoissonSampler without n_steps never ends, so it has no length")
        return self._n_steps - self.step

    def __bool__(self) -> bool:
        # Otherwise `if sampler:` would ask for the length.
        return True

    def state_dict(self) -> dict[str, Any]:
        """The key, the next step and the settings, as plain numbers.

        A ``DataLoader`` with workers fetches batches ahead of the trainer, so this step is then
        ahead too. Resume from the trainer's own count, with `start_step`.

        The seed has 64 bits. A JSON library that rounds it to a double makes it another key.
        """
        key, step, _ = self._position
        return {
            "version": STATE_VERSION,
            **released_key_fields(key),
            "step": step,
        } | self._settings()

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Take the key and the step from a `state_dict`, at once.

        A state from another data set size, rate or truncation is refused. `n_steps` may differ.
        """
        settings = self._settings()
        stored = stored_state(state, "step", *settings)
        for name, own in settings.items():
            if not np.array_equal(to_host(stored[name], f"state[{name!r}]"), own):
                raise ConfigurationError(
                    f"state has {name} {stored[name]!r}, but this sampler has {own!r}"
                )
        step = self._checked_step(stored["step"], "state['step']")
        with self._moving:
            self._position = _Position(stored_key(stored), step)

    def __getstate__(self) -> dict[str, Any]:
        return self.state_dict() | {"n_steps": self._n_steps}

    def __setstate__(self, state: object) -> None:
        stored = stored_state(
            state, "n_steps", "data_size", "sample_rate", "truncated_batch_size", "step"
        )
        PoissonSampler.__init__(
            self,
            range(integer(stored["data_size"], "state['data_size']")),
            stored["sample_rate"],
            stored["n_steps"],
            stored["truncated_batch_size"],
            key=stored_key(stored),
            start_step=stored["step"],
        )

    def _settings(self) -> dict[str, Any]:
        return {
            "data_size": self._size,
            "sample_rate": self._rate,
            "truncated_batch_size": self._limit,
        }

    def _checked_step(self, value: object, name: str) -> int:
        step = step_number(value, name)
        if self._n_steps is not None and step > self._n_steps:
            raise ConfigurationError(
                f"{name} is {step}, past n_steps, which is {self._n_steps} and counts from step 0"
            )
        return step

    def _next_batch(self) -> list[int] | None:
        """The step moves only once its batch is made, so an interruption skips none."""
        with self._moving:
            while (position := self._position).step != self._n_steps:
                key, step, _ = position
                batch = self._batch(key, step)
                following = _Position(key, step + 1, step + 1 == self._n_steps)
                if self._position is position:  # or else a signal handler moved it
                    self._position = following
                    return batch
        return None

    @eager
    def _batch(self, key: RngKey, step: int) -> list[int]:
        step_key = fold_in(key, "opake.dpsgd.poisson", step)
        members = self._members(step_key)
        if self._limit is not None and len(members) > self._limit:
            lots = bits(step_key, len(members), dtype="uint64", offset=1)
            members = np.sort(members[np.argsort(lots, kind="stable")[: self._limit]])
        batch: list[int] = members.tolist()
        return batch

    def _members(self, step_key: RngKey) -> NDArray[np.int64]:
        """Walks from member to member. The numbers of examples between them are geometric."""
        rounds: list[NDArray[np.int64]] = []
        drawn, last = 0, -1
        while True:
            expected = (self._size - last) * self._rate
            count = min(int(expected + 3 * math.sqrt(expected)) + 2, _GAPS_PER_ROUND)
            region = slice(drawn, None) if drawn else None
            waits = exponential(step_key, drawn + count, dtype="float64", region=region)
            with IeeeMode(), np.errstate(all="ignore"):
                gaps = np.minimum(waits / self._hazard, float(MAX_ELEMENTS)).astype(np.int64)
            indices = last + np.cumsum(gaps + 1)
            # The sums can wrap around, but only after the first one that is past the end.
            past_end = indices >= self._size
            if past_end.any():
                return np.concatenate([*rounds, indices[: past_end.argmax()]])
            rounds.append(indices)
            drawn, last = drawn + count, int(indices[-1])


class _Loop(Iterator[list[int]]):
    """Unlike a generator, it can be shared by threads."""

    def __init__(self, sampler: PoissonSampler) -> None:
        self._sampler, self._started, self._ended = sampler, False, False

    def __next__(self) -> list[int]:
        started, self._started = self._started, True
        if not started and self._sampler._position.used_up:
            warnings.warn(
                f"this PoissonSampler has yielded all {self._sampler._n_steps} of its n_steps, so "
                "this loop is empty. n_steps counts the steps of the whole run, not those of an "
                "epoch.",
                stacklevel=2,
            )
        batch = None if self._ended else self._sampler._next_batch()
        if batch is None:
            self._ended = True
            raise StopIteration
        return batch


def _length(data_source: Sized) -> int:
    try:
        size = len(data_source)
    except TypeError:
        raise wrong_type("data_source", "sized, such as range(n)", data_source) from None
    except OverflowError:
        raise ConfigurationError("len(data_source) must be at most 2**56") from None
    return integer_between(size, "len(data_source)", 1, MAX_ELEMENTS)


def _hazard(rate: float) -> float:
    """``-ln(1 - rate)``, infinite for a rate of 1. libm's last bit differs between machines."""
    # Fields left out would come from decimal's global defaults. 1100 digits hold 1 - rate exactly.
    context = decimal.Context(1100, decimal.ROUND_HALF_EVEN, -9999, 9999, clamp=0, traps=[])
    miss = context.subtract(1, decimal.Decimal.from_float(rate))
    context.prec = 60
    with IeeeMode():
        return -float(context.ln(miss))
