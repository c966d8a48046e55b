"""The kernels of draws, contiguous and strided, and of tasks: which thread does what.

All stride over their work items, so any launch shape gives the same result.
"""

import itertools
from collections.abc import Callable, Iterator
from typing import Any

from opake._backends.cuda import draws, formulas, task_kernels
from opake._backends.cuda.formulas import is_array
from opake._backends.cuda.items import Item
from opake._backends.cuda.numba_hooks import cuda, device_function
from opake._backends.cuda.tasks import TEAM_SIZE, Task
from opake._backends.cuda.teams import Team
from opake._backends.cuda.variants import (
    PLACE_FIELDS,
    VECTOR_BYTES,
    ContiguousJob,
    Place,
    StridedJob,
    Variant,
)
from opake._backends.llvm.flow import load, load_if, replaced_if, store, when
from opake._backends.llvm.formulas import of_operands
from opake._backends.llvm.registers import Register, choose
from opake._backends.llvm.words import Block
from opake._core.cuda_driver import LOWEST_CAPABILITY
from opake._core.keys import CIPHERS

uint32, uint64, void = cuda.types.uint32, cuda.types.uint64, cuda.types.void

Registers = list[Register]


def ptx(variant: Variant | Task, capability: tuple[int, int] = LOWEST_CAPABILITY) -> str:
    """Compile a kernel. This needs no GPU."""
    if isinstance(variant, Task):
        fields = (1 + variant.rank) * len(variant.reads) + variant.rank
        kernel = _task(variant)
    elif variant.rank:
        places = (2 + variant.rank) * (PLACE_FIELDS + variant.operand_count)
        fields = len(StridedJob._fields) + places + variant.rank + variant.setup_count
        kernel = _strided(variant)
    else:
        fields = len(ContiguousJob._fields) - 1 + variant.operand_count
        kernel = _contiguous(variant)
    signature = void(uint64, cuda.types.UniTuple(uint64, CIPHERS[variant.cipher] + fields))
    text: str = cuda.compile_ptx(kernel, signature, cc=capability, debug=False, opt=True)[0]
    if variant.draw == "dropout" and variant.reads and not variant.rank:
        # In its usual 32 registers, the assembler redoes part of the key schedule in every turn.
        return text.replace(")\n{", ")\n.maxnreg 40\n{", 1)
    return text


def _taken(arguments: Iterator[Register], count: int) -> Registers:
    return list(itertools.islice(arguments, count))


def _contiguous(variant: Variant) -> Callable[..., None]:
    def read(given: Registers, offset: Register) -> tuple[Registers, ContiguousJob[Register]]:
        arguments = iter(given)
        key = _taken(arguments, CIPHERS[variant.cipher])
        _, block, out, head, size, *parameters = arguments
        return key, ContiguousJob(offset, block, out, head, size, parameters)

    @device_function(uint64)
    def read_offset(job: Registers) -> Register:
        return Item(job[CIPHERS[variant.cipher]], "".join(variant.reads)).integer()

    @device_function(void)
    def write_chunk(job: Registers, offset: Register, chunk: Register) -> None:
        _write_chunk(variant, *read(job, offset), chunk)

    @device_function(void)
    def write_end(job: Registers, offset: Register, end: Register, chunks: Register) -> None:
        # End 0 is the chunk before the first whole one, and end 1 the chunk after the last.
        _write_partial_chunk(variant, *read(job, offset), end * (chunks + 1) - 1)

    def contiguous(chunks: Any, job: Any) -> None:
        chunk = end = uint32(cuda.grid(1))
        threads, offset = uint32(cuda.gridsize(1)), read_offset(job)
        while chunk < uint32(chunks):
            write_chunk(job, offset, chunk)
            chunk = uint32(chunk + threads)
        while end < uint32(2):
            write_end(job, offset, end, chunks)
            end = uint32(end + threads)

    return contiguous


