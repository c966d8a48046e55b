"""Lemire's bounded integers on the device. A range is a span less one."""

import functools
import operator
from collections.abc import Callable

from opake._cuda.philox import Block, pairs
from opake._cuda.values import Value, choose, repeated_while, replaced_if

_RETRY_STEP = 2**56
_LAST_RETRY = 255


def short(block: Block, ranges: list[Value]) -> list[Value]:
    """Four values from zero, for 32-bit ranges."""
    return _bounded(block, Block.words, ranges)


def long(block: Block, ranges: list[Value]) -> list[Value]:
    """Two values from zero, for 64-bit ranges that are all past 32 bits."""
    return _bounded(block, lambda tried: pairs(tried.words()), ranges)


def mixed(block: Block, ranges: list[Value]) -> list[Value]:
    """The same for any ranges. A short one takes a single word, from elsewhere in the stream."""
    are_short = [each < 2**32 for each in ranges]
    values = long(block, ranges)

    def single_words(tried: Block) -> list[Value]:
        words, even = tried.words(), (block.number & 1).equals(0)
        return [choose(even, words[k], words[k + 2]) for k in (0, 1)]

    def with_short_ones() -> list[Value]:
        halfway = block._replace(number=block.number >> 1)
        shorts = _bounded(halfway, single_words, [each.resized(32) for each in ranges])
        return [choose(are_short[k], shorts[k].resized(64), values[k]) for k in (0, 1)]

    return replaced_if(are_short[0] | are_short[1], values, with_short_ones)


def _bounded(
    block: Block, bits_of: Callable[[Block], list[Value]], ranges: list[Value]
) -> list[Value]:
    spans = [each + 1 for each in ranges]  # a full span wraps to 0, and keeps all its bits
    limits = [~each % choose(span > 0, span, 1) for each, span in zip(ranges, spans, strict=True)]

    def rejected(bits: list[Value]) -> list[Value]:
        return [x * span < limit for x, span, limit in zip(bits, spans, limits, strict=True)]

    def unfinished(state: list[Value]) -> Value:
        retries, *bits = state
        any_rejected: Value = functools.reduce(operator.or_, rejected(bits))
        return any_rejected & (retries < _LAST_RETRY)

    def retry(state: list[Value]) -> list[Value]:
        retries, *bits = state
        fresh = bits_of(block.later((retries + 1) * _RETRY_STEP))
        return [retries + 1, *map(choose, rejected(bits), fresh, bits)]

    _, *accepted = repeated_while(unfinished, [block.number.like(0), *bits_of(block)], retry)
    return [choose(s > 0, x.high_product(s), x) for x, s in zip(accepted, spans, strict=True)]
