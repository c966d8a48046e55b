"""Turns a request into launches: a kernel's variant and its arguments. Nothing here needs CUDA.

`values` are the offset and then what the kernel reads, each the bits of a scalar or a GPU array.
"""

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

from opake._backends.cuda.variants import (
    PLACE_FIELDS,
    VECTOR_BYTES,
    WINDOW_BLOCKS,
    ContiguousJob,
    Place,
    StridedJob,
    Variant,
    formula_type,
    stored_type,
)
from opake._core.distribution import Distribution, Shares, Transformed
from opake._core.dtypes import ElementType
from opake._core.keys import CIPHERS
from opake._core.request import Request, filled_axes, is_flat, vector_axes
from opake._core.transforms import Transform
from opake._core.views import View

#: A variant, and its arguments. The first of those is the number of work items.
Launch: TypeAlias = tuple[Variant, tuple[int, ...]]


def launches(request: Request, destination: View, values: Sequence[int | View]) -> list[Launch]:
    transform = transform_of(request.distribution, destination.type, request.switched)
    if (
        transform
        and is_flat(request, destination)
        and not (request.is_sequential and request.switched)
    ):
        return _contiguous(request, transform, destination, values) or [
            _strided(request, destination, values)
        ]
    return [_strided(request, destination, values)]


def places_of(variant: Variant) -> tuple[int, int]:
    """Which of a launch's arguments are the offset, and an address in the destination."""
    job = 1 + CIPHERS[variant.cipher]
    if not variant.rank:
        return job, job + ContiguousJob._fields.index("out")
    origin = job + len(StridedJob._fields) + PLACE_FIELDS + variant.operand_count
    return origin + Place._fields.index("offset"), origin + Place._fields.index("out")


@functools.cache
def transform_of(
    distribution: Distribution, element: ElementType, switched: bool
) -> Transform | None:
    result = distribution.record(element).result
    if not isinstance(result, Transformed):
        return None
    return result.other if switched and result.other else result.transform


