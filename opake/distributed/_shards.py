"""Which elements of a DTensor this rank holds, and where it stores them."""

import itertools
import math
import sys
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias

from opake._core.optional import require
from opake._core.views import View, byte_strides
from opake.exceptions import ConfigurationError

#: The indices that a rank holds along one axis, in the order in which it stores them.
Runs: TypeAlias = list[range]


class Block(NamedTuple):
    """A box of elements, and its first corner in the whole array and in the shard."""

    shape: tuple[int, ...]
    in_whole: tuple[int, ...]
    in_shard: tuple[int, ...]

    @classmethod
    def all_of(cls, shape: tuple[int, ...]) -> "Block":
        return cls(shape, (0,) * len(shape), (0,) * len(shape))

    def slices(self, corner: tuple[int, ...]) -> tuple[slice, ...]:
        return tuple([slice(a, a + n) for a, n in zip(corner, self.shape, strict=True)])

    def of(self, array: View, corner: tuple[int, ...]) -> View:
        if array.shape == self.shape:
            return array
        strides = byte_strides(array)
        distance = sum([a * stride for a, stride in zip(corner, strides, strict=True)])
        return replace(array, pointer=array.pointer + distance, shape=self.shape, strides=strides)

    def pieces(self, most: int) -> Iterator["Block"]:
        """Smaller blocks, of at most so many elements."""
        if math.prod(self.shape) <= most:
            yield self
            return
        axis = next(axis for axis, length in enumerate(self.shape) if length > 1)
        step = max(1, most // math.prod(self.shape[axis + 1 :]))
        for begin in range(0, self.shape[axis], step):
            shape, in_whole, in_shard = map(list, self)
            shape[axis] = min(step, shape[axis] - begin)
            in_whole[axis] += begin
            in_shard[axis] += begin
            yield from Block(tuple(shape), tuple(in_whole), tuple(in_shard)).pieces(most)


def is_dtensor(value: object) -> bool:
    return isinstance(value, getattr(sys.modules.get("torch.distributed.tensor"), "DTensor", ()))


def blocks_of(
    tensor: Any, local_shape: tuple[int, ...], name: str, is_linear: bool = False
) -> list[Block]:
    """The blocks that make up this rank's shard. There are none outside the mesh.

    A linear change can be made to each term of a pending sum, as to a replica.
    """
    held = _held_indices(tensor, name, is_linear)
    if held is None:
        return []
    expected = tuple([sum(map(len, runs)) for runs in held])
    if local_shape != expected and not (0 in local_shape and 0 in expected):
        raise ConfigurationError(
            f"{name}'s shard on this rank has shape {local_shape}, but its placements "
            f"give {expected}; shards must be split as torch.chunk splits"
        )
    boxes = itertools.product(*map(_placed, held))
    return [Block(*[tuple([side[n] for side in box]) for n in range(3)]) for box in boxes]


def _held_indices(tensor: Any, name: str, is_linear: bool) -> list[Runs] | None:
    """What this rank holds along each axis, or None if it is outside the mesh."""
    types = require("torch.distributed.tensor.placement_types", "torch")
    mesh, sums = tensor.device_mesh, [types.Partial()] if is_linear else []
    placements = [types.Replicate() if each in sums else each for each in tensor.placements]
    for placement in placements:
        # A subclass may lay its data out in any way.
        if type(placement) not in (types.Replicate, types.Shard, types._StridedShard):
            raise ConfigurationError(
                f"{name} has the placement {placement!r}; only shards and replicas can be drawn for"
            )
    coordinate = mesh.get_coordinate()
    if coordinate is None:
        return None
    held = [[range(length)] if length else [] for length in tensor.shape]
    for placement, ranks, rank in zip(placements, mesh.shape, coordinate, strict=True):
        if type(placement) is types.Replicate:
            continue
        # A strided shard takes its share from each of several pieces.
        pieces = placement.split_factor if type(placement) is types._StridedShard else 1
        runs = held[placement.dim]
        held[placement.dim] = [
            run
            for piece in range(pieces)
            for run in _chunk(_chunk(runs, pieces, piece), ranks, rank)
        ]
    return held


def _chunk(runs: Runs, count: int, index: int) -> Runs:
    """Chunk `index` of `count`, as torch.chunk splits: the last ones are short or empty."""
    size = -(-sum(map(len, runs)) // count)
    start, kept = index * size, []
    for run in runs:
        kept.append(run[max(start, 0) : max(start + size, 0)])
        start -= len(run)
    return [run for run in kept if run]


def _placed(runs: Runs) -> Iterator[tuple[int, int, int]]:
    """Each run's length, and where it starts in the whole tensor and in the shard."""
    stored = 0
    for run in runs:
        yield len(run), run.start, stored
        stored += len(run)
