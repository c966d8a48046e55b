"""Finds places in an order without sorting it.

A place is a rank and a number. Larger ranks come first, and ties go to the lower number. Items are
numbered from 1, so that a place can come just before any of them.
"""

import operator
from collections.abc import Callable
from typing import NamedTuple

from opake._backends.cuda.teams import Team
from opake._backends.llvm.flow import repeated, replaced_if
from opake._backends.llvm.registers import Register, choose

Place = list[Register]

_SIGN = 1 << 63
#: It comes after every item.
END = [0, _SIGN]


def rank_of(x: Register) -> Register:
    """Integers in the floats' order. Both zeros have one rank, and NaN has the highest."""
    size = x.as_bits() & _SIGN - 1
    return choose(x.equals(x), choose(x < 0.0, _SIGN - size, _SIGN + size), -1)


def precedes(a: Place, b: Place) -> Register:
    return (a[0] > b[0]) | (a[0].equals(b[0]) & (a[1] < b[1]))


def chosen(condition: Register, a: Place, b: Place) -> Place:
    return [choose(condition, *pair) for pair in zip(a, b, strict=True)]


class Order(NamedTuple):
    team: Team
    length: Register
    rank_at: Callable[[Register], Register]

    def place(self, index: Register) -> Place:
        return [self.rank_at(index), index + 1]

    def first(self) -> Place:
        return self.team.fold(
            self.length, END, self.place, lambda a, b: chosen(precedes(a, b), a, b)
        )

    def sum_through(self, last: Place, term: Callable[[Register], Register]) -> Register:
        def if_kept(index: Register) -> list[Register]:
            is_kept = ~precedes(last, self.place(index))
            return replaced_if(is_kept, [index.like(0)], lambda: [term(index)])

        return self.team.fold(self.length, [0], if_kept, lambda *p: [*map(operator.add, *p)])[0]

    def kth(self, k: Register, last: Place) -> Place:
        """Item `k`, or `last` if that comes first. This is quickselect, with pivots from a hash."""

        def step(bounds: list[Register]) -> list[Register]:
            low, high = bounds[:2], bounds[2:]

            def hashed(index: Register) -> list[Register]:
                own, mixed = self.place(index), (index + 1) * 0x9E3779B1 & 2**31 - 1
                return [
                    choose(precedes(low, own) & precedes(own, high), mixed << 32 | index, _SIGN)
                ]

            (least,) = self.team.fold(
                self.length, [_SIGN], hashed, lambda a, b: chosen(a[0] < b[0], a, b)
            )

            def narrowed() -> list[Register]:
                pivot = self.place(least & 2**32 - 1)
                reached = self.sum_through(pivot, lambda index: index.like(1))
                return [~reached.equals(k), *chosen(reached < k, pivot + high, low + pivot)]

            return replaced_if(least < _SIGN, [least < _SIGN, *bounds], narrowed)

        return repeated([k.like(-1), k.like(0), *last], step)[2:]
