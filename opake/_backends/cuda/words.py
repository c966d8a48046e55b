"""A source's words on the device, whichever cipher makes them."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from opake._backends.cuda import philox
from opake._backends.cuda.registers import Register, choose

PLANE = 2**56

_CIPHERS: dict[str, Callable[[Sequence[Register], Register, Register], list[Register]]] = {
    "philox": philox.block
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

    def pair(self, index: Register, plane: Register) -> Register:
        """Pair `index` from this block on, on a plane."""
        even, odd = pairs(self.later((index >> 1) + plane * PLANE).words())
        return choose((index & 1).equals(0), even, odd)


def pairs(words: list[Register]) -> list[Register]:
    """64-bit values, each with the first of its two words high."""
    return [second.below(first) for first, second in zip(words[::2], words[1::2], strict=True)]
