"""Reads the seeds that NumPy's `RandomState` takes, and refuses those that it refuses."""

import contextlib
import operator
from typing import Any

import numpy as np

from opake._core.checks import wrong_type
from opake._core.keys import Key
from opake.exceptions import ConfigurationError
from opake.generator import Philox4x32
from opake.generator._arguments import as_numpy


def philox_for(seed: Any) -> Philox4x32:
    if seed is None or isinstance(seed, Key):
        return Philox4x32(seed)
    words = _words(as_numpy(seed, "seed"))
    if not all(0 <= word < 2**32 for word in words):
        raise ConfigurationError("seed must hold only integers from 0 to 2**32 - 1")
    return Philox4x32(words if len(words) > 1 else words[0])


def _words(seed: Any) -> list[int]:
    seed = seed.squeeze() if isinstance(seed, np.ndarray) else seed
    with contextlib.suppress(TypeError):
        return [operator.index(seed)]
    array = np.asarray(seed)
    if array.size and not np.can_cast(array.dtype, np.int64):
        raise wrong_type("seed", "an integer, an array of integers, or an RngKey", seed)
    if array.ndim != 1 or not array.size:
        raise ConfigurationError(f"seed must have one axis that is not empty, not {array.shape}")
    # SeedSequence pads with zeros, so only the length tells [1] from [1, 0].
    return [*array.astype(np.int64).tolist(), array.size]
