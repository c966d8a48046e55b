"""Arrays whose items must not be read. Even a key's seed may be one, so this lies in the core."""

import sys
from typing import Any

import numpy as np

from opake.exceptions import InputTypeError

NO_MEMORY = "is freed, functional, or too small"


def is_tensor(value: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def lacks_memory(tensor: Any) -> bool:
    """FSDP, for one, frees a tensor's storage and keeps its shape. torch reads it regardless."""
    extent = tensor.numel()
    if extent == 0:
        return False
    if not tensor.is_contiguous():
        extent = 1 + sum((n - 1) * s for n, s in zip(tensor.shape, tensor.stride(), strict=True))
    start = tensor.storage_offset() * tensor.itemsize
    end = start + extent * tensor.itemsize
    return bool(tensor.data_ptr() <= start or end > tensor.untyped_storage().nbytes())


def check_stored(tensor: Any) -> None:
    """Raises as torch does for the meta and sparse tensors that it will not read."""
    dense = tensor.layout == sys.modules["torch"].strided and not tensor.is_meta
    if dense and lacks_memory(tensor):
        raise RuntimeError(f"its storage {NO_MEMORY}")


def check_unmasked(value: object, name: str) -> None:
    """NumPy's conversions drop a mask, and give whatever lies under it."""
    if type(value) is np.ndarray or not isinstance(value, np.ndarray):
        return
    # Records are refused for their type, and NumPy cannot test their masks.
    if value.dtype.names is None and np.ma.is_masked(value):
        raise InputTypeError(f"{name} has masked values; replace them first, as with filled()")
