"""What a backend is given: a request for values, and a destination to write them to."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from opake._dtypes import ElementType

Draw: TypeAlias = Literal[
    "bits", "uniform", "normal", "exponential", "bernoulli", "integers", "wide_integers"
]
Parameters: TypeAlias = tuple[NDArray[Any], NDArray[Any]]

#: CUDA's legacy default stream. torch and Numba call it 0, but an environment variable can make
#: NVIDIA's bindings read 0 as the thread's own stream.
DEFAULT_STREAM = 1


@dataclass(slots=True)
class Destination:
    """Strided memory of any library. No two elements overlap; on the host, none need be aligned."""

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


@dataclass(slots=True)
class Request:
    """Which values a destination gets. Everything here has been checked.

    Arrays are on the host, aligned, apart from the destination, and broadcast against it.
    """

    #: "wide_integers" is "integers" where at least one span is past 2**32.
    draw: Draw
    seed: int
    offset: int | NDArray[np.uint64]
    #: Two arrays, which may be 0-d, of the destination's working size. None is the standard form.
    #:   uniform      low, high - low       normal     mean, std
    #:   exponential  unused, scale         integers   low, high - low - 1 (unsigned, wrapped)
    #:   bernoulli    the largest word that succeeds, the bits of the working value on success
    parameters: Parameters | None = None
    #: The index in the stream of the destination's first element.
    first: int = 0
    #: How far that index moves along each axis. None means row-major order.
    steps: tuple[int, ...] | None = None
    #: Element 0 starts `shift` words into this block, whose number wraps at 2**64. Only a
    #: BitGenerator sets these. `shift` is 1 only for 8-byte bits and uniforms, in row-major order.
    block: int = 0
    shift: int = 0
    #: For "normal": an array like the destination, or the same one, that stands in for the mean.
    addend: Destination | None = None


class Axis(NamedTuple):
    """A length, and what one step adds: to four addresses in bytes, and to the stream index."""

    length: int
    out: int
    element: int
    offset: int
    first: int
    second: int


def row_major(shape: tuple[int, ...], step: int = 1) -> tuple[int, ...]:
    steps = []
    for length in reversed(shape):
        steps.append(step)
        step *= length
    return tuple(reversed(steps))


def byte_strides(array: Destination) -> tuple[int, ...]:
    return array.strides or row_major(array.shape, array.type.size)


def is_flat(request: Request, destination: Destination) -> bool:
    """Whether consecutive elements go to consecutive memory, with nothing else varying."""
    parameters, addend = request.parameters, request.addend
    return (
        destination.strides is None
        and type(request.offset) is int
        and (parameters is None or parameters[0].ndim == parameters[1].ndim == 0)
        and (addend is None or addend.strides is None)
        and (request.steps is None or _are_row_major(request.steps, destination.shape))
    )


def _are_row_major(steps: tuple[int, ...], shape: tuple[int, ...]) -> bool:
    """True of a region of whole rows, such as a shard."""
    axes = zip(shape, steps, row_major(shape), strict=True)
    return all(step == expected or length == 1 for length, step, expected in axes)


def merged_axes(request: Request, destination: Destination) -> list[Axis]:
    """The fewest axes, at least one, that visit the destination in row-major order."""
    shape = destination.shape
    first, second = request.parameters or (0, 0)
    columns = zip(
        shape,
        byte_strides(destination),
        request.steps or row_major(shape),
        _broadcast_strides(request.offset, len(shape)),
        byte_strides(request.addend) if request.addend else _broadcast_strides(first, len(shape)),
        _broadcast_strides(second, len(shape)),
        strict=True,
    )
    axes: list[Axis] = []
    for length, *strides in columns:
        if length == 1:
            continue
        if axes and list(axes[-1][1:]) == [stride * length for stride in strides]:
            length *= axes.pop().length
        axes.append(Axis(length, *strides))
    return axes or [Axis(1, destination.type.size, 1, 0, 0, 0)]


def _broadcast_strides(array: int | NDArray[Any], ndim: int) -> list[int]:
    if isinstance(array, int):
        return [0] * ndim
    own = [0 if n == 1 else stride for n, stride in zip(array.shape, array.strides, strict=True)]
    return [0] * (ndim - array.ndim) + own
