"""A key's streams as tensors, with known answers among them that show a runtime to be exact.

The known blocks go through the very nodes that the others do. So no optimiser can fold the check
without folding the draw, and no later conversion can change one without the other.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from opake.onnx import _limbs, _transforms
from opake.onnx._builder import Value
from opake.onnx._checks import Checks
from opake.random import RngKey

# With fewer, a fault in one normal of twenty could pass.
_KNOWN_BLOCKS = 64
_KNOWN_OFFSET = 0x9E3779B93F4A7C15


class Rows(NamedTuple):
    """Each row has its own offset. A draw with a scalar offset is one row."""

    #: These have shape [1].
    number: Value
    length: Value
    #: One for each row.
    offsets: Value


class Stream:
    """The elements of every row, where a block makes `per_block` of them.

    Block ``b`` lies at position ``b`` of a last axis, and a block's elements along two axes before
    it, so that every operator runs over long rows and one transpose puts the result in order.
    Until they are `settled`, flat values start with the known ones, and have some to spare.
    """

    def __init__(self, seed: int, rows: Rows, per_block: int, checks: Checks) -> None:
        self._seed, self._rows, self._per_block, self._checks = seed, rows, per_block, checks
        self._blocks = rows.length / per_block + 1  # never 0, which runtimes expand wrongly
        is_narrow = rows.offsets.builder.is_narrow
        self._known_offset = _KNOWN_OFFSET % (_limbs.LIMIT if is_narrow else 2**64)
        if is_narrow:
            checks.require(
                rows.length * rows.number < 2**24, "with int32=True, a draw has under 2^24 elements"
            )
        grid = rows.number.apply("Concat", self._blocks, axis=0)
        numbers = grid.like(0).apply("Range", self._blocks.reshape([]), 1)
        counters = []
        for own, known in [
            (rows.offsets.apply("Unsqueeze", grid.like([1])), [self._known_offset] * _KNOWN_BLOCKS),
            (numbers, range(_KNOWN_BLOCKS)),
        ]:
            flat = (
                own.cast(np.int32 if is_narrow else np.uint64).apply("Expand", grid).reshape([-1])
            )
            counters.append(flat.like(known).apply("Concat", flat, axis=0).reshape([1, 1, -1]))
        self._words: Sequence[Any] = (_limbs if is_narrow else _transforms).philox(seed, *counters)

    def bits(self, lowest: int, count: int, dtype: Any) -> Value:
        """Some of the bits of each word."""
        words = _stack(self._words, axis=0)
        shifted = words >> lowest if lowest else words
        return _in_order((shifted if lowest + count == 32 else shifted & 2**count - 1).cast(dtype))

    def unit_uniform(self, dtype: Any) -> Value:
        if dtype == np.float32:
            return self.bits(8, 24, dtype) * 2.0**-24
        a, b = _pairs(self._words)
        return _in_order((((a >> 5) << 26) + (b >> 6)).cast(dtype) * 2.0**-53)

    def standard_normal(self, dtype: Any) -> Value:
        if dtype == np.float32:
            pair = _transforms.normal_pair32(*_pairs(self._words))
        else:
            pair = _transforms.normal_pair64(*self._words)
        return _in_order(_stack(pair, axis=1))

    def settled(self, values: Value, draw: Callable[..., NDArray[Any]]) -> Value:
        """The rows' own values, flat. The known ones must equal those of the keyed `draw`."""
        rows, count = self._rows, _KNOWN_BLOCKS * self._per_block
        expected = draw(RngKey(self._seed), count, offset=self._known_offset)
        self._checks.require_answers(values, expected)
        spare_length = self._blocks * self._per_block
        own = stretch(values, count, rows.number * spare_length + count)
        grid = own.reshape(rows.number.apply("Concat", spare_length, axis=0))
        one = rows.length.like([1])
        return grid.apply("Slice", one.like([0]), rows.length, one).reshape([-1])


def stretch(values: Value, start: int | Value, end: int | Value) -> Value:
    """Part of the first axis."""
    bounds = [
        x if isinstance(x, Value) else values.builder.constant([x], np.int64) for x in (start, end)
    ]
    return values.apply("Slice", *bounds)


def _in_order(elements: Value) -> Value:
    return elements.apply("Transpose", perm=[2, 0, 1]).reshape([-1])


def _stack(values: Sequence[Any], axis: int) -> Any:
    return values[0].apply("Concat", *values[1:], axis=axis)


def _pairs(words: Sequence[Any]) -> tuple[Any, Any]:
    return _stack(words[0::2], axis=0), _stack(words[1::2], axis=0)
