"""Queues a request's work on its destination's stream. The host never waits for the GPU."""

from typing import Any

from opake._cuda import cache, launches
from opake._cuda.driver import Device
from opake._cuda.uploads import Uploader
from opake._cuda.variants import Variant
from opake._request import Destination, Request

THREADS_PER_BLOCK = 256

# Several times as many as run at once, so that the last to finish leave little of the GPU idle,
# and few enough that a thread spreads its key schedule over many blocks of a large draw.
BLOCKS_PER_MULTIPROCESSOR = 64


class Filler:
    def __init__(self, device: Device) -> None:
        self._device = device
        self._uploader = Uploader(device)
        self._kernels: dict[Variant, Any] = {}

    def fill(self, request: Request, destination: Destination) -> None:
        addend = request.addend
        with self._device as device:
            if addend:
                device.order(addend.stream, destination.stream)
            if planned := launches.contiguous(request, destination):
                for launch in planned:
                    self._launch(launch, destination.stream)
            else:
                self._fill_strided(request, destination)
            if addend:
                device.order(destination.stream, addend.stream)

    def _fill_strided(self, request: Request, destination: Destination) -> None:
        stream, arrays = destination.stream, launches.operands(request, destination.type)
        addresses: list[int] = []
        try:
            for array in arrays:
                addresses.append(self._uploader.upload(array, stream) if array.ndim else 0)
            self._launch(launches.strided(request, destination, arrays, addresses), stream)
        finally:
            for address in filter(None, addresses):
                self._device.free(address, stream)

    def _launch(self, launch: launches.Launch, stream: int) -> None:
        device, (variant, arguments) = self._device, launch
        kernel = self._kernels.get(variant)
        if kernel is None:
            kernel = self._kernels[variant] = cache.kernel(device, variant)
        most = BLOCKS_PER_MULTIPROCESSOR * device.multiprocessors
        blocks = min(-(-arguments[0] // THREADS_PER_BLOCK) or 1, most)
        device.launch(kernel, blocks, THREADS_PER_BLOCK, stream, arguments)
