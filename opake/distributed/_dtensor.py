"""Fills a torch DTensor, each rank its own shard."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias, TypeVar

import numpy as np

from opake import _arrays
from opake._core.checks import wrong_type
from opake._core.eager import eager
from opake._core.keys import Key
from opake._core.optional import require
from opake._planning.selection import offsets
from opake.distributed._split_draw import split_draw, unbound
from opake.exceptions import ConfigurationError

Tensor = TypeVar("Tensor")

#: The indices that a rank holds along one axis, in the order in which it stores them.
Runs: TypeAlias = list[range]


def fill_dtensor(draw: Callable[..., Any], key: Key, tensor: Tensor, **parameters: Any) -> Tensor:
    """Fill a DTensor in place, so that the whole equals the same draw on one device.

    Call it on every rank with the same arguments. Each rank draws only its own shard, and nothing
    is communicated.

    Parameters
    ----------
    draw : callable
        An element-wise draw of `opake.random`, such as `normal`, or a function with its arguments.
    key : RngKey or SecretKey
    tensor : torch.distributed.tensor.DTensor
        Its placements may be ``Shard``, ``Replicate``, and the strided shards that FSDP makes over
        tensor parallelism. Others, such as ``Partial``, are refused. If it requires grad, call
        this under ``torch.no_grad()``.
    **parameters
        The draw's parameters and `offset`. Arrays broadcast against the whole tensor, and an array
        of offsets has the shape of its leading axes. A vector draw's classes are its last axis.

    Returns
    -------
    DTensor
        `tensor`.
    """
    _fill(draw, key, tensor, parameters)
    return tensor


@eager
def _fill(draw: Callable[..., Any], key: Key, tensor: Any, parameters: dict[str, Any]) -> None:
    torch = require("torch", "torch")
    if not isinstance(tensor, require("torch.distributed.tensor", "torch").DTensor):
        raise wrong_type("tensor", "a DTensor (a draw's `out` takes other tensors)", tensor)
    draw, parameters = unbound(draw, parameters)
    shape, offset = tuple(tensor.shape), offsets(parameters.pop("offset", 0))
    if np.shape(offset) != shape[: np.ndim(offset)]:
        raise ConfigurationError(
            f"offset has shape {np.shape(offset)}, with which tensor's shape {shape} must begin"
        )
    # Everything that all ranks can refuse alike comes first.
    held = _held_indices(tensor)
    local = tensor.to_local()
    _arrays.writable(local, "tensor")
    whole = split_draw(draw, key, shape, offset, parameters, local)
    if np.ndim(offset) > len(whole.shape):
        raise ConfigurationError("offset must have no axis for the classes of a vector draw")
    if held is None:
        return
    expected = tuple([sum(map(len, runs)) for runs in held])
    if tuple(local.shape) != expected and (local.numel() or 0 not in expected):
        raise ConfigurationError(
            f"tensor's shard on this rank has shape {tuple(local.shape)}, but its placements "
            f"give {expected}; shards must be split as torch.chunk splits"
        )
    torch.autograd.graph.increment_version(tensor)
    for block in itertools.product(*map(_slice_pairs, held)):
        in_whole, in_shard = tuple([pair[0] for pair in block]), [pair[1] for pair in block]
        whole.block(in_whole, out=local[(*in_shard, ...)])


def _held_indices(tensor: Any) -> list[Runs] | None:
    """What this rank holds along each axis, or None if it is outside the mesh."""
    types = require("torch.distributed.tensor.placement_types", "torch")
    mesh, placements = tensor.device_mesh, tensor.placements
    for placement in placements:
        # A subclass may lay its data out in any way.
        if type(placement) not in (types.Replicate, types.Shard, types._StridedShard):
            raise ConfigurationError(
                f"tensor has the placement {placement!r}; only shards and replicas can be filled"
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


def _slice_pairs(runs: Runs) -> Iterator[tuple[slice, slice]]:
    """Where each run lies in the whole tensor, and where in the shard."""
    stored = 0
    for run in runs:
        yield slice(run.start, run.stop), slice(stored, stored + len(run))
        stored += len(run)
