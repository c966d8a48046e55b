"""Whether a strided layout puts two elements in the same memory."""

import numpy as np
from numpy.lib.stride_tricks import as_strided

# The exact question is NP-hard. A layout that takes longer than this is refused.
_MAX_WORK = 10**6


def overlaps_itself(shape: tuple[int, ...], strides: tuple[int, ...], size: int) -> bool:
    if 0 in shape:
        return False
    axes = sorted((abs(stride), n) for stride, n in zip(strides, shape, strict=True) if n > 1)
    extent = size
    for stride, length in axes:
        if stride < extent:
            return _interleaved_axes_collide(axes, size)
        extent += stride * (length - 1)
    return False


def _interleaved_axes_collide(axes: list[tuple[int, int]], size: int) -> bool:
    strides, shape = zip(*axes, strict=True)
    layout = as_strided(np.empty(1, f"V{size}"), shape, strides)  # never read
    try:
        while layout.ndim:
            if np.shares_memory(layout[:1], layout[1:], _MAX_WORK):  # type: ignore[arg-type]
                return True
            layout = layout[0, ...]
    except np.exceptions.TooHardError:
        return True
    return False