def _strided(variant: Variant) -> Callable[..., None]:
    @device_function(void)
    def write_item(given: Registers, item: Register) -> None:
        arguments = iter(given)
        key = _taken(arguments, CIPHERS[variant.cipher])
        job = StridedJob(*_taken(arguments, len(StridedJob._fields)))
        run = _as_place(_taken(arguments, PLACE_FIELDS + variant.operand_count))
        tracks = PLACE_FIELDS + variant.operand_count
        place = _as_place(_tracks_at(item, tracks, variant.rank, arguments))
        origin = Block(
            variant.cipher, key, formulas.read(variant, job, -1, place.offset), job.block
        )
        if variant.formula:
            formulas.write_item(variant, job, origin, place, run, list(arguments))
        else:
            _write_block(variant, job, origin, place, run)

    def strided(items: Any, job: Any) -> None:
        item, threads = uint64(cuda.grid(1)), uint64(cuda.gridsize(1))
        while item < items:
            write_item(job, item)
            item += threads

    return strided


def _task(task: Task) -> Callable[..., None]:
    size = TEAM_SIZE if task.has_teams else 1

    @device_function(void)
    def do_item(given: Registers, item: Register, member: Register) -> None:
        arguments = iter(given)
        key = _taken(arguments, CIPHERS[task.cipher])
        places = _tracks_at(item, len(task.reads), task.rank, arguments)
        context = task_kernels.Context(task, Team(size, member), key)
        getattr(task_kernels, task.draw)(context, *map(Item, places, task.reads))

    def tasks(items: Any, job: Any) -> None:
        thread, team = uint64(cuda.grid(1)), uint64(size)
        item, teams = thread // team, uint64(cuda.gridsize(1)) // team
        while item < items:
            do_item(job, item, thread % team)
            item += teams

    return tasks


def _write_chunk(
    variant: Variant, key: Registers, job: ContiguousJob[Register], chunk: Register
) -> None:
    size = variant.element.size
    start, addends = chunk * (variant.chunk * size), None
    if variant.form == "added":
        places = [
            job.parameters[0] + start + n for n in range(0, variant.chunk * size, VECTOR_BYTES)
        ]
        addends = [value for place in places for value in _load_vector(place, 8 * size)]
    _store_vectors(job.out + start, _chunk_elements(variant, key, job, chunk, addends))


def _write_partial_chunk(
    variant: Variant, key: Registers, job: ContiguousJob[Register], chunk: Register
) -> None:
    size = variant.element.size
    places = [chunk * variant.chunk + k for k in range(variant.chunk)]
    inside = [place + job.head < job.size for place in places]  # a negative sum wraps
    addends = None
    if variant.form == "added":
        nothing = chunk.like(0).resized(8 * size)
        addends = [
            load_if(present, job.parameters[0] + place * size, nothing)
            for present, place in zip(inside, places, strict=True)
        ]
    values = _chunk_elements(variant, key, job, chunk, addends)
    _store_each(inside, [job.out + place * size for place in places], values)


def _chunk_elements(
    variant: Variant,
    key: Registers,
    job: ContiguousJob[Register],
    chunk: Register,
    addends: list[Register] | None,
) -> list[Register]:
    lanes, width = variant.lanes, variant.parameter_width
    blocks = variant.chunk // lanes
    low, high = job.block.halves()
    firsts = addends or [job.parameters[0].resized(width)] * variant.chunk
    others = [[each.resized(width)] * lanes for each in job.parameters[1:]]
    values = []
    for n in range(blocks):
        block = Block(
            variant.cipher, key, job.offset, (low + chunk.resized(32) * blocks + n).below(high)
        )
        values += draws.elements(variant, block, firsts[n * lanes : (n + 1) * lanes], *others)
    return values


def _as_place(fields: Registers) -> Place[Register]:
    along_run, out, element, offset, *operands = fields
    return Place(along_run, out, element, offset, operands)


