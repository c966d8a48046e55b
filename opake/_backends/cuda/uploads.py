"""Copies parameter arrays to a GPU without making the host wait.

From ordinary memory, the driver may first wait for the stream. So the bytes go through
page-locked buffers, each of which is used again once its copy has run. The host waits only to
keep their total within bounds.
"""

import collections
import ctypes
from typing import Any

from numpy.typing import NDArray

from opake._core import native
from opake._core.cuda_driver import NO_UPLOADS, Device, api, beside_captures, checked
from opake.exceptions import ConfigurationError

_SMALLEST_BUFFER = 2**12
_MOST_BYTES_OF_ONE_SIZE = 2**22


class Uploader:
    def __init__(self, device: Device) -> None:
        self._device = device
        #: For each size, the buffers and the events that follow their last copies, oldest first.
        self._buffers: dict[int, collections.deque[tuple[int, Any]]] = {}

    def upload(self, array: NDArray[Any], stream: int) -> int:
        """The address of a C-contiguous array's copy, made on `stream`. The caller frees it."""
        if self._device.is_captured(stream):
            raise ConfigurationError(NO_UPLOADS)
        address = self._device.allocate(array.nbytes, stream)
        try:
            self._copy(array, address, stream)
        except BaseException:
            self._device.free(address, stream)
            raise
        return address

    def _copy(self, array: NDArray[Any], address: int, stream: int) -> None:
        size = max(1 << (array.nbytes - 1).bit_length(), _SMALLEST_BUFFER)
        buffers = self._buffers.setdefault(size, collections.deque())
        with beside_captures():
            buffer, copied = self._idle(buffers, size) or self._new(size)
        try:
            ctypes.memmove(buffer, native.address(array), array.nbytes)
            checked(api.cuMemcpyHtoDAsync(address, buffer, array.nbytes, stream))
        finally:
            checked(api.cuEventRecord(copied, stream))
            buffers.append((buffer, copied))

    def _idle(
        self, buffers: collections.deque[tuple[int, Any]], size: int
    ) -> tuple[int, Any] | None:
        try:
            buffer, copied = buffers.popleft()  # atomic, so no other thread has it
        except IndexError:
            return None
        if (len(buffers) + 1) * size >= _MOST_BYTES_OF_ONE_SIZE:
            checked(api.cuEventSynchronize(copied))
        elif api.cuEventQuery(copied)[0]:
            buffers.append((buffer, copied))
            return None
        return buffer, copied

    def _new(self, size: int) -> tuple[int, Any]:
        return int(checked(api.cuMemHostAlloc(size, 0))), self._device.new_event()
