"""The transforms of noise under a secret key, for one block's four elements (docs/spec/grid.md)."""

from opake._backends.cuda.instructions import to_float64
from opake._backends.cuda.variants import Variant
from opake._backends.llvm import floats
from opake._backends.llvm.flow import change_atomically, repeated_while
from opake._backends.llvm.registers import Register, choose
from opake._backends.llvm.words import PLANE, Block
from opake._core.transforms import TAIL_TURNS, TAIL_WORD, TALLY_SLOTS

Registers = list[Register]


def tally(
    variant: Variant, block: Block, values: Registers, _: Registers, tallies: Registers
) -> Registers:
    _add_checksum(block, block.words(), values, tallies[0])
    return values


def deep(variant: Variant, block: Block, values: Registers, stds: Registers) -> Registers:
    normals = _deep_normals(block, block.words())
    return [x + stds[0].as_float() * z for x, z in zip(values, normals, strict=True)]


def grid(
    variant: Variant, block: Block, values: Registers, stds: Registers, tallies: Registers
) -> Registers:
    words, std = block.words(), stds[0]
    _add_checksum(block, words, values, tallies[0])
    step = ((std & 0x7FF << 52) - (8 << 52)).as_float()
    inverse = ((2046 << 52) - step.as_bits()).as_float()

    def noisy(value: Register, z: Register) -> Register:
        x = value if value.width == 64 else to_float64(value)
        sign = x.as_bits() & 2**63
        steps = (x.as_bits() ^ sign).as_float() * inverse
        is_small = steps < 2.0**52
        nearest = ((((steps + 2.0**52) - 2.0**52) * step).as_bits() | sign).as_float()
        whole = choose(is_small, nearest, x)
        moved = (choose(is_small, x - whole, 0.0) + std.as_float() * z) * inverse
        y = whole + ((moved + 1.5 * 2.0**52) - 1.5 * 2.0**52) * step
        return y if value.width == 64 else y.to_float32()

    return list(map(noisy, values, _deep_normals(block, words)))


def _add_checksum(block: Block, words: Registers, values: Registers, address: Register) -> None:
    """Neighbouring threads add to different slots, so that they do not queue for one."""
    total = address.like(0)
    for word, value in zip(words, values, strict=True):
        parts = value.as_bits().halves() if value.width == 64 else [value.as_bits()]
        for part, factor in zip(parts, (word, word.rotated_left(16)), strict=False):
            total += part.resized(64) * (factor | 1).resized(64)
    change_atomically("add", address + (block.number & TALLY_SLOTS - 1) * 8, total)


def _deep_normals(block: Block, coarse: Registers) -> Registers:
    fine = block.later(PLANE).words()
    normals = []
    for n in (0, 1):
        (a, b), (c, d) = coarse[2 * n : 2 * n + 2], fine[2 * n : 2 * n + 2]
        u = _unit(block._replace(number=block.number * 2 + n), a, c, d)
        normals += floats.normal_pair64(u, d.below(b))
    return normals


def _unit(own: Block, a: Register, c: Register, d: Register) -> Register:
    def redrawn(state: Registers) -> Registers:
        turn, _, scale, _ = state
        a, _, c, d = own.later((turn + 2) * PLANE).words()
        scale *= 2.0**-24
        return [turn + 1, a, scale, floats.deep_unit(a, c, d) * scale]

    u = floats.deep_unit(a, c, d)
    start = [own.number.like(0), a, u.like(1.0), u]
    return repeated_while(lambda s: (s[0] < TAIL_TURNS) & (s[1] < TAIL_WORD), start, redrawn)[3]
