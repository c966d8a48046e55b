"""Works out, on the host, what a kernel reads. Large operands go a piece of the draw at a time."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from numpy.typing import NDArray

from opake._backends.cpu import conversions
from opake._core.distribution import Splits, Transformed
from opake._core.dtypes import ElementType
from opake._core.formula import bits_of
from opake._core.request import Operand, Request, is_on_gpu, only, varying_shape
from opake._core.views import View, broadcast_strides, byte_strides, row_major

#: The most values that a piece has in any one array.
PIECE = 2**16


def pieces(request: Request, destination: View) -> Iterator[tuple[Request, View]]:
    shapes = [varying_shape(tracks) for tracks in _sources(request, destination.type)]
    if request.distribution.is_vector:  # a row stays whole, and counts for all its classes
        shapes = [(*shape[:-1], destination.shape[-1]) for shape in shapes]
    largest = max(shapes, key=math.prod)
    least = destination.shape[-1] if request.distribution.is_vector else 1
    if math.prod(largest) <= max(PIECE, least):
        yield request, destination
        return
    own_axis = next(axis for axis, length in enumerate(largest) if length > 1)
    axis = own_axis + len(destination.shape) - len(largest)
    length, steps = destination.shape[axis], request.steps or row_major(destination.shape)
    most = max(1, PIECE // math.prod(largest[own_axis + 1 :]))
    for begin in range(0, length, most):
        offset, *operands, part = [
            _narrowed(each, axis - len(steps), begin, min(most, length - begin))
            for each in (request.offset, *request.operands, destination)
        ]
        start = request.start + begin * steps[axis]
        piece = replace(request, offset=offset, operands=tuple(operands), start=start, steps=steps)
        yield from pieces(piece, part)


def _narrowed(array: Any, axis: int, begin: int, length: int) -> Any:
    """The axis is negative: it counts from the last."""
    if not isinstance(array, View) or len(array.shape) < -axis or array.shape[axis] == 1:
        return array
    shape = list(array.shape)
    shape[axis] = length
    pointer = array.pointer + begin * broadcast_strides(array, len(shape))[axis]
    return replace(array, pointer=pointer, shape=tuple(shape), strides=byte_strides(array))


def _sources(request: Request, element: ElementType) -> list[list[Operand]]:
    """For the offset and for each of the kernel's values, the offset and operands that make it."""
    record = request.distribution.record(element)
    offset, *operands = [
        0 if is_on_gpu(each) else each for each in (request.offset, *request.operands)
    ]
    needs = record.setup if isinstance(record.result, Transformed) else record.operands
    own = [[0, *only(operands, value.depends)] for value in needs]
    return [[offset, *only(operands, ())], *own]


def kernel_values(request: Request, element: ElementType) -> list[int | View]:
    """The kernel's values, if no parameter is on the host: the operands, or else their set-up."""
    if request.has_gpu_parameters:
        return [bits_of(each) if isinstance(each, float) else each for each in request.operands]
    if not request.operands:  # A transform's kernel takes two parameters, even if it reads none.
        return (
            [0, 0] if isinstance(request.distribution.record(element).result, Transformed) else []
        )
    values: list[int | View] = list(conversions.set_up(request, element))
    if addend := request.addend:
        values[0] = addend
    return [*values, request.tally.pointer] if request.tally else values


def staged_values(request: Request, element: ElementType) -> list[int | View | NDArray[Any]]:
    """The offset and the kernel's values. Those that are NumPy arrays must go to the GPU."""
    distribution, addend = request.distribution, request.addend
    is_transform = isinstance(distribution.record(element).result, Transformed)
    sources = _sources(request, element)
    has_arrays = View in map(type, request.operands[addend is not None :])
    values: list[Any] = []
    for number, tracks in enumerate(sources if has_arrays else sources[:1], -1):
        size = element.working_size if is_transform and number >= 0 else 8
        array = conversions.converted(distribution, element, tracks, number, size)
        values.append(array.item() if array.size == 1 else array)
    if not has_arrays:
        values += kernel_values(request, element)
    for number, given in enumerate((request.offset, *request.operands)):
        if is_on_gpu(given):
            values[number] = given
    if isinstance(distribution.record(element).result, Splits):
        values[2:] = conversions.tree_weights(distribution, element, request.operands)
    return values
