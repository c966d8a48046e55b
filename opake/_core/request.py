"""What a backend is given: a request for values, to be written to a `View`."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from opake._core.distribution import Distribution
from opake._core.keys import Source
from opake._core.views import View, broadcast_strides, byte_strides, row_major, stored_shape

#: A float for a real, an int modulo 2**64 for an integer, or an array of any type that suits.
Operand: TypeAlias = float | View

#: A length, and what one step adds to each of several addresses or indices.
Axis: TypeAlias = tuple[int, ...]


@dataclass(slots=True)
class Request:
    """Which values a destination gets. Everything here has been checked.

    Arrays broadcast against the destination. They are all on the host or all on the destination's
    GPU, but for an addend, the offset, and the operands of a formula that has no rules.
    Each is apart from the destination, or has just the same elements. The classes of a
    vector draw are an axis like the others here.
    """

    distribution: Distribution
    source: Source
    offset: int | View
    operands: tuple[Operand, ...]
    #: Whether the operands gave SWITCH_FLAG.
    switched: bool = False
    #: The index in the stream of the destination's first element.
    start: int = 0
    #: How far that index moves along each axis. None means row-major order.
    steps: tuple[int, ...] | None = None
    #: Element 0 starts `shift` words into this block, whose number wraps at 2**64. Only a
    #: BitGenerator sets these. `shift` is 1 only for 8-byte bits and uniforms, in row-major order.
    block: int = 0
    shift: int = 0
    #: Where private noise adds up a checksum of its addend, on the destination's device.
    tally: View | None = None
    #: Whether the operands could not be checked, so that a bad one must give a marker.
    marks: bool = False
    #: Whether `integers` takes one position for an element of any span, as the Generator's does.
    is_sequential: bool = False

    @property
    def has_gpu_parameters(self) -> bool:
        return any(map(is_on_gpu, self.operands[self.distribution.adds :]))

    @property
    def addend(self) -> View | None:
        first = self.operands[0] if self.distribution.adds else None
        return first if isinstance(first, View) else None


def is_on_gpu(operand: Operand) -> bool:
    return type(operand) is View and operand.device is not None


def is_flat(request: Request, destination: View) -> bool:
    """Whether consecutive elements go to consecutive memory, with nothing else varying."""
    addend = request.addend
    return (
        destination.strides is None
        and set(varying_shape([request.offset])) <= {1}
        and View not in map(type, request.operands[addend is not None :])
        and (addend is None or addend.strides is None)
        and (request.steps is None or _are_row_major(request.steps, destination.shape))
    )


def _are_row_major(steps: tuple[int, ...], shape: tuple[int, ...]) -> bool:
    """Whether these steps visit consecutive indices, as in a shard of whole rows."""
    axes = zip(shape, steps, row_major(shape), strict=True)
    return all(step == expected or length == 1 for length, step, expected in axes)


def filled_axes(
    destination: View, steps: tuple[int, ...] | None, operands: Sequence[Operand]
) -> list[Axis]:
    """The axes along which the destination, the stream index and then each operand move."""
    shape = destination.shape
    axes = merged_axes(shape, [byte_strides(destination), steps or row_major(shape)], operands)
    return axes or [(1, destination.type.size, 1, *[0] * len(operands))]


def vector_axes(
    destination: View, steps: tuple[int, ...] | None, operands: Sequence[Operand]
) -> list[Axis]:
    """A vector draw's axes: at least one of rows, and then the classes."""
    shape, ndim = destination.shape, len(destination.shape)
    tracks = [byte_strides(destination), steps or row_major(shape), *_strides(operands, ndim)]
    rows = merged_axes(shape[:-1], [track[:-1] for track in tracks], ())
    return [*(rows or [(1, *[0] * len(tracks))]), (shape[-1], *[track[-1] for track in tracks])]


def read_axes(shape: tuple[int, ...], operands: Sequence[Operand]) -> list[Axis]:
    """The axes of a pass that reads the operands, and writes nothing."""
    return merged_axes(shape, [(0,) * len(shape)] * 2, operands) or [
        (1, 0, 0, *[0] * len(operands))
    ]


def _strides(operands: Sequence[Operand], ndim: int) -> list[tuple[int, ...]]:
    return [broadcast_strides(x, ndim) if isinstance(x, View) else (0,) * ndim for x in operands]


def merged_axes(
    shape: tuple[int, ...], tracks: list[tuple[int, ...]], operands: Sequence[Operand]
) -> list[Axis]:
    """The fewest axes that visit `shape` in row-major order."""
    axes: list[Axis] = []
    for length, *strides in zip(shape, *tracks, *_strides(operands, len(shape)), strict=True):
        if length == 1:
            continue
        if axes and list(axes[-1][1:]) == [stride * length for stride in strides]:
            length *= axes.pop()[0]
        axes.append((length, *strides))
    return axes


def only(operands: Sequence[Operand], kept: Collection[int] | None) -> list[Operand]:
    """The operands, with a scalar in place of each array whose number is not kept."""
    return [
        x if n in (kept or ()) or not isinstance(x, View) else 0 for n, x in enumerate(operands)
    ]


def varying_shape(operands: Sequence[Operand]) -> tuple[int, ...]:
    """The smallest shape over which operands that broadcast together take all their values."""
    shapes = [stored_shape(each) for each in operands if isinstance(each, View)]
    lengths = [1] * max(map(len, shapes), default=0)
    for shape in shapes:
        for axis, length in enumerate(shape, len(lengths) - len(shape)):
            lengths[axis] = lengths[axis] if length == 1 else length
    return tuple(lengths)