def _contiguous(
    request: Request, transform: Transform, destination: View, values: Any
) -> list[Launch]:
    """None at all unless the blocks line up with aligned vectors."""
    addend, out = request.addend, destination.pointer
    offset, first, second, *third = values
    is_standard = not request.operands or (first, second) == transform.standard_parameters
    form = "added" if addend else "standard" if is_standard else "scaled"
    cipher, key = request.source
    variant, size, lanes, chunk = _contiguous_variant(
        transform.family, destination.type, form, request.shift, cipher
    )
    if isinstance(offset, View):
        variant, offset = variant._replace(reads=(offset.type.name,)), offset.pointer
    start = request.block * lanes + request.start
    if (out - start * size) % min(lanes * size, VECTOR_BYTES):
        return []
    if addend and (addend.pointer - out) % VECTOR_BYTES:
        return []
    found: list[Launch] = []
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
        job = offset, block, whole, head, count, first, second, *third
        found.append((variant, (max(count - head, 0) // chunk, *key, *job)))
        start, out, left = start + count, out + count * size, left - count
    return found


@functools.cache
def _contiguous_variant(
    family: str, element: ElementType, form: Any, shift: int, cipher: str
) -> tuple[Variant, int, int, int]:
    variant = Variant(family, stored_type(family, element), form, 0, bool(shift), cipher)
    return variant, element.size, variant.lanes, variant.chunk


def _strided(request: Request, destination: View, values: Sequence[int | View]) -> Launch:
    is_prepared = View not in map(type, request.operands)
    key = (
        (request.distribution, request.switched, is_prepared, request.source.cipher),
        (request.shift, request.start % 4, request.steps),
        (request.has_gpu_parameters, request.marks, request.is_sequential),
        (destination.type, destination.shape, destination.strides),
        tuple(
            [
                (each.shape, each.strides, each.type, each.device)
                if isinstance(each, View)
                else None
                for each in values
            ]
        ),
    )
    walk = _recent_walks.get(key)
    if walk is None:
        if len(_recent_walks) >= _WALKS_KEPT:
            _recent_walks.clear()
        walk = _recent_walks[key] = _walk(request, destination, values, is_prepared)
    starts = [each.pointer if isinstance(each, View) else each for each in values]
    moving = 1 + walk.variant.operand_count
    origin = 0, destination.pointer, request.start, *starts[:moving]
    job = request.block, *walk.job, *origin, *walk.axes, *starts[moving:]
    return walk.variant, (walk.items, *request.source.key_words, *job)


class _Walk(NamedTuple):
    """The part of a strided launch that shapes alone decide."""

    variant: Variant
    items: int
    #: A StridedJob after its block, and the step along the run.
    job: tuple[int, ...]
    axes: tuple[int, ...]


# Working one out takes longer than the rest of a small draw.
_recent_walks: dict[object, _Walk] = {}
_WALKS_KEPT = 256


def _walk(
    request: Request, destination: View, values: Sequence[int | View], is_prepared: bool
) -> _Walk:
    distribution, element = request.distribution, destination.type
    is_sequential = request.is_sequential and request.switched and element.size == 8
    if transform := transform_of(distribution, element, request.switched and not is_sequential):
        prepares = distribution if request.has_gpu_parameters else None
        name = element.name if prepares else stored_type(transform.family, element)
        form: Any = "added" if request.addend else "scaled"
        variant = Variant(
            transform.family, name, form, prepares=prepares, is_sequential=is_sequential
        )
    else:
        # The rules depend on the type, even where the draw does not.
        name = element.name if request.marks else formula_type(distribution, element)
        variant = Variant(
            distribution.name, name, "prepared" if is_prepared else "raw", formula=distribution
        )
    moving = values[: 1 + variant.operand_count]
    axes = (vector_axes if distribution.is_vector else filled_axes)(
        destination, request.steps, moving
    )
    _, _, index_step, offset_step, *_ = axes[-1]
    is_run = index_step == 1 and offset_step == 0
    run_length, *run = axes.pop() if is_run else (1, element.size, 1, *[0] * len(moving))

    lanes = variant.lanes
    in_step = all(axis[2] % lanes == 0 for axis in axes)
    latest_lane = request.start % lanes if in_step else lanes - 1
    # Each row is a length and the fields of a Place.
    table = [(length, 0, *steps) for length, *steps in axes]
    if not isinstance(distribution.record(element).result, Shares):  # whose work item is a row
        items = (latest_lane + run_length + lanes - 1) // lanes
        table.append((items, *[lanes * step for step in (1, *run)]))
    # Neighbouring threads then write neighbouring memory, in a transposed array too.
    table.sort(key=lambda row: (row[0] == 1, abs(row[2])))
    # Even ranks alone halve the number of kernels, but a flat formula should not have to divide.
    if len(table) % 2 and (transform or len(table) > 1):
        table.append((1, *[0] * (PLACE_FIELDS + variant.operand_count)))

    are_arrays = sum([isinstance(each, View) << n for n, each in enumerate(moving)])
    details = _storage_detail(distribution, element), _marker(element)
    job = StridedJob(0, are_arrays, run_length, element.size, *details)
    variant = variant._replace(reads=_reads(request, moving), marks=request.marks)
    return _Walk(
        variant._replace(
            rank=len(table), shifted=bool(request.shift), cipher=request.source.cipher
        ),
        math.prod([row[0] for row in table]),
        tuple([value % 2**64 for value in (*job[1:], 1, *run)]),
        tuple([value % 2**64 for row in table for value in row]),
    )


def _storage_detail(distribution: Distribution, element: ElementType) -> int:
    if element.kind == "f":
        return int(element.name == "bfloat16")
    return -1 if distribution.signed else (1 << 8 * element.size - (element.kind == "i")) - 1


def _reads(request: Request, values: Sequence[int | View]) -> tuple[str, ...]:
    """What the host has converted is in a `View` without a device."""
    kinds = ("integer", *request.distribution.operand_kinds)
    ready = {"real": ["float64"], "integer": ["int64", "uint64"]}
    names = [
        each.type.name if isinstance(each, View) and each.device is not None else ""
        for each in values[: len(kinds) if request.has_gpu_parameters else 1]
    ]
    names = ["" if name in ready[kind] else name for name, kind in zip(names, kinds, strict=False)]
    return tuple(names) if any(names) else ()


def _marker(element: ElementType) -> int:
    """NaN, the lowest of a signed type, the highest of an unsigned one, or False."""
    sign = 1 << 8 * element.size - 1
    return {"f": sign - 1, "i": sign, "u": 2 * sign - 1, "b": 0}[element.kind]
