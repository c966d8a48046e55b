"""Reads the `device` argument."""

import re

from opake._core.checks import wrong_type
from opake._core.unreadable import is_tensor
from opake.exceptions import ConfigurationError

_DEVICE = re.compile(r"cpu(?::0)?|(cuda)(?::([0-9]{1,9}))?")


def is_cupy_device(device: object) -> bool:
    return type(device).__name__ == "Device" and type(device).__module__.startswith("cupy")


def device_index(device: object) -> tuple[bool, int | None]:
    """Whether `device` is a GPU, and its index if it gives one."""
    if is_cupy_device(device):
        return True, device.id  # type: ignore[attr-defined]
    if is_tensor(device) or (not isinstance(device, str) and type(device).__module__ != "torch"):
        raise wrong_type("device", "a string, a torch.device or a cupy.cuda.Device", device)
    match = _DEVICE.fullmatch(str(device))
    if match is None:
        raise ConfigurationError(f"device must be 'cpu', 'cuda' or 'cuda:N', not {str(device)!r}")
    return bool(match[1]), int(match[2]) if match[2] else None
