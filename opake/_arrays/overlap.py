"""Whether elements share memory, within one array or between two, whichever libraries own them."""

import math
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from opake._core.views import View

# The exact question is NP-hard. Layouts that take longer than this count as shared.
_MAX_WORK = 10**6


def overlaps_itself(array: View) -> bool:
    if array.strides is None or 0 in array.shape:
        return False
    extent = array.type.size
    for stride, length in sorted(zip(map(abs, array.strides), array.shape, strict=True)):
        if length > 1 and stride < extent:
            return _interleaved_axes_collide(_layout(array))
        extent += stride * (length - 1)
    return False


def first_shared_pair(arrays: Sequence[View]) -> tuple[int, int] | None:
    """The indices of two arrays with a byte in common. Interleaved views have none."""
    spans = sorted((*byte_bounds(a), i) for i, a in enumerate(arrays) if 0 not in a.shape)
    unfinished: list[tuple[int, int]] = []
    for start, end, index in spans:
        unfinished = [(other_end, other) for other_end, other in unfinished if other_end > start]
        for _, other in unfinished:
            if _share_memory(_layout(arrays[other]), _layout(arrays[index])):
                return min(other, index), max(other, index)
        unfinished.append((end, index))
    return None


def byte_bounds(array: View) -> tuple[int, int]:
    """The lowest address of an array that is not empty, and the one past its highest."""
    if array.strides is None:
        return array.pointer, array.pointer + math.prod(array.shape) * array.type.size
    start, end = array.pointer, array.pointer + array.type.size
    for length, stride in zip(array.shape, array.strides, strict=True):
        if stride < 0:
            start += (length - 1) * stride
        else:
            end += (length - 1) * stride
    return start, end


def _interleaved_axes_collide(layout: NDArray[Any]) -> bool:
    while layout.ndim:
        if _share_memory(layout[:1], layout[1:]):
            return True
        layout = layout[0, ...]
    return False


def _share_memory(first: NDArray[Any], second: NDArray[Any]) -> bool:
    # CUDA gives the host and every device one address space, so addresses alone decide.
    try:
        return np.shares_memory(first, second, _MAX_WORK)  # type: ignore[arg-type]
    except np.exceptions.TooHardError:
        return True


def _layout(array: View) -> NDArray[Any]:
    """A NumPy array at the same addresses, which must never be read."""
    interface = {
        "version": 3,
        "data": (array.pointer, True),
        "shape": array.shape,
        "strides": array.strides,
        "typestr": f"|V{array.type.size}",
    }
    return np.asarray(SimpleNamespace(__array_interface__=interface))
