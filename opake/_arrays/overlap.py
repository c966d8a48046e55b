"""Whether elements share memory, within one array or between two, whichever libraries own them."""

import itertools
import math
from collections.abc import Iterator, Sequence
from types import SimpleNamespace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from opake._core.views import View, byte_strides

# The exact question is NP-hard. Layouts that take longer than this count as shared.
_MAX_WORK = 10**6

# Up to this many arrays are quicker to compare in pairs than to sort apart.
_FEW = 8

#: A first address, the one past the last, and the index of an array.
_Span: TypeAlias = tuple[int, int, int]


def overlaps_itself(array: View) -> bool:
    if array.strides is None or 0 in array.shape:
        return False
    extent = array.type.size
    for stride, length in sorted(zip(map(abs, array.strides), array.shape, strict=True)):
        if length > 1 and stride < extent:
            return _interleaved_axes_collide(as_bytes(array))
        extent += stride * (length - 1)
    return False


def first_shared_pair(arrays: Sequence[View]) -> tuple[int, int] | None:
    """The indices of two arrays with a byte in common. Interleaved views have none."""
    pending = [[(*byte_bounds(a), i) for i, a in enumerate(arrays) if 0 not in a.shape]]
    while pending:
        spans = sorted(pending.pop())
        groups = _connected(spans)
        if len(groups) == 1 and len(spans) > _FEW:
            groups = next(_interleaved_groups(arrays, spans), groups)
        if len(groups) != 1:
            pending += [group for group in reversed(groups) if len(group) > 1]
        elif pair := _compare_pairs(arrays, spans):
            return pair
    return None


def _connected(spans: list[_Span]) -> list[list[_Span]]:
    """Splits sorted spans at each point that none of them crosses."""
    groups: list[list[_Span]] = []
    reach = 0
    for span in spans:
        if not groups or span[0] >= reach:
            groups.append([])
        groups[-1].append(span)
        reach = max(reach, span[1])
    return groups


def _interleaved_groups(arrays: Sequence[View], spans: list[_Span]) -> Iterator[list[list[_Span]]]:
    """Ways to split arrays whose addresses differ modulo some stride, as a matrix's columns do."""
    by_index = {span[2]: span for span in spans}
    axes = {index: _moving_axes(arrays[index]) for index in by_index}
    strides = sorted({stride for own in axes.values() for stride, _ in own}, reverse=True)
    for period in dict.fromkeys(itertools.accumulate(strides, math.gcd)):
        arcs = []
        for start, end, index in spans:
            turns = sum([stride * (n - 1) for stride, n in axes[index] if stride % period == 0])
            arcs.append((start % period, start % period + end - start - turns, index))
        groups = _connected(sorted(arcs))
        # Only the last group can pass the end of the period, and so reach the first ones.
        wrapped = max([end for _, end, _ in groups[-1]]) - period
        last = groups.pop()
        last += [arc for group in groups if group[0][0] < wrapped for arc in group]
        if apart := [group for group in groups if group[0][0] >= wrapped]:
            yield [[by_index[index] for *_, index in group] for group in (*apart, last)]


def _moving_axes(array: View) -> list[tuple[int, int]]:
    axes = zip(byte_strides(array), array.shape, strict=True)
    return [(abs(stride), length) for stride, length in axes if stride and length > 1]


def _compare_pairs(arrays: Sequence[View], spans: list[_Span]) -> tuple[int, int] | None:
    unfinished: list[tuple[int, int, NDArray[Any]]] = []
    for start, end, index in spans if len(spans) > 1 else ():
        layout = as_bytes(arrays[index])
        unfinished = [each for each in unfinished if each[0] > start]
        for _, other, other_layout in unfinished:
            if _share_memory(other_layout, layout):
                return min(other, index), max(other, index)
        unfinished.append((end, index, layout))
    return None


def byte_bounds(array: View) -> tuple[int, int]:
    """The lowest address of an array that is not empty, and the one past its highest."""
    if array.strides is None:
        return array.pointer, array.pointer + math.prod(array.shape) * array.type.size
    start, end = array.pointer, array.pointer + array.type.size
    for length, stride in zip(array.shape, array.strides, strict=True):
        if stride < 0:
            start += (length - 1) * stride
        else:
            end += (length - 1) * stride
    return start, end


def _interleaved_axes_collide(layout: NDArray[Any]) -> bool:
    while layout.ndim:
        if _share_memory(layout[:1], layout[1:]):
            return True
        layout = layout[0, ...]
    return False


def _share_memory(first: NDArray[Any], second: NDArray[Any]) -> bool:
    # CUDA gives the host and every device one address space, so addresses alone decide.
    try:
        return np.shares_memory(first, second, _MAX_WORK)  # type: ignore[arg-type, unused-ignore]
    except np.exceptions.TooHardError:
        return True


def as_bytes(array: View) -> NDArray[Any]:
    """A NumPy array of untyped items at the same addresses. One on a GPU must never be read."""
    interface = {
        "version": 3,
        "data": (array.pointer, False),
        "shape": array.shape,
        "strides": array.strides,
        "typestr": f"|V{array.type.size}",
    }
    return np.asarray(SimpleNamespace(__array_interface__=interface, keeps_alive=array))
