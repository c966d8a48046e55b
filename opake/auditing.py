"""Canaries for auditing private training in one run (arXiv 2305.08846)."""

from collections.abc import Sized
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from opake._checkpoints import STATE_VERSION, stored_state
from opake._core.checks import Integer, data_size, integer_between
from opake._core.eager import eager
from opake._core.keys import Key, source_of
from opake._planning.operands import whole_numbers
from opake.exceptions import ConfigurationError
from opake.random import bernoulli, choice, fold_in

__all__ = ["CoinFlip", "coin_flip"]


@dataclass(frozen=True, eq=False)
class CoinFlip:
    """Which canaries are trained on. It is picklable, and does not hold the key.

    Attributes
    ----------
    data_size : int
        The data set's length.
    canary_indices : ndarray of int64
        Distinct and ascending.
    included : ndarray of bool
        One fair coin for each canary. Keep it from whatever scores them.
    """

    data_size: int
    canary_indices: NDArray[np.int64]
    included: NDArray[np.bool]

    def train_indices(self) -> NDArray[np.int64]:
        """Every index of the data set, in order, but for the canaries that were left out.

        Examples
        --------
        >>> from opake.random import key
        >>> audit = coin_flip(range(10), num_canaries=4, key=key(0))
        >>> left_out = audit.canary_indices[~audit.included]
        >>> sorted([*audit.train_indices(), *left_out]) == list(range(10))
        True
        """
        return np.delete(np.arange(self.data_size), self.canary_indices[~self.included])

    def __getstate__(self) -> dict[str, Any]:
        arrays = {
            "canary_indices": self.canary_indices.tolist(),
            "included": self.included.tolist(),
        }
        return {"version": STATE_VERSION, "data_size": self.data_size, **arrays}

    def __setstate__(self, state: object) -> None:
        stored = stored_state(state, "data_size", "canary_indices", "included")
        indices, included = (
            np.array(stored["canary_indices"], np.int64),
            np.array(stored["included"], bool),
        )
        CoinFlip.__init__(self, stored["data_size"], indices, included)


@eager
def coin_flip(
    dataset: Sized, *, num_canaries: Integer, key: Key, candidate_indices: Any = None
) -> CoinFlip:
    """Pick distinct canaries uniformly, and flip a fair coin for whether each is trained on.

    After training, score every canary. jax_privacy's auditor turns the scores of those that were
    in and those that were out into a lower bound on epsilon.

    Parameters
    ----------
    dataset : sized
        Only its length is read. The cost follows the canaries.
    num_canaries : int
        How many examples to pick, at least 1.
    key : RngKey or SecretKey
        The same key always gives the same result.
    candidate_indices : array of distinct indices, optional
        Pick among these alone. Their order does not matter.

    Examples
    --------
    >>> from opake.random import key
    >>> audit = coin_flip(range(1000), num_canaries=100, key=key(0))
    >>> len(audit.train_indices()) == 900 + int(audit.included.sum())
    True
    """
    source_of(key)
    size = data_size(dataset, "dataset")
    candidates = None if candidate_indices is None else _candidates(candidate_indices, size)
    pool = size if candidates is None else len(candidates)
    count = integer_between(num_canaries, "num_canaries", 1, pool)
    picks = np.sort(
        choice(fold_in(key, "opake.auditing.canary_selection"), pool, count, replace=False)
    )
    included = bernoulli(fold_in(key, "opake.auditing.coin_flip"), count, p=0.5)
    return CoinFlip(size, picks if candidates is None else candidates[picks], included)


def _candidates(given: object, size: int) -> NDArray[np.int64]:
    numbers = whole_numbers(given, "candidate_indices")
    if numbers.ndim != 1 or not len(numbers) or numbers.min() < 0 or numbers.max() >= size:
        raise ConfigurationError(
            f"candidate_indices must be a list of indices from 0 to {size - 1}"
        )
    distinct = np.unique(numbers.astype(np.int64))
    if len(distinct) < len(numbers):
        raise ConfigurationError("candidate_indices must not repeat an index")
    return distinct
