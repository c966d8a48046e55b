"""A stream for each row of a tensor's last axis, so that padding moves no value."""

from collections.abc import Sequence

import torch

from opake.random import offsets

#: Odd numbers without a pattern, so that no two places add up to one offset (docs/spec/torch.md).
#: The first is for a module's successive draws, and the others are for the axes.
STRIDES = [int(each) | 1 for each in offsets(range(65)).view("int64")]


def spread(rows: torch.Tensor, shape: Sequence[int], axis: int = 0) -> torch.Tensor:
    """An offset for each row of `shape`'s last axis. The axes of `rows` start at `axis`."""
    ndim = max(len(shape) - 1, axis + rows.ndim)
    result = rows[(None,) * axis + (...,) + (None,) * (ndim - axis - rows.ndim)].long()
    others = [each for each in range(ndim) if not axis <= each < axis + rows.ndim]
    for number, other in enumerate(others, 1):
        steps = torch.arange(shape[other], device=rows.device) * STRIDES[number]
        result = result + steps[(...,) + (None,) * (ndim - other - 1)]
    return result
