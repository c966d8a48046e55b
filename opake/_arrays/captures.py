"""Finds the CUDA graphs that are being captured.

The driver answers only for a stream that it is given, so torch and CuPy are asked for theirs.
"""

import sys

from opake._core import cuda_driver as driver
from opake._core.views import DEFAULT_STREAM
from opake.exceptions import ConfigurationError


def current(device: driver.Device) -> int | None:
    """This thread's current stream in torch or CuPy, if a graph is capturing it.

    Call this inside ``with device:``.
    """
    streams = []
    if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
        streams.append(torch._C._cuda_getCurrentRawStream(device.index))
    if cupy := sys.modules.get("cupy"):
        streams.append(cupy.cuda.get_current_stream().ptr)
    return next((s for s in streams if s > DEFAULT_STREAM and device.is_captured(s)), None)


def reaches(index: int, stream: int) -> bool:
    """Whether a graph is capturing `stream` or the current one. Asking leaves that graph valid."""
    with driver.device(index) as device:
        return device.is_captured(stream) or bool(current(device))


def refuse(index: int, stream: int, message: str) -> None:
    if reaches(index, stream):
        raise ConfigurationError(message)
