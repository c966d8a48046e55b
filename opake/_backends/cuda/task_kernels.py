"""What each task does for one item. docs/spec/sampling.md has the values."""

import math
import sys
from collections.abc import Callable
from typing import NamedTuple

from opake._backends.cuda.items import Item
from opake._backends.cuda.orders import END, Order, Place, precedes, rank_of
from opake._backends.cuda.tasks import Task
from opake._backends.cuda.teams import Team
from opake._backends.llvm import formulas
from opake._backends.llvm.flow import (
    change_atomically,
    load,
    repeated,
    repeated_while,
    replaced_if,
    store,
    when,
)
from opake._backends.llvm.registers import Register, choose
from opake._backends.llvm.words import Block
from opake._core.coefficients import MULTIPLIERS
from opake._core.control import Body
from opake._core.distribution import LIMIT_FLAG
from opake._core.dtypes import TYPES

Registers = list[Register]


class Context(NamedTuple):
    task: Task
    team: Team
    key: Registers

    def origin(self, offset: Register) -> Block:
        return Block(self.task.cipher, self.key, offset, offset.like(0))

    def drawn(self, number: int, reals: Registers, offset: Register, index: Register) -> Register:
        """An element of one of the task's formulas."""
        record = self.task.formulas[number].record(TYPES["float64"])
        assert isinstance(record.result, Body)
        given = dict(zip(record.operands, map(Register.as_bits, reals), strict=True))
        return formulas.element(record.result, given, self.origin(offset), index)

    def exp(self, x: Register, lowest: float) -> Register:
        """The task's first formula, and 0 below `lowest`."""
        unused = x.as_bits()
        return choose(x < lowest, x.like(0.0), self.drawn(0, [x], unused, unused))


def _raise_flags(word: Item, flags: Register) -> None:
    # Threads would queue for the word if each wrote what it already holds.
    with when(flags > 0), when(flags & ~load(word.at, 64)[0] > 0):
        change_atomically("or", word.at, flags)


def check(context: Context, word: Item, *tracks: Item) -> None:
    """The tracks are each operand, and then the least and the most bits that it may have."""
    distribution = context.task.formulas[0]
    record = distribution.record(TYPES[context.task.dtype])
    operands = list(map(Item.bits, tracks[::3], distribution.operand_kinds))
    given = dict(zip(record.operands, operands, strict=True))
    (flags,) = formulas.of_operands([record.flags], given, context.origin(word.at))
    for bits, least, most in zip(operands, tracks[1::3], tracks[2::3], strict=True):
        flags |= choose((bits < least.at) | (bits > most.at), flags.like(LIMIT_FLAG), 0)
    _raise_flags(word, flags)


def gather(context: Context, out: Item, place: Item, source: Item, stride: Item) -> None:
    width = 8 * TYPES[out.type_name].size
    store(out.at, load(source.at + place.integer() * stride.at, width))


def sort_words(context: Context, out: Item, offset: Item, position: Item, length: Item) -> None:
    """One position of a short permutation."""
    origin, zero = context.origin(offset.integer()), out.at.like(0)
    order = Order(context.team, length.at, lambda index: ~origin.pair(index, zero))
    store(out.at, [order.kth(position.integer() + 1, [*map(zero.like, END)])[1] - 1])


def permute(
    context: Context, out: Item, offset: Item, position: Item, length: Item, column_bits: Item
) -> None:
    """One position of a long permutation, by the Feistel network."""
    origin, bits = context.origin(offset.integer()), column_bits.at
    keys = [word for block in range(8) for word in origin.later(block).words()]
    rows, mask = ((length.at - 1 >> bits) + 1).resized(32), ((bits.like(1) << bits) - 1).resized(32)

    def scrambled(half: Register, j: int) -> Register:
        mixed = (half ^ keys[j]) * MULTIPLIERS[0]
        return ((mixed ^ mixed >> 15) + keys[j + 1]) * MULTIPLIERS[1]

    def step(state: Registers) -> Registers:
        row, column = (state[0] >> bits).resized(32), state[0].resized(32) & mask
        for j in range(0, 32, 4):
            column = column + (scrambled(row, j) >> 32 - bits.resized(32)) & mask
            row += scrambled(column, j + 2).high_product(rows)
            row = choose(row < rows, row, row - rows)
        value = row.resized(64) << bits | column.resized(64)
        return [~(value < length.at), value]

    store(out.at, repeated([position.integer()], step))


def search(context: Context, out: Item, sums: Item, classes: Item) -> None:
    """Replace a uniform by the first class whose running sum passes that share of the total."""
    share = Item(out.at, "float64").real() * sums.later(8 * (classes.at - 1)).real()

    def halve(bounds: Registers) -> Registers:
        middle = bounds[0] + bounds[1] >> 1
        passes = sums.later(8 * middle).real() > share
        return [choose(passes, bounds[0], middle + 1), choose(passes, middle, bounds[1])]

    found = repeated_while(lambda b: b[0] < b[1], [out.at.like(0), classes.at - 1], halve)
    store(out.at, found[:1])


