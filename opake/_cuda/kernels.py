"""The two kernels, contiguous and strided: which thread writes which elements, and how.

Both stride over their work items, so any launch shape gives the same result.
"""

from collections.abc import Callable
from typing import Any

from opake._cuda import draws
from opake._cuda.driver import LOWEST_CAPABILITY
from opake._cuda.philox import Block
from opake._cuda.values import Value, cuda, device_function, load, replaced_if, store, when
from opake._cuda.variants import VECTOR_BYTES, ContiguousJob, Place, StridedJob, Variant

uint32, uint64, void = cuda.types.uint32, cuda.types.uint64, cuda.types.void


def ptx(variant: Variant, capability: tuple[int, int] = LOWEST_CAPABILITY) -> str:
    """Compile a kernel. This needs no GPU."""
    if variant.rank:
        kernel, fields = _strided(variant), len(StridedJob._fields) + len(Place._fields)
        fields += variant.rank * (1 + len(Place._fields))
    else:
        kernel, fields = _contiguous(variant), len(ContiguousJob._fields)
    signature = void(uint64, cuda.types.UniTuple(uint64, fields))
    text: str = cuda.compile_ptx(kernel, signature, cc=capability, debug=False, opt=True)[0]
    return text


def _contiguous(variant: Variant) -> Callable[..., None]:
    @device_function(void)
    def write_chunk(job: list[Value], chunk: Value) -> None:
        _write_chunk(variant, ContiguousJob(*job), chunk)

    @device_function(void)
    def write_end(job: list[Value], end: Value, chunks: Value) -> None:
        # End 0 is the chunk before the first whole one, and end 1 the chunk after the last.
        _write_partial_chunk(variant, ContiguousJob(*job), end * (chunks + 1) - 1)

    def contiguous(chunks: Any, job: Any) -> None:
        chunk = end = uint32(cuda.grid(1))
        threads = uint32(cuda.gridsize(1))
        while chunk < uint32(chunks):
            write_chunk(job, chunk)
            chunk = uint32(chunk + threads)
        while end < uint32(2):
            write_end(job, end, chunks)
            end = uint32(end + threads)

    return contiguous


def _strided(variant: Variant) -> Callable[..., None]:
    @device_function(void)
    def write_block(job: list[Value], item: Value) -> None:
        fields = len(StridedJob._fields)
        _write_block(variant, StridedJob(*job[:fields]), _place_of(item, job[fields:]))

    def strided(items: Any, job: Any) -> None:
        item, threads = uint64(cuda.grid(1)), uint64(cuda.gridsize(1))
        while item < items:
            write_block(job, item)
            item += threads

    return strided


def _write_chunk(variant: Variant, job: ContiguousJob[Value], chunk: Value) -> None:
    width = 8 * variant.element.size
    start = chunk * (variant.chunk * variant.element.size)
    addends = _load_vector(job.first + start, width) if variant.form == "added" else None
    _store_vectors(job.out + start, _chunk_elements(variant, job, chunk, addends))


def _write_partial_chunk(variant: Variant, job: ContiguousJob[Value], chunk: Value) -> None:
    size = variant.element.size
    places = [chunk * variant.chunk + k for k in range(variant.chunk)]
    inside = [place + job.head < job.size for place in places]  # a negative sum wraps
    addends = None
    if variant.form == "added":
        nothing = chunk.like(0).resized(8 * size)
        addends = [
            _load_if(present, job.first + place * size, nothing)
            for present, place in zip(inside, places, strict=True)
        ]
    values = _chunk_elements(variant, job, chunk, addends)
    _store_each(inside, [job.out + place * size for place in places], values)


def _chunk_elements(
    variant: Variant, job: ContiguousJob[Value], chunk: Value, addends: list[Value] | None
) -> list[Value]:
    lanes, width = variant.lanes, 8 * variant.element.working_size
    blocks = variant.chunk // lanes
    low, high = job.block.halves()
    firsts = addends or [job.first.resized(width)] * variant.chunk
    seconds = [job.second.resized(width)] * lanes
    values = []
    for n in range(blocks):
        block = Block(job.seed, job.offset, (low + chunk.resized(32) * blocks + n).below(high))
        values += draws.elements(variant, block, firsts[n * lanes : (n + 1) * lanes], seconds)
    return values


def _place_of(item: Value, table: list[Value]) -> Place[Value]:
    fields = len(Place._fields)
    place, axes = table[:fields], table[fields:]
    while axes:
        (length, *steps), axes = axes[: fields + 1], axes[fields + 1 :]
        index = item
        if axes:
            item = item // length
            index -= item * length
        place = [at + index * step for at, step in zip(place, steps, strict=True)]
    return Place(*place)


def _write_block(variant: Variant, job: StridedJob[Value], place: Place[Value]) -> None:
    lanes, size = variant.lanes, variant.element.size
    # How far along the run each of the block's elements is from the item's own place.
    distances = [k - place.element % lanes for k in range(lanes)]
    inside = [place.along_run + distance < job.run_length for distance in distances]

    def parameters(bit: int, start: Value, step: Value, width: int) -> list[Value]:
        def loaded() -> list[Value]:
            nothing = start.like(0).resized(width)
            addresses = [start + distance * step for distance in distances]
            return [_load_if(*each, nothing) for each in zip(inside, addresses, strict=True)]

        return replaced_if((job.arrays & 1 << bit) > 0, [start.resized(width)] * lanes, loaded)

    width = 8 * variant.element.working_size
    offset = _load_if((job.arrays & 1) > 0, place.offset, place.offset)
    firsts = parameters(
        1, place.first, job.run_first, 8 * size if variant.form == "added" else width
    )
    seconds = parameters(2, place.second, job.run_second, width)
    block = Block(job.seed, offset, job.block + place.element // lanes)
    values = draws.elements(variant, block, firsts, seconds)

    addresses = [place.out + distance * job.run_out for distance in distances]
    aligned = (addresses[0] % min(lanes * size, VECTOR_BYTES)).equals(0)
    together = inside[0] & inside[-1] & job.run_out.equals(size) & aligned
    with when(together):
        _store_vectors(addresses[0], values)
    with when(~together):
        _store_each(inside, addresses, values)


def _load_if(condition: Value, address: Value, otherwise: Value) -> Value:
    return replaced_if(condition, [otherwise], lambda: load(address, otherwise.width))[0]


def _load_vector(address: Value, width: int) -> list[Value]:
    if width >= 32:
        return load(address, width, 8 * VECTOR_BYTES // width)
    return [half for packed in _load_vector(address, 2 * width) for half in packed.halves()]


def _store_each(inside: list[Value], addresses: list[Value], values: list[Value]) -> None:
    for present, address, value in zip(inside, addresses, values, strict=True):
        with when(present):
            store(address, [value])


def _store_vectors(address: Value, values: list[Value]) -> None:
    while values[0].width < 32:
        values = [low.below(high) for low, high in zip(values[::2], values[1::2], strict=True)]
    count = 8 * VECTOR_BYTES // values[0].width
    for n in range(0, len(values), count):
        store(address + n // count * VECTOR_BYTES, values[n : n + count])
