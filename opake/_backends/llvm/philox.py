"""Philox-4x32-10."""

from collections.abc import Sequence

from opake._backends.llvm.registers import Register
from opake._core.coefficients import KEY_STEPS, MULTIPLIERS

_M0, _M1 = MULTIPLIERS
_W0, _W1 = KEY_STEPS
_ROUNDS = 10


def block(key: Sequence[Register], offset: Register, number: Register) -> list[Register]:
    k0, k1 = key[0].halves()
    c0, c1, c2, c3 = *number.halves(), *offset.halves()
    for r in range(_ROUNDS):
        (low_p, high_p), (low_q, high_q) = c0.wide_product(_M0), c2.wide_product(_M1)
        c0, c1 = high_q ^ c1 ^ (k0 + r * _W0), low_q
        c2, c3 = high_p ^ c3 ^ (k1 + r * _W1), low_p
    return [c0, c1, c2, c3]
