"""Philox for runtimes that narrow 64-bit integers, or pass integers through float32.

A word is held in three int32 limbs, and no number reaches 2^24.
"""

import functools
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

from opake._core import coefficients
from opake.onnx._builder import Value

#: Counters are below this. It leaves room to tell an offset that a runtime has clipped.
LIMIT = 2**30

_PLACES = (0, 11), (11, 11), (22, 10)


class _Field(NamedTuple):
    value: Value
    position: int
    width: int


class Limbs:
    """An unsigned integer, with the operations that the transforms ask of a word."""

    def __init__(self, fields: Sequence[_Field]) -> None:
        self.fields = fields

    def __rshift__(self, places: int) -> "Limbs":
        kept = []
        for value, position, width in self.fields:
            if position >= places:
                kept.append(_Field(value, position - places, width))
            elif position + width > places:
                kept.append(_Field(value / 2 ** (places - position), 0, position + width - places))
        return Limbs(kept)

    def __and__(self, mask: int) -> "Limbs":
        kept = []
        for value, position, width in self.fields:
            if own := mask >> position & 2**width - 1:
                kept.append(_Field(value if own == 2**width - 1 else value & own, position, width))
        return Limbs(kept)

    def __add__(self, number: int) -> "Limbs":
        """For a number that touches the top limb alone."""
        *lower, (value, position, width) = self.fields
        assert number % 2**position == 0
        return Limbs([*lower, _Field(value + (number >> position), position, width + 1)])

    def cast(self, dtype: Any) -> Value:
        """From the top down, so that only the last addition can round."""
        terms = [
            value.cast(dtype) * 2**position if position else value.cast(dtype)
            for value, position, _ in reversed(self.fields)
        ]
        total: Value = functools.reduce(operator.add, terms)
        return total

    def apply(self, op_type: str, *others: "Limbs", **attributes: Any) -> "Limbs":
        """An operator that only moves elements."""
        columns = zip(self.fields, *[other.fields for other in others], strict=True)
        return Limbs(
            [
                own._replace(value=own.value.apply(op_type, *[x.value for x in rest], **attributes))
                for own, *rest in columns
            ]
        )


def philox(seed: int, offset: Value, blocks: Value) -> Sequence[Limbs]:
    """The four words of each block. The counters are int32."""
    c0, c2 = _split(blocks), _split(offset)
    c1 = c3 = [blocks.like(0)] * 3
    keys = seed % 2**32, seed >> 32
    for r in range(10):
        low_p, high_p = _product(c0, coefficients.MULTIPLIERS[0])
        low_q, high_q = _product(c2, coefficients.MULTIPLIERS[1])
        k0, k1 = (key + r * step for key, step in zip(keys, coefficients.KEY_STEPS, strict=True))
        c0, c1, c2, c3 = _mixed(high_q, c1, k0), low_q, _mixed(high_p, c3, k1), low_p
    return [
        Limbs([_Field(limb, *place) for limb, place in zip(word, _PLACES, strict=True)])
        for word in (c0, c1, c2, c3)
    ]


def _limbs_of(number: int) -> list[int]:
    return [number >> position & 2**width - 1 for position, width in _PLACES]


def _split(counter: Value) -> list[Value]:
    """The mask goes first, since it leaves few enough bits for float32."""
    masks = [(2**width - 1 << position) % 2**31 for position, width in _PLACES]
    return [counter & masks[0], (counter & masks[1]) / 2**11, (counter & masks[2]) / 2**22]


def _mixed(a: Sequence[Value], b: Sequence[Value], key: int) -> list[Value]:
    return [x ^ y ^ k for x, y, k in zip(a, b, _limbs_of(key), strict=True)]


def _product(x: Sequence[Value], multiplier: int) -> tuple[list[Value], list[Value]]:
    """The low and the high word. The high word's limbs start one bit below their columns."""
    m = _limbs_of(multiplier)
    limbs: list[Value] = []
    carry: list[Value] = []
    for column, width in enumerate((11, 11, 10, 11, 11)):
        scale = 2 if column > 2 else 1
        terms = [x[i] * (m[column - i] * scale) for i in range(3) if 0 <= column - i < 3]
        total = functools.reduce(operator.add, terms + carry)
        limbs.append(total & 2**width - 1)
        carry = [total / 2**width]
    return limbs[:3], limbs[3:] + carry
