"""Seeding torch's own generators from keys."""

import os
from typing import TYPE_CHECKING

from opake._core.keys import RngKey, seed_of
from opake._core.optional import require
from opake.random._folding import fold_in

if TYPE_CHECKING:
    import torch

_DETERMINISTIC_WORKSPACES = (":4096:8", ":16:8")


def generator_from_key(rng_key: RngKey) -> "torch.Generator":
    """Make a CPU ``torch.Generator`` whose ``initial_seed()`` is ``rng_key.seed``.

    This is for torch functions that take a generator. It yields torch's values, not opake's.
    torch's CPU generator uses only the low 32 bits of its seed, so distinct keys start to collide
    after some 65,000 uses. Nothing in opake draws through it.

    Parameters
    ----------
    rng_key : RngKey
        The key whose seed it gets.

    Examples
    --------
    >>> generator_from_key(key(42)).initial_seed()
    42
    """
    seed = seed_of(rng_key, "rng_key")
    generator: torch.Generator = require("torch", "torch").Generator().manual_seed(seed)
    return generator


def set_reproducible_pytorch_seed(key_val: RngKey) -> None:
    """Seed torch's CPU and CUDA generators from a key, and make its algorithms deterministic.

    The seed is ``fold_in(key_val, "opake.torch.seed").seed``, apart from your own draws. This
    also sets ``cudnn.deterministic``, clears ``cudnn.benchmark``, turns on
    ``torch.use_deterministic_algorithms``, and sets ``CUBLAS_WORKSPACE_CONFIG`` unless it already
    holds a deterministic value. Call it before the first CUDA operation, which reads that variable.

    Parameters
    ----------
    key_val : RngKey
        The key to derive the seed from.

    Examples
    --------
    >>> import torch
    >>> set_reproducible_pytorch_seed(key(42))
    >>> first = torch.rand(3)
    >>> set_reproducible_pytorch_seed(key(42))
    >>> torch.equal(torch.rand(3), first)
    True
    """
    seed_of(key_val, "key_val")
    torch = require("torch", "torch")
    if os.environ.get("CUBLAS_WORKSPACE_CONFIG") not in _DETERMINISTIC_WORKSPACES:
        os.environ["CUBLAS_WORKSPACE_CONFIG"] = _DETERMINISTIC_WORKSPACES[0]
    torch.manual_seed(fold_in(key_val, "opake.torch.seed").seed)  # seeds every device
    torch.backends.cudnn.deterministic = True
    torch.backends.cudnn.benchmark = False
    torch.use_deterministic_algorithms(True)
