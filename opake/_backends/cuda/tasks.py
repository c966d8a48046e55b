"""Kernels that are not draws: each does one thing for every item of some broadcast arrays.

This is what the host and `task_kernels` agree on. Nothing here needs CUDA.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from opake._core.distribution import Distribution
from opake._core.formula import bits_of
from opake._core.keys import Source
from opake._core.request import merged_axes
from opake._core.views import View, broadcast_strides

#: The threads of a block. Where an item is a long row, they all work on it together.
TEAM_SIZE = 256

_NO_SOURCE = Source("philox", (0,))


class Counter(NamedTuple):
    """Integers that no memory holds: the first, and what a step along each axis adds."""

    start: int
    steps: Sequence[int]


Track: TypeAlias = float | View | Counter


class Task(NamedTuple):
    """All that is fixed when a task's kernel is compiled."""

    #: The name of its function in `task_kernels`.
    draw: str
    #: For each track, the name of its items' type, or "" if it has numbers and not addresses.
    reads: tuple[str, ...]
    rank: int
    cipher: str
    has_teams: bool
    formulas: tuple[Distribution, ...]
    #: The type in which the first formula is recorded.
    dtype: str


def task_launch(
    name: str,
    shape: tuple[int, ...],
    tracks: Sequence[Track],
    source: Source = _NO_SOURCE,
    formulas: tuple[Distribution, ...] = (),
    dtype: str = "float64",
    has_teams: bool = False,
) -> tuple[Task, tuple[int, ...]]:
    """The arguments are the count of items, the key, the tracks' starts, and the axes."""
    starts, strides = zip(*[_start_and_strides(each, len(shape)) for each in tracks], strict=True)
    axes = merged_axes(shape, list(strides), ())[::-1] or [(1, *[0] * len(tracks))]
    reads = tuple([each.type.name if isinstance(each, View) else "" for each in tracks])
    arguments = math.prod(shape), *source.key_words, *starts, *[n for axis in axes for n in axis]
    task = Task(name, reads, len(axes), source.cipher, has_teams, formulas, dtype)
    return task, tuple([each % 2**64 for each in arguments])


def _start_and_strides(track: Track, ndim: int) -> tuple[int, tuple[int, ...]]:
    if isinstance(track, View):
        return track.pointer, broadcast_strides(track, ndim)
    if isinstance(track, Counter):
        return track.start, tuple(track.steps)
    return track if isinstance(track, int) else bits_of(track), (0,) * ndim
