"""Strided memory of any library, to read or to write."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from opake._core.dtypes import ElementType

#: CUDA's legacy default stream. torch and Numba call it 0, but an environment variable can make
#: NVIDIA's bindings read 0 as the thread's own stream.
DEFAULT_STREAM = 1


@dataclass(slots=True)
class View:
    """On the host, no element need be aligned. If it is written, no two elements overlap."""

    #: The user's array. Holding it and `storage` keeps the memory alive.
    owner: Any
    pointer: int
    shape: tuple[int, ...]
    #: In bytes. None means C-contiguous.
    strides: tuple[int, ...] | None
    type: ElementType
    #: A CUDA device's index, or None for the host.
    device: int | None = None
    #: The handle of the CUDA stream on which work must be ordered.
    stream: int = 0
    #: Tells the owner's library that the contents change.
    on_write: Callable[[Any], None] | None = None
    #: A tensor's memory, which another thread may take from it with `set_` or `.data =`.
    storage: Any = None


def row_major(shape: tuple[int, ...], step: int = 1) -> tuple[int, ...]:
    steps = []
    for length in reversed(shape):
        steps.append(step)
        step *= length
    return tuple(reversed(steps))


def byte_strides(view: View) -> tuple[int, ...]:
    return view.strides or row_major(view.shape, view.type.size)


def broadcast_strides(view: View, ndim: int) -> tuple[int, ...]:
    """The strides with which it is read over a shape of `ndim` axes."""
    own = [
        0 if n == 1 else stride for n, stride in zip(view.shape, byte_strides(view), strict=True)
    ]
    return (0,) * (ndim - len(own)) + tuple(own)


def stored_shape(view: View) -> tuple[int, ...]:
    """The shape, with a length of 1 wherever one item is repeated along an axis."""
    if view.strides is None:
        return view.shape
    return tuple([n if s else min(n, 1) for n, s in zip(view.shape, view.strides, strict=True)])
