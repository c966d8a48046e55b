"""A source's words, whichever cipher makes them."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from opake._backends.llvm import chacha, philox
from opake._backends.llvm.registers import Register, choose

PLANE = 2**56

_CIPHERS: dict[str, Callable[[Sequence[Register], Register, Register], list[Register]]] = {
    "philox": philox.block,
    "chacha20": chacha.block,
}


class Block(NamedTuple):
    """Names four words of a stream."""

    cipher: str
    key: Sequence[Register]
    offset: Register
    number: Register

    def later(self, blocks: Register | int) -> "Block":
        return self._replace(number=self.number + blocks)

    def words(self) -> list[Register]:
        return _CIPHERS[self.cipher](self.key, self.offset, self.number)

    def word(self, index: Register) -> Register:
        """Word `index` from this block on."""
        return half(half(self.later(index >> 2).words(), index & 2), index & 1)[0]

    def pair(self, index: Register, plane: Register) -> Register:
        """Pair `index` from this block on, on a plane."""
        even, odd = pairs(self.later((index >> 1) + plane * PLANE).words())
        return choose((index & 1).equals(0), even, odd)


def half(values: list[Register], second: Register) -> list[Register]:
    middle = len(values) // 2
    return [choose(second > 0, values[middle + k], values[k]) for k in range(middle)]


def pairs(words: list[Register]) -> list[Register]:
    """64-bit values, each with the first of its two words high."""
    return [second.below(first) for first, second in zip(words[::2], words[1::2], strict=True)]
