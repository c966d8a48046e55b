"""Fills a torch DTensor, each rank its own shard."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from opake import _arrays
from opake._core.checks import wrong_type
from opake._core.eager import eager
from opake._core.keys import Key
from opake._core.optional import require
from opake._planning.selection import offsets
from opake.distributed._shards import blocks_of
from opake.distributed._split_draw import split_draw, unbound
from opake.exceptions import ConfigurationError

Tensor = TypeVar("Tensor")


def fill_dtensor(draw: Callable[..., Any], key: Key, tensor: Tensor, **parameters: Any) -> Tensor:
    """Fill a DTensor in place, so that the whole equals the same draw on one device.

    Call it on every rank with the same arguments. Each rank draws only its own shard, and nothing
    is communicated.

    Parameters
    ----------
    draw : callable
        An element-wise draw of `opake.random`, such as `normal`, or a function with its arguments.
    key : RngKey or SecretKey
        The same key always gives the same result.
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

    Examples
    --------
    >>> import torch.distributed as dist
    >>> from torch.distributed.tensor import Shard, empty, init_device_mesh
    >>> from opake.random import key, normal
    >>> dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
    >>> weight = empty(50, 30, device_mesh=init_device_mesh("cpu", (1,)), placements=[Shard(0)])
    >>> whole = fill_dtensor(normal, key(0), weight, std=0.02).full_tensor()
    >>> bool((whole.numpy() == normal(key(0), (50, 30), std=0.02)).all())
    True
    >>> dist.destroy_process_group()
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
    local = tensor.to_local()
    _arrays.writable(local, "tensor")
    whole = split_draw(draw, key, shape, offset, parameters, local)
    if np.ndim(offset) > len(whole.shape):
        raise ConfigurationError("offset must have no axis for the classes of a vector draw")
    blocks = blocks_of(tensor, tuple(local.shape), "tensor")
    torch.autograd.graph.increment_version(tensor)
    for block in blocks:
        whole.block(block.slices(block.in_whole), out=local[(*block.slices(block.in_shard), ...)])
