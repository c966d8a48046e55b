"""Runs an operator that changes a tensor on each rank's shard of a DTensor."""

from collections.abc import Callable
from typing import Any

import torch
from torch.distributed.tensor import DTensor

from opake._planning.selection import select
from opake.distributed._shards import Block, blocks_of
from opake.exceptions import ConfigurationError
from opake.torch._operators import Arguments


def run_on_shards(whole: Any, part: Any, check: Callable[[Arguments], None]) -> None:
    """`part` has the arguments of `whole`, and then a region."""
    names = [each.name for each in whole._schema.arguments]
    is_linear = whole.name() == "opake::dropout"

    def rule(cls: Any, func: Any, types: Any, args: Any, kwargs: Any) -> DTensor:
        given = dict(zip(names, args, strict=True))
        check(given)
        x = given["x"]
        if not isinstance(x, DTensor):
            raise ConfigurationError("an offset or std can be a DTensor only if the values are one")
        local = x._local_tensor
        result = torch.empty_like(local, dtype=given.get("dtype"))
        for block in blocks_of(x, tuple(local.shape), "x", is_linear=is_linear):
            result[block.slices(block.in_shard)] = part(*_for_block(given, block).values())
        layout: Arguments = {"shape": x.shape, "stride": x.stride()}
        return DTensor.from_local(result, x.device_mesh, x.placements, **layout)

    torch.library.register_torch_dispatch(whole, DTensor, rule)


def _for_block(given: Arguments, block: Block) -> Arguments:
    x, in_whole = given["x"], block.slices(block.in_whole)
    rows = 0 if given["offsets"] is None else given["offsets"].ndim
    _, start, steps = select(tuple(x.shape[rows:]), in_whole[rows:])
    own = given | {"x": x._local_tensor[block.slices(block.in_shard)], "region": [start, *steps]}
    if given["offsets"] is not None:
        own["offsets"] = _replica(given["offsets"], "offset")[in_whole[:rows]]
    if (std := given.get("std_tensor")) is not None:
        if isinstance(std, DTensor) and (std.shape, std.placements) == (x.shape, x.placements):
            own["std_tensor"] = std._local_tensor[block.slices(block.in_shard)]
        else:
            own["std_tensor"] = _replica(std, "std").expand(x.shape)[in_whole]
    return own


def _replica(tensor: torch.Tensor, name: str) -> torch.Tensor:
    if not isinstance(tensor, DTensor):
        return tensor
    if not all(each.is_replicate() for each in tensor.placements):
        raise ConfigurationError(f"{name} must be whole on each rank, not {tensor.placements}")
    return tensor._local_tensor
