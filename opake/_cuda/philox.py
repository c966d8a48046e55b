"""Philox-4x32-10 on the device."""

from typing import NamedTuple

from opake._coefficients import KEY_STEPS, MULTIPLIERS
from opake._cuda.values import Value

_M0, _M1 = MULTIPLIERS
_W0, _W1 = KEY_STEPS
_ROUNDS = 10


class Block(NamedTuple):
    """Names four words of a stream."""

    seed: Value
    offset: Value
    number: Value

    def later(self, blocks: Value | int) -> "Block":
        return self._replace(number=self.number + blocks)

    def words(self) -> list[Value]:
        k0, k1 = self.seed.halves()
        c0, c1, c2, c3 = *self.number.halves(), *self.offset.halves()
        for r in range(_ROUNDS):
            (low_p, high_p), (low_q, high_q) = c0.wide_product(_M0), c2.wide_product(_M1)
            c0, c1 = high_q ^ c1 ^ (k0 + r * _W0), low_q
            c2, c3 = high_p ^ c3 ^ (k1 + r * _W1), low_p
        return [c0, c1, c2, c3]


def pairs(words: list[Value]) -> list[Value]:
    """64-bit values, each with the first of its two words high."""
    return [second.below(first) for first, second in zip(words[::2], words[1::2], strict=True)]
