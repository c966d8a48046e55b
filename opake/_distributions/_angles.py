"""Angles of any size, brought into [-pi, pi] as if pi had all its digits."""

import math

from opake._core.formula import Value, choose, constant
from opake._distributions._elementary import fraction_of

#: floor(2**1101 / (2 pi)), in 18 words.
_INVERSE_TURN = """
    0000000000000517 cc1b727220a94fe1 3abe8fa9a6ee06db 14acc9e21c820ff2 8b1d5ef5de2b0db9
    2371d2126e970032 4977504e8c90e7f0 ef58e5894d39f744 11afa975da24274c e38135a2fbf209cc
    8eb1cc1a99cfa4e4 22fc5defc941d8ff c4bffef02cc07f79 788c5ad05368fb69 b3f6793e584dba7a
    31fb34f2ff516ba9 3dd63f5f2f8bd9e8 39cfbc529497535f
"""
_LOW = 2**32 - 1


def principal_angle(x: Value) -> Value:
    """For a finite `x` of size 2 or more."""
    bits = abs(x).as_bits()
    whole = bits & 2**52 - 1 | 2**52
    high, low = _window((bits >> 52) - 1024)
    turns = whole * high + _high_product(whole, low)  # in 2**-64ths, so whole turns wrap away
    angle = _signed_real(turns) * (math.tau * 2.0**-64)
    return choose(x < 0, -angle, angle)


def _signed_real(integer: Value) -> Value:
    high = fraction_of(2.0**84, integer >> 32 ^ 2**31) - (2.0**84 + 2.0**63 + 2.0**52)
    return high + fraction_of(2.0**52, integer & _LOW)


def _window(start: Value) -> list[Value]:
    """128 bits of _INVERSE_TURN, after the first `start`. Shifts can only be by constants."""
    words = [constant(int(word, 16)) for word in _INVERSE_TURN.split()]
    for places in [2**n for n in reversed(range(10))]:
        if places >= 64:
            moved = words[places // 64 :]
        else:
            carries = [*[word >> 64 - places for word in words[1:]], constant(0)]
            moved = [word << places | carry for word, carry in zip(words, carries, strict=True)]
        stays = (start & places).equals(0)
        words = [choose(stays, *both) for both in zip(words, moved, strict=False)]
    return words[:2]


def _high_product(a: Value, b: Value) -> Value:
    middle = (a >> 32) * (b & _LOW) + ((a & _LOW) * (b & _LOW) >> 32)
    other = (a & _LOW) * (b >> 32) + (middle & _LOW)
    return (a >> 32) * (b >> 32) + (middle >> 32) + (other >> 32)