def _tracks_at(item: Register, count: int, rank: int, arguments: Iterator[Register]) -> Registers:
    """The arguments are where each track starts, and then each axis's length and steps."""
    place = _taken(arguments, count)
    for axis in range(rank):
        length, *steps = _taken(arguments, 1 + count)
        index = item
        if axis < rank - 1:
            item = item // length
            index -= item * length
        place = [at + index * step for at, step in zip(place, steps, strict=True)]
    return place


def _write_block(
    variant: Variant,
    job: StridedJob[Register],
    origin: Block,
    place: Place[Register],
    run: Place[Register],
) -> None:
    lanes, size = variant.lanes, variant.element.size
    # How far along the run each of the block's elements is from the item's own place.
    distances = [k - place.element % lanes for k in range(lanes)]
    inside = [place.along_run + distance < job.run_length for distance in distances]

    def parameters(n: int) -> Registers:
        start, step = place.operands[n], run.operands[n]
        width = 8 * size if n == 0 and variant.form == "added" else variant.parameter_width

        def loaded() -> Registers:
            nothing = start.like(0).resized(width)
            addresses = [start + distance * step for distance in distances]
            return [load_if(*each, nothing) for each in zip(inside, addresses, strict=True)]

        return replaced_if(is_array(job, n), [start.resized(width)] * lanes, loaded)

    def operands(present: Register, distance: Register) -> Registers:
        """Those of one element. An addend is none of the set-up's business."""
        starts = [
            at + distance * step for at, step in zip(place.operands, run.operands, strict=True)
        ]
        return replaced_if(
            present,
            [distance.like(0)] * len(starts),
            lambda: [
                at if n == 0 and variant.form == "added" else formulas.read(variant, job, n, at)
                for n, at in enumerate(starts)
            ],
        )

    block = origin.later(place.element // lanes)
    if variant.prepares:
        addends = parameters(0) if variant.form == "added" else None
        values = _from_operands(
            variant, job, block, list(map(operands, inside, distances)), addends
        )
    else:
        values = draws.elements(variant, block, *map(parameters, range(variant.operand_count)))

    addresses = [place.out + distance * run.out for distance in distances]
    aligned = (addresses[0] % min(lanes * size, VECTOR_BYTES)).equals(0)
    together = inside[0] & inside[-1] & run.out.equals(size) & aligned
    with when(together):
        _store_vectors(addresses[0], values)
    with when(~together):
        _store_each(inside, addresses, values)


def _from_operands(
    variant: Variant,
    job: StridedJob[Register],
    block: Block,
    lanes: list[Registers],
    addends: Registers | None,
) -> Registers:
    assert variant.prepares
    record = variant.prepares.record(variant.element)
    given = [dict(zip(record.operands, operands, strict=True)) for operands in lanes]
    firsts, *others = (
        [each.as_bits().resized(variant.parameter_width) for each in parameter]
        for parameter in zip(
            *[of_operands(record.setup, each, block) for each in given], strict=True
        )
    )
    values = draws.elements(variant, block, addends or firsts, *others)
    if not variant.marks:
        return values
    return [
        choose(formulas.is_broken(record, operands, block), job.marker.resized(value.width), value)
        for operands, value in zip(lanes, values, strict=True)
    ]


def _load_vector(address: Register, width: int) -> list[Register]:
    if width >= 32:
        return load(address, width, 8 * VECTOR_BYTES // width)
    return [half for packed in _load_vector(address, 2 * width) for half in packed.halves()]


def _store_each(inside: list[Register], addresses: list[Register], values: list[Register]) -> None:
    for present, address, value in zip(inside, addresses, values, strict=True):
        with when(present):
            store(address, [value])


def _store_vectors(address: Register, values: list[Register]) -> None:
    while values[0].width < 32:
        values = [low.below(high) for low, high in zip(values[::2], values[1::2], strict=True)]
    count = 8 * VECTOR_BYTES // values[0].width
    for n in range(0, len(values), count):
        store(address + n // count * VECTOR_BYTES, values[n : n + count])
