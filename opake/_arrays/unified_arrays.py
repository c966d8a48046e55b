"""Numba's managed and mapped arrays: NumPy arrays over memory that a GPU uses too.

The host reads and writes them, once the work on their stream is done.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from opake._arrays import captures, ndarrays
from opake._core import cuda_driver as driver
from opake._core.native import address
from opake._core.views import DEFAULT_STREAM, View


def describe(array: NDArray[Any], name: str, writing: bool) -> View:
    described = ndarrays.describe(array, name, writing)
    _wait(array, name)
    return described


def empty_like(array: NDArray[Any]) -> NDArray[Any]:
    return np.empty_like(array, subok=False)


def to_host(array: NDArray[Any]) -> NDArray[Any]:
    _wait(array, "the array")
    return np.asarray(array)


def _wait(array: Any, name: str) -> None:
    # A slice has the type but not the stream, and so has a copy, which is in ordinary memory.
    while isinstance(array, np.ndarray) and not hasattr(array, "stream"):
        array = array.base
    if not hasattr(array, "stream") or (index := driver.index_of(address(array))) is None:
        return
    stream = int(array.stream) or DEFAULT_STREAM
    captures.refuse(index, stream, f"a CUDA graph cannot capture the host's use of {name}")
    with driver.device(index) as device:
        device.wait(stream)