class _Row:
    """A row of logits, in falling order."""

    def __init__(self, context: Context, first: Item, stride: Item, classes: Item) -> None:
        self.logit: Callable[[Register], Register] = lambda c: first.later(c * stride.at).real()
        self.order = Order(context.team, classes.at, lambda c: rank_of(self.logit(c)))
        self.top = self.order.first()
        self.largest = self.logit(self.top[1] - 1)
        self.is_valid = (self.largest > -math.inf) & (self.largest < math.inf)


def add_up(context: Context, word: Item, sums: Item, *logits: Item) -> None:
    """A row's running sums. Their order is specified, so one thread adds them."""
    row, classes = _Row(context, *logits), logits[-1].at
    _raise_flags(word, (~row.is_valid).resized(64))

    def weigh(c: Register) -> None:
        store(sums.at + 8 * c, [context.exp(row.logit(c) - row.largest, -43).as_bits()])

    def add(state: Registers) -> Registers:
        total = state[1] + sums.later(8 * state[0]).real()
        store(sums.at + 8 * state[0], [total.as_bits()])
        return [state[0] + 1, total]

    context.team.each(classes, weigh)
    with when(context.team.member.equals(0)):
        repeated_while(lambda s: s[0] < classes, [classes.like(0), row.largest.like(0.0)], add)


class _Settings(NamedTuple):
    temperature: Register
    top_k: Register
    top_p: Register
    min_p: Register

    @classmethod
    def read(cls, temperature: Item, top_k: Item, top_p: Item, min_p: Item) -> "_Settings":
        count = top_k.integer()
        if top_k.type_name == "uint64":  # It would read as negative from 2**63 on.
            count = choose(count < 2**63, count, 0)
        return cls(temperature.real(), count, top_p.real(), min_p.real())

    def are_valid(self) -> Register:
        heat, zero = self.temperature, self.temperature.like(0.0)
        is_counted = self.top_k.like(-1).compare_signed("<=", self.top_k)
        are_shares = (
            (zero < self.top_p) & (self.top_p <= 1.0) & (zero <= self.min_p) & (self.min_p <= 1.0)
        )
        return (zero <= heat) & (heat < math.inf) & is_counted & are_shares


def check_logits(context: Context, word: Item, *tracks: Item) -> None:
    is_valid = _Row(context, *tracks[:3]).is_valid & _Settings.read(*tracks[3:]).are_valid()
    _raise_flags(word, (~is_valid).resized(64))


def best_class(
    context: Context, out: Item, offset: Item, start: Item, unit: Item, *tracks: Item
) -> None:
    """`unit` is the mass of the top class. A bad row gets the lowest int64."""
    row, settings = _Row(context, *tracks[:3]), _Settings.read(*tracks[3:])
    is_valid = row.is_valid & settings.are_valid()
    _, number = replaced_if(
        is_valid & (settings.temperature > 0.0),
        row.top,
        lambda: _winner(context, row, settings, offset.integer(), start.at, unit.real()),
    )
    with when(context.team.member.equals(0)):
        store(out.at, [choose(is_valid, number - 1, 1 << 63)])


def _winner(
    context: Context,
    row: _Row,
    settings: _Settings,
    offset: Register,
    start: Register,
    unit: Register,
) -> Place:
    heat, order, zero = settings.temperature, row.order, start.like(0)
    top_score = row.largest / heat
    origin = choose((top_score < 2.0**24) & (top_score > -(2.0**24)), heat.like(0.0), row.largest)
    finite = [rank_of(heat.like(-sys.float_info.max)), zero.like(END[1])]
    # The comparison is unsigned, so 0 and -1 keep every class.
    kept = replaced_if(
        settings.top_k - 1 < order.length - 1, finite, lambda: order.kth(settings.top_k, finite)
    )

    def mass_through(last: Place) -> Register:
        def mass(c: Register) -> Register:
            weight = context.exp((row.logit(c) - row.largest) / heat, -40)
            return (weight * unit + 2.0**52).as_bits() & 2**52 - 1

        return order.sum_through(last, mass).converted()

    def score(c: Register) -> Registers:
        noise = context.drawn(1, [heat.like(0.0), heat.like(1.0)], offset, start + c)
        return [rank_of((row.logit(c) - origin) / heat + noise)]

    has_nucleus = settings.top_p < 1.0
    (limit,) = replaced_if(has_nucleus, [heat], lambda: [settings.top_p * mass_through(kept)])

    least = context.drawn(2, [settings.min_p], zero, zero)

    def attempt(last: Place) -> Registers:
        """A winner that is not kept rules out itself and all that come after it."""
        scores = order._replace(
            rank_at=lambda c: replaced_if(
                ~precedes(last, order.place(c)), [zero], lambda: score(c)
            )[0]
        )
        rank, number = order.place(scores.first()[1] - 1)
        is_in_doubt = has_nucleus & ~number.equals(row.top[1])
        (is_outside,) = replaced_if(
            is_in_doubt, [is_in_doubt], lambda: [limit <= mass_through([rank, number - 1])]
        )
        is_unlikely = (row.logit(number - 1) - row.largest) / heat < least
        return [is_outside | is_unlikely, rank, number - 1]

    rank, before = repeated(kept, attempt)
    return [rank, before + 1]
