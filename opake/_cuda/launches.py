"""Turns a request into launches: a kernel's variant and its arguments. Nothing here needs CUDA."""

import functools
import math
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from opake._cuda.variants import (
    VECTOR_BYTES,
    WINDOW_BLOCKS,
    Place,
    StridedJob,
    Variant,
    stored_type,
)
from opake._dtypes import ElementType
from opake._request import Axis, Destination, Draw, Request, merged_axes
from opake.exceptions import ConfigurationError

#: A variant, and its arguments. The first of those is the number of work items.
Launch: TypeAlias = tuple[Variant, tuple[int, ...]]

_ALL_BITS = 2**64 - 1


def check_aligned(array: Destination, name: str) -> None:
    """A GPU faults on an access that is not aligned to its size."""
    size = array.type.size
    moves = zip(array.shape, array.strides or (), strict=False)
    if array.pointer % size or any(stride % size for length, stride in moves if length > 1):
        raise ConfigurationError(f"{name}'s elements must be aligned to their size on a GPU")


def contiguous(request: Request, destination: Destination) -> list[Launch] | None:
    """The launches for a flat request, or None if its blocks would straddle aligned vectors."""
    addend, parameters, out = request.addend, request.parameters, destination.pointer
    form = "added" if addend else "scaled" if parameters else "standard"
    variant, size, lanes, chunk = _contiguous_variant(
        request.draw, destination.type, form, request.shift
    )
    start = request.block * lanes + request.first
    if (out - start * size) % min(lanes * size, VECTOR_BYTES):
        return None
    if addend and (addend.pointer - out) % VECTOR_BYTES:
        return None
    first, second = (_bits(parameters[0]), _bits(parameters[1])) if parameters else (0, 0)
    offset: Any = request.offset
    launches = []
    left = math.prod(destination.shape)
    while left:
        count = min(left, WINDOW_BLOCKS * lanes - start % (WINDOW_BLOCKS * lanes))
        head = -start % lanes
        head += -(out + head * size) % VECTOR_BYTES // size
        block = start // lanes & 0xFFFFFFFF_00000000 | (start + head) // lanes & 0xFFFFFFFF
        whole = out + head * size
        if addend:
            first = whole - destination.pointer + addend.pointer
        # A ContiguousJob, less the time that naming its fields would add to a small draw.
        job = request.seed, offset, block, whole, first, second, head, count
        launches.append((variant, (max(count - head, 0) // chunk, *job)))
        start, out, left = start + count, out + count * size, left - count
    return launches


@functools.cache
def _contiguous_variant(
    draw: Draw, element: ElementType, form: Any, shift: int
) -> tuple[Variant, int, int, int]:
    variant = Variant(draw, stored_type(draw, element), form, 0, bool(shift))
    return variant, element.size, variant.lanes, variant.chunk


def operands(request: Request, element: ElementType) -> list[NDArray[Any]]:
    """The offset and both parameters. Those that are not 0-d must go to the GPU."""
    # These parameters leave a standard value as it is, to the last bit.
    parameters = request.parameters or np.arange(2, dtype=f"f{element.working_size}")
    arrays = np.asarray(request.offset, np.uint64), *parameters
    return [np.asarray(a, order="C").reshape(() if a.size == 1 else a.shape) for a in arrays]


def strided(
    request: Request, destination: Destination, arrays: list[NDArray[Any]], addresses: list[int]
) -> Launch:
    """The launch for any request, given its `operands`, and their addresses or 0 for a scalar."""
    addend, element = request.addend, destination.type
    if addend:
        addresses = [addresses[0], addend.pointer, addresses[2]]
    packed = Request(
        request.draw,
        request.seed,
        arrays[0],
        (arrays[1], arrays[2]),
        0,
        request.steps,
        addend=addend,
    )
    axes = merged_axes(packed, destination)
    is_run = axes[-1].element == 1 and axes[-1].offset == 0
    run = axes.pop() if is_run else Axis(1, element.size, 1, 0, 0, 0)

    form: Any = "added" if addend else "scaled"
    variant = Variant(
        request.draw, stored_type(request.draw, element), form, 0, bool(request.shift)
    )
    lanes = variant.lanes
    latest_start = (
        lanes - 1 if any(axis.element % lanes for axis in axes) else request.first % lanes
    )
    blocks = (latest_start + run.length + lanes - 1) // lanes
    table = [(*axis, 0) for axis in axes] + [(blocks, *[lanes * step for step in (*run[1:], 1)])]
    # Neighbouring threads then write neighbouring memory, in a transposed array too.
    table.sort(key=lambda row: (row[0] == 1, abs(row[1])))
    table += [(1, *Place(0, 0, 0, 0, 0, 0))] * (len(table) % 2)  # halves the number of variants

    are_arrays = sum([bool(address) << bit for bit, address in enumerate(addresses)])
    offset, first, second = (at or _bits(a) for at, a in zip(addresses, arrays, strict=True))
    job = StridedJob(request.seed, request.block, are_arrays, run.length, run.out, *run[-2:])
    origin = Place(destination.pointer, request.first, offset, first, second, 0)
    items = math.prod([row[0] for row in table])
    arguments = [value & _ALL_BITS for row in [(items,), job, origin, *table] for value in row]
    return variant._replace(rank=len(table)), tuple(arguments)


def _bits(scalar: NDArray[Any]) -> int:
    return int.from_bytes(scalar.tobytes(), "little")
