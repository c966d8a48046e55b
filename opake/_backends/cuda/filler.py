"""Queues a request's work on its destination's stream."""

from typing import Any

import numpy as np

from opake._backends.cuda import cache, launches, staging
from opake._backends.cuda.uploads import Uploader
from opake._backends.cuda.variants import Variant
from opake._core.cuda_driver import Device
from opake._core.dtypes import TYPES
from opake._core.request import Request, is_on_gpu
from opake._core.views import View

THREADS_PER_BLOCK = 256

# Several times as many as run at once, so that the last to finish leave little of the GPU idle,
# and few enough that a thread spreads its key schedule over many blocks of a large draw.
BLOCKS_PER_MULTIPROCESSOR = 64


class Filler:
    def __init__(self, device: Device) -> None:
        self._device = device
        self._uploader = Uploader(device)
        self._kernels: dict[Variant, Any] = {}

    def fill(self, request: Request, destination: View) -> None:
        used = request.offset, *request.operands, request.tally
        arrays = [each for each in used if type(each) is View]
        with self._device as device:
            for array in filter(is_on_gpu, arrays):
                device.order(array.stream, destination.stream)
            if request.distribution.reads_in_place or not all(map(is_on_gpu, arrays)):
                for piece in staging.pieces(request, destination):
                    self._fill_with_uploads(*piece)
            else:
                values = [request.offset, *staging.scalar_values(request, destination.type)]
                for launch in launches.launches(request, destination, values):
                    self._launch(launch, destination.stream)
            for array in filter(is_on_gpu, arrays):
                device.order(destination.stream, array.stream)

    def _fill_with_uploads(self, request: Request, destination: View) -> None:
        stream, addresses = destination.stream, []

        def on_device(value: Any) -> Any:
            if not isinstance(value, np.ndarray):
                return value
            addresses.append(self._uploader.upload(value, stream))
            return View(None, addresses[-1], value.shape, None, TYPES[f"uint{8 * value.itemsize}"])

        try:
            values = list(map(on_device, staging.staged_values(request, destination.type)))
            for launch in launches.launches(request, destination, values):
                self._launch(launch, stream)
        finally:
            for address in addresses:
                self._device.free(address, stream)

    def _launch(self, launch: launches.Launch, stream: int) -> None:
        device, (variant, arguments) = self._device, launch
        kernel = self._kernels.get(variant)
        if kernel is None:
            kernel = self._kernels[variant] = cache.kernel(device, variant)
        most = BLOCKS_PER_MULTIPROCESSOR * device.multiprocessors
        blocks = min(-(-arguments[0] // THREADS_PER_BLOCK) or 1, most)
        device.launch(kernel, blocks, THREADS_PER_BLOCK, stream, arguments)
