"""The memory of opake's own GPU arrays, which is ordered on the default stream.

The garbage collector may release an array at any moment, even in the middle of a CUDA graph's
capture. Whatever cannot be freed without voiding one is retired, and a later allocation frees it.
"""

import collections
import functools

from opake._core.cuda_driver import Device
from opake._core.views import DEFAULT_STREAM
from opake.exceptions import OpakeError

# Freeing what is retired takes a wait for the whole GPU, so it is done in batches.
_BATCH_BYTES = 2**26
_BATCH_ARRAYS = 256


class DeviceMemory:
    def __init__(self, device: Device) -> None:
        self._device = device
        #: Addresses and sizes. A lock would deadlock when the collector runs under it.
        self._retired: collections.deque[tuple[int, int]] = collections.deque()

    def allocate(self, size: int) -> int:
        """The caller has checked that no capture is in sight."""
        with self._device as device:
            sizes = [each for _, each in list(self._retired)]
            if len(sizes) >= _BATCH_ARRAYS or sum(sizes) >= _BATCH_BYTES:
                self._free_retired()
            try:
                return device.allocate(size, DEFAULT_STREAM)
            except MemoryError:
                if not self._retired:
                    raise
            self._free_retired()
            return device.allocate(size, DEFAULT_STREAM)

    def release(self, address: int, size: int, is_shared: bool) -> None:
        """If it is shared, another library may still have work for it on any stream."""
        try:
            with self._device as device:
                if not is_shared and not device.is_captured(DEFAULT_STREAM):
                    device.free(address, DEFAULT_STREAM)
                    return
        except OpakeError:
            pass  # a finalizer has nobody to tell, but the next allocation has
        self._retired.append((address, size))

    def _free_retired(self) -> None:
        # Taken before the wait, which does not cover what is retired during it.
        batch = []
        try:
            while True:
                batch.append(self._retired.popleft())
        except IndexError:
            pass
        try:
            self._device.synchronize()
            while batch:
                self._device.free(batch[-1][0], DEFAULT_STREAM)
                batch.pop()
        finally:
            self._retired.extend(batch)


memory_of = functools.cache(DeviceMemory)
