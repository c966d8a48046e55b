"""ChaCha20, as docs/spec/secret-keys.md lays it out."""

import struct
from collections.abc import Sequence

from opake._backends.llvm.flow import repeated
from opake._backends.llvm.registers import Register, choose

_CONSTANTS = struct.unpack("<4I", b"expand 32-byte k")
_DOUBLE_ROUNDS = 10


def block(key: Sequence[Register], offset: Register, number: Register) -> list[Register]:
    """One quarter of the cipher's own block."""
    given = [word for each in (*key, number >> 2, offset) for word in each.halves()]
    start = [*map(given[0].like, _CONSTANTS), *given]

    # A formula reads words in many places, and unrolled rounds would take seconds to compile.
    def double_round(state: list[Register]) -> list[Register]:
        done, *x = state
        for slant in (0, 1):
            for k in range(4):
                _quarter_round(x, *[4 * row + (k + slant * row) % 4 for row in range(4)])
        return [done + 1 < _DOUBLE_ROUNDS, done + 1, *x]

    _, *mixed = repeated([given[0].like(0), *start], double_round)
    words = [x + first for x, first in zip(mixed, start, strict=True)]
    for bit in (2, 1):
        middle = len(words) // 2
        words = [choose(number & bit > 0, words[middle + k], words[k]) for k in range(middle)]
    return words


def _quarter_round(x: list[Register], a: int, b: int, c: int, d: int) -> None:
    for total, addend, mixed, bits in (a, b, d, 16), (c, d, b, 12), (a, b, d, 8), (c, d, b, 7):
        x[total] += x[addend]
        x[mixed] = (x[mixed] ^ x[total]).rotated_left(bits)
