"""Turns a request into launches: a kernel's variant and its arguments. Nothing here needs CUDA."""

import functools
import math
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias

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
from opake._request import Axis, Destination, Draw, Request, is_flat, merged_axes

#: A variant, and its arguments. The first of those is the number of work items.
Launch: TypeAlias = tuple[Variant, tuple[int, ...]]

# 0 + 1 * x leaves a standard value as it is, to the last bit.
_NEUTRAL_PARAMETERS = {size: (np.zeros((), f"f{size}"), np.ones((), f"f{size}")) for size in (4, 8)}


def contiguous(request: Request, destination: Destination) -> list[Launch] | None:
    """The launches for a flat request whose blocks line up with aligned vectors, or else None."""
    if not is_flat(request, destination):
        return None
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
    launches: list[Launch] = []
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
    """The offset and both parameters, C-contiguous. Those that are not 0-d must go to the GPU."""
    parameters = request.parameters or _NEUTRAL_PARAMETERS[element.working_size]
    arrays = np.asarray(request.offset, np.uint64), *parameters
    return [
        a if not a.ndim else a.reshape(()) if a.size == 1 else np.ascontiguousarray(a)
        for a in arrays
    ]


def strided(
    request: Request, destination: Destination, arrays: list[NDArray[Any]], addresses: list[int]
) -> Launch:
    """The launch for any request, given its `operands`, and their addresses or 0 for a scalar."""
    addend = request.addend
    key = (
        (request.draw, request.shift, request.first % 4, request.steps),
        (destination.type, destination.shape, destination.strides),
        (addend and (addend.strides,), arrays[0].shape, arrays[1].shape, arrays[2].shape),
    )
    walk = _recent_walks.get(key)
    if walk is None:
        if len(_recent_walks) >= _WALKS_KEPT:
            _recent_walks.clear()
        walk = _recent_walks[key] = _walk(request, destination, arrays)
    offset = addresses[0] or _bits(arrays[0])
    first = addend.pointer if addend else addresses[1] or _bits(arrays[1])
    second = addresses[2] or _bits(arrays[2])
    origin = destination.pointer, request.first, offset, first, second, 0
    return walk.variant, (walk.items, request.seed, request.block, *walk.job, *origin, *walk.axes)


class _Walk(NamedTuple):
    """The part of a strided launch that shapes alone decide."""

    variant: Variant
    items: int
    #: A StridedJob after its seed and block.
    job: tuple[int, ...]
    axes: tuple[int, ...]


# Working one out takes longer than the rest of a small draw.
_recent_walks: dict[object, _Walk] = {}
_WALKS_KEPT = 256


def _walk(request: Request, destination: Destination, arrays: list[NDArray[Any]]) -> _Walk:
    (offset, first, second), element = arrays, destination.type
    axes = merged_axes(replace(request, offset=offset, parameters=(first, second)), destination)
    is_run = axes[-1].element == 1 and axes[-1].offset == 0
    run = axes.pop() if is_run else Axis(1, element.size, 1, 0, 0, 0)
    variant = Variant(
        request.draw,
        stored_type(request.draw, element),
        "added" if request.addend else "scaled",
        shifted=bool(request.shift),
    )

    lanes = variant.lanes
    in_step = all(axis.element % lanes == 0 for axis in axes)
    latest_lane = request.first % lanes if in_step else lanes - 1
    blocks = (latest_lane + run.length + lanes - 1) // lanes
    table: list[tuple[int, Place[int]]] = [
        (length, Place._make([*steps, 0])) for length, *steps in axes
    ]
    table.append((blocks, Place._make([lanes * step for step in (*run[1:], 1)])))
    # Neighbouring threads then write neighbouring memory, in a transposed array too.
    table.sort(key=lambda row: (row[0] == 1, abs(row[1].out)))
    if len(table) % 2:  # halves the number of kernels
        table.append((1, Place(0, 0, 0, 0, 0, 0)))

    are_arrays = (
        bool(offset.ndim) | bool(first.ndim or request.addend) << 1 | bool(second.ndim) << 2
    )
    job = StridedJob(0, 0, are_arrays, run.length, run.out, run.first, run.second)
    return _Walk(
        variant._replace(rank=len(table)),
        math.prod([length for length, _ in table]),
        tuple([value % 2**64 for value in job[2:]]),
        tuple([value % 2**64 for length, steps in table for value in (length, *steps)]),
    )


def _bits(scalar: NDArray[Any]) -> int:
    return int.from_bytes(scalar.tobytes(), "little")
