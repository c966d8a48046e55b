"""Reads `offset` and `region`, which select the streams and the elements of a draw."""

from collections.abc import Mapping
from dataclasses import replace
from types import EllipsisType
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from opake._core.checks import Integer, integer, integer_between, is_index, unsigned64, wrong_type
from opake._core.views import View, byte_strides, row_major
from opake._planning.operands import array_operand, holding_integers, whole_numbers, wrapped
from opake.exceptions import ConfigurationError

_Index: TypeAlias = slice | Integer | EllipsisType
Region: TypeAlias = _Index | tuple[_Index, ...]


class Selection(NamedTuple):
    """A strided part of the logical array, in element indices."""

    shape: tuple[int, ...]
    start: int
    steps: tuple[int, ...]


def offsets(offset: object) -> Any:
    """One offset as an int, or several as an array of any integer type. A `View` stays one."""
    if isinstance(offset, View):
        return holding_integers(offset, "offset")
    if isinstance(offset, (int, np.generic)):
        return unsigned64(offset, "offset")
    numbers = whole_numbers(offset, "offset")
    if numbers.dtype == object:
        for number in numbers.ravel():
            unsigned64(number, "offset")
    return wrapped(numbers) if numbers.ndim else int(numbers) % 2**64


def check_unambiguous(
    rows: tuple[int, ...], shapes: Mapping[str, tuple[int, ...]], common: tuple[int, ...]
) -> None:
    """Without `shape`, a parameter that starts with the offsets' axes may be meant to pair up."""
    for name, shape in shapes.items():
        if rows and shape[: len(rows)] == rows:
            raise ambiguity(name, rows, shape, common)


def ambiguity(
    name: str, rows: tuple[int, ...], shape: tuple[int, ...], common: tuple[int, ...]
) -> ConfigurationError:
    return ConfigurationError(
        f"offset has shape {rows} and {name} has shape {shape}, so the call is ambiguous. Pass "
        f"shape={common[len(rows) :]} to give each row its own offset, or shape={common} to draw "
        "all the rows at every offset"
    )


def per_row(streams: View | NDArray[Any], row_axes: int) -> View:
    """Offsets that broadcast along so many more axes."""
    if not isinstance(streams, View):
        return array_operand(streams[(..., *[None] * row_axes)])
    strides = byte_strides(streams) + (0,) * row_axes
    return replace(streams, shape=streams.shape + (1,) * row_axes, strides=strides)


def select(shape: tuple[int, ...], region: object) -> Selection:
    lengths, steps, start = [], [], 0
    for index, length, step in zip(_per_axis(region, shape), shape, row_major(shape), strict=True):
        if isinstance(index, slice):
            picked = range(length)[_checked_slice(index)]
            lengths.append(len(picked))
            steps.append(step * picked.step if len(picked) > 1 else 0)
            start += step * picked.start if picked else 0
        elif is_index(index):
            position = integer_between(index, "an index in region", -length, length - 1)
            start += step * (position % length)
        else:
            raise wrong_type("region", "made of slices, integers and one ellipsis", index)
    return Selection(tuple(lengths), start, tuple(steps))


def positions_in(length: int, region: object) -> tuple[tuple[int, ...], range | NDArray[np.int64]]:
    """The shape of a region of one axis, and its positions. It may be an array of them."""
    if not isinstance(region, list | range) and not getattr(region, "ndim", 0):
        shape, start, steps = select((length,), region)
        count, step = (shape[0], steps[0] or 1) if shape else (1, 1)
        return shape, range(start, start + count * step, step)
    # A copy, since a position that another thread moved out of range might never come back into it.
    numbers = np.array(whole_numbers(region, "region"), order="C")
    if numbers.size == 0:
        return numbers.shape, range(0)
    lowest, highest = int(numbers.min()), int(numbers.max())
    for position in (lowest, highest):
        integer_between(position, "an index in region", -length, length - 1)
    flat = numbers.astype(np.int64, copy=False).reshape(-1)
    return numbers.shape, np.where(flat < 0, flat + length, flat) if lowest < 0 else flat


def _per_axis(region: object, shape: tuple[int, ...]) -> list[object]:
    indices = list(region) if isinstance(region, tuple) else [region]
    gap = [index is ... for index in (*indices, ...)].index(True)
    before, after = indices[:gap], indices[gap + 1 :]
    missing = len(shape) - len(before) - len(after)
    if missing < 0:
        raise ConfigurationError(f"region has more indices than shape {shape} has axes")
    return [*before, *[slice(None)] * missing, *after]


def _checked_slice(index: slice) -> slice:
    start, stop, step = [
        None if part is None else integer(part, "each bound in region")
        for part in (index.start, index.stop, index.step)
    ]
    if step == 0:
        raise ConfigurationError("a slice in region has a step of zero")
    return slice(start, stop, step)
