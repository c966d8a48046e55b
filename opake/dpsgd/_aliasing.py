"""Finds arrays that share memory, whichever libraries own them."""

from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from opake._request import Destination, byte_strides

# The exact question is NP-hard. A pair that takes longer than this counts as shared.
_MAX_WORK = 10**6


def first_shared_pair(arrays: Sequence[Destination]) -> tuple[int, int] | None:
    """The indices of two arrays with a byte in common. Interleaved views have none."""
    spans = sorted((*_span(array), i) for i, array in enumerate(arrays) if 0 not in array.shape)
    unfinished: list[tuple[int, int]] = []
    for start, end, index in spans:
        unfinished = [(other_end, other) for other_end, other in unfinished if other_end > start]
        for _, other in unfinished:
            if _share_memory(arrays[other], arrays[index]):
                return min(other, index), max(other, index)
        unfinished.append((end, index))
    return None


def _span(array: Destination) -> tuple[int, int]:
    start, end = array.pointer, array.pointer + array.type.size
    for length, stride in zip(array.shape, byte_strides(array), strict=True):
        if stride < 0:
            start += (length - 1) * stride
        else:
            end += (length - 1) * stride
    return start, end


def _share_memory(first: Destination, second: Destination) -> bool:
    # CUDA gives the host and every device one address space, so addresses alone decide.
    try:
        return np.shares_memory(_layout(first), _layout(second), _MAX_WORK)  # type: ignore[arg-type]
    except np.exceptions.TooHardError:
        return True


def _layout(array: Destination) -> NDArray[Any]:
    """A NumPy array at the same addresses, which must never be read."""
    interface = {
        "version": 3,
        "data": (array.pointer, True),
        "shape": array.shape,
        "strides": array.strides,
        "typestr": f"|V{array.type.size}",
    }
    return np.asarray(SimpleNamespace(__array_interface__=interface))
