"""Coin flips, and Lemire's bounded integers. A range is a span less one."""

import functools
import operator
from collections.abc import Callable

from opake._backends.llvm.flow import repeated_while, replaced_if
from opake._backends.llvm.registers import Register, choose
from opake._backends.llvm.words import PLANE, Block, pairs
from opake._core.transforms import RARE_BITS, RARE_MARK

_LAST_RETRY = 255


def any_coin(
    block: Block, word_of: Callable[[Block], Register], first: Register, second: Register
) -> Register:
    """One element of `rare_bernoulli`. `word_of` picks its word, from `block` on."""
    word, own, limit = word_of(block), second.resized(32), first.resized(32)
    is_rare, tie = own & RARE_MARK > 0, (own & RARE_BITS - RARE_MARK) >> 1
    success = second ^ second & RARE_BITS
    result = choose(word <= choose(is_rare, tie, limit), success, 0)

    def broken_tie() -> list[Register]:
        return [choose(word_of(block.later(PLANE)) < limit, success, 0)]

    return replaced_if(is_rare & word.equals(tie), [result], broken_tie)[0]


def short(block: Block, ranges: list[Register]) -> list[Register]:
    """Four values from zero, for 32-bit ranges."""
    return _bounded(block, Block.words, ranges)


def long(block: Block, ranges: list[Register]) -> list[Register]:
    """Two values from zero, for 64-bit ranges that are all past 32 bits."""
    return _bounded(block, lambda tried: pairs(tried.words()), ranges)


def mixed(block: Block, ranges: list[Register]) -> list[Register]:
    """The same for any ranges. A short one takes a single word, from elsewhere in the stream."""
    are_short = [each < 2**32 for each in ranges]
    values = long(block, ranges)

    def single_words(tried: Block) -> list[Register]:
        words, even = tried.words(), (block.number & 1).equals(0)
        return [choose(even, words[k], words[k + 2]) for k in (0, 1)]

    def with_short_ones() -> list[Register]:
        halfway = block._replace(number=block.number >> 1)
        shorts = _bounded(halfway, single_words, [each.resized(32) for each in ranges])
        return [choose(are_short[k], shorts[k].resized(64), values[k]) for k in (0, 1)]

    return replaced_if(are_short[0] | are_short[1], values, with_short_ones)


def sequential(block: Block, ranges: list[Register]) -> list[Register]:
    """The Generator's four values, for any ranges. A long one takes its words from two planes."""

    def across_planes(tried: Block) -> list[Register]:
        return list(map(Register.below, tried.later(PLANE).words(), tried.words()))

    shorts = short(block, [each.resized(32) for each in ranges])
    longs = _bounded(block, across_planes, ranges, planes=2)
    return [
        choose(r < 2**32, a.resized(64), b) for r, a, b in zip(ranges, shorts, longs, strict=True)
    ]


def single(origin: Block, index: Register, last: Register) -> Register:
    """Element `index` alone, for any range."""

    def from_words() -> list[Register]:
        return _bounded(origin, lambda tried: [tried.word(index)], [last.resized(32)])

    def from_pairs() -> list[Register]:
        return _bounded(origin, lambda tried: [tried.pair(index, index.like(0))], [last])

    value = replaced_if(last < 2**32, [last], lambda: [from_words()[0].resized(64)])
    return replaced_if(last > 2**32 - 1, value, from_pairs)[0]


def _bounded(
    block: Block,
    bits_of: Callable[[Block], list[Register]],
    ranges: list[Register],
    planes: int = 1,
) -> list[Register]:
    spans = [each + 1 for each in ranges]  # a full span wraps to 0, and keeps all its bits
    limits = [~each % choose(span > 0, span, 1) for each, span in zip(ranges, spans, strict=True)]

    def rejected(bits: list[Register]) -> list[Register]:
        return [x * span < limit for x, span, limit in zip(bits, spans, limits, strict=True)]

    def unfinished(state: list[Register]) -> Register:
        retries, *bits = state
        any_rejected: Register = functools.reduce(operator.or_, rejected(bits))
        return any_rejected & (retries < _LAST_RETRY // planes)

    def retry(state: list[Register]) -> list[Register]:
        retries, *bits = state
        fresh = bits_of(block.later((retries + 1) * (planes * PLANE)))
        return [retries + 1, *map(choose, rejected(bits), fresh, bits)]

    _, *accepted = repeated_while(unfinished, [block.number.like(0), *bits_of(block)], retry)
    return [choose(s > 0, x.high_product(s), x) for x, s in zip(accepted, spans, strict=True)]
