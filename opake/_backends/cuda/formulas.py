"""What one thread does for a formula: an element, or for some vector draws a whole row."""

from collections.abc import Sequence

from opake._backends.cuda.items import Item
from opake._backends.cuda.storage import keeping_nan, narrowed
from opake._backends.cuda.variants import Place, StridedJob, Variant
from opake._backends.llvm import formulas
from opake._backends.llvm.flow import load_if, repeated_while, replaced_if, store, when
from opake._backends.llvm.registers import Register, choose
from opake._backends.llvm.words import Block
from opake._core.control import Body
from opake._core.distribution import RULE_FLAGS, Distribution, Record, Shares, Splits
from opake._core.dtypes import TYPES
from opake._core.formula import Value

Job = StridedJob[Register]
Registers = list[Register]


def is_array(job: Job, operand: int) -> Register:
    return (job.arrays & 1 << operand + 1) > 0


def read(variant: Variant, job: Job, operand: int, at: Register) -> Register:
    """The 64 bits of an operand, or of the offset if `operand` is -1."""
    name = (*variant.reads, *[""] * (operand + 2))[operand + 1]
    if not name:
        return load_if(is_array(job, operand), at, at)
    owner = variant.formula or variant.prepares
    return Item(at, name).bits(
        owner.operand_kinds[operand] if owner and operand >= 0 else "integer"
    )


def is_broken(record: Record, operands: Registers, origin: Block) -> Register:
    given = dict(zip(record.operands, operands, strict=True))
    return formulas.of_operands([record.flags], given, origin)[0] & RULE_FLAGS > 0


def write_item(
    variant: Variant,
    job: Job,
    origin: Block,
    place: Place[Register],
    run: Place[Register],
    setup: Registers,
) -> None:
    assert variant.formula
    record = variant.formula.record(variant.element)
    if isinstance(record.result, Shares):
        return _write_shares(variant, record.result, job, origin, place, run)
    if isinstance(record.result, Splits):
        return _store(job, place.out, _split_down(record.result, job, origin, place, run))
    assert isinstance(record.result, Body)
    body = record.result

    def draw(values: list[Value], registers: Registers) -> None:
        given = dict(zip(values, registers, strict=True))
        _store(job, place.out, formulas.element(body, given, origin, place.element))

    if variant.form == "prepared":
        return draw(record.setup, setup)
    operands = [read(variant, job, n, at) for n, at in enumerate(place.operands)]
    if not variant.marks:
        return draw(record.operands, operands)
    is_bad = is_broken(record, operands, origin)
    with when(is_bad):
        store(place.out, [job.marker.resized(8 * variant.element.size)])
    with when(~is_bad):
        draw(record.operands, operands)


def _drawn(
    part: Distribution, operands: Sequence[Register], origin: Block, index: Register
) -> Register:
    record = part.record(TYPES[part.types[0]])
    assert isinstance(record.result, Body)
    return formulas.element(
        record.result, dict(zip(record.operands, operands, strict=True)), origin, index
    )


def _operand(
    job: Job, number: int, place: Place[Register], run: Place[Register], distance: Register
) -> Register:
    at = place.operands[number] + distance * run.operands[number]
    return load_if(is_array(job, number), at, at)


def _write_shares(
    variant: Variant,
    shares: Shares,
    job: Job,
    origin: Block,
    place: Place[Register],
    run: Place[Register],
) -> None:
    """Drawing the row three times needs no memory: for its extremes, its total and itself."""
    zero = job.run_length.like(0)

    def step(state: Registers) -> Registers:
        sweep, c, least, most, total = state
        alpha = read(variant, job, 0, place.operands[0] + c * run.operands[0])
        mass = _drawn(shares.mass, [alpha], origin, place.element + c)
        least, most = choose(mass < least, mass, least), choose(mass > most, mass, most)
        largest = choose(least < 0.0, most, 0.0)
        weight = _drawn(shares.weight, [mass.as_bits(), largest.as_bits()], origin, zero)
        with when(sweep.equals(2)):
            _store(job, place.out + c * run.out, weight / choose(total > 0.0, total, 1.0))
        goes_on = c + 1 < job.run_length
        total = choose(sweep.equals(1), total + weight, total)
        return [choose(goes_on, sweep, sweep + 1), choose(goes_on, c + 1, 0), least, most, total]

    real = zero.as_float()
    repeated_while(
        lambda state: state[0] < 3, [zero, zero, real, real.like(float("-inf")), real], step
    )


def _split_down(
    splits: Splits, job: Job, origin: Block, place: Place[Register], run: Place[Register]
) -> Register:
    """Each class follows its own path from the root."""
    own, classes = place.along_run, job.run_length
    (root,) = repeated_while(lambda s: s[0] * 2 < classes, [own.like(1)], lambda s: [s[0] * 2])

    def step(state: Registers) -> Registers:
        span, count = state
        node = own & span * -2 | span

        def split() -> Registers:
            weights = [_operand(job, n, place, run, node - own) for n in (1, 2)]
            left = _drawn(splits.split, [count, *weights], origin, place.element + (node - own))
            return [choose(own < node, left, count - left)]

        return [span >> 1, *replaced_if((node < classes) & (count > 0), [count], split)]

    return repeated_while(
        lambda state: state[0] > 0, [root, _operand(job, 0, place, run, own.like(0))], step
    )[1]


def _store(job: Job, address: Register, result: Register) -> None:
    def stored(size: int) -> Register:
        if not result.is_float:
            return choose(result < job.storage_detail, result, job.storage_detail).resized(8 * size)
        if size >= 4:
            return (result if size == 8 else result.to_float32()).as_bits()
        single = keeping_nan(result.to_float32())
        halves = [narrowed(single, TYPES[t]) for t in ("bfloat16", "float16")]
        return choose(job.storage_detail > 0, *halves)

    for size in (2, 4, 8) if result.is_float else (1, 2, 4, 8):
        with when(job.stored_size.equals(size)):
            store(address, [stored(size)])
