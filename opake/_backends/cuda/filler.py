"""Queues work on one GPU, on the stream of the array that it writes."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from opake._backends.cuda import cache, launches, staging
from opake._backends.cuda.tasks import TEAM_SIZE, Task, Track, task_launch
from opake._backends.cuda.uploads import Uploader
from opake._backends.cuda.variants import Variant
from opake._core.cuda_driver import Device
from opake._core.dtypes import TYPES
from opake._core.keys import Source
from opake._core.native import address
from opake._core.request import Request, is_on_gpu
from opake._core.views import View

THREADS_PER_BLOCK = 256

# Several times as many as run at once, so that the last to finish leave little of the GPU idle,
# and few enough that a thread spreads its key schedule over many blocks of a large draw.
BLOCKS_PER_MULTIPROCESSOR = 64

_MOST_PREPARED = 256


class Prepared(NamedTuple):
    """A launch that lacks only the key, the offset and the destination's address."""

    kernel: Any
    blocks: int
    threads: int
    arguments: list[int]
    #: Where those last two go. The address is added to what is there.
    offset_place: int
    out_place: int


class Filler:
    def __init__(self, device: Device) -> None:
        self._device = device
        self._uploader = Uploader(device)
        self._kernels: dict[Variant | Task, Any] = {}
        self._prepared: dict[object, Prepared] = {}

    def fill(self, request: Request, destination: View) -> None:
        used = request.offset, *request.operands, request.tally
        arrays = [each for each in used if type(each) is View]
        with self._after(arrays, destination.stream):
            if not all(map(is_on_gpu, arrays)):
                for piece in staging.pieces(request, destination):
                    self._fill_with_uploads(*piece)
                return
            if request.has_gpu_parameters and self._device.is_captured(destination.stream):
                request = replace(request, switched=True, marks=True)
            for launch in _launches(request, destination):
                self._launch(*launch, destination.stream)

    def prepare(self, name: object, request: Request, destination: View) -> None:
        """Keep the launch of a request that reads no array, for `repeat`."""
        (variant, given), *others = _launches(request, destination)
        kernel = self._kernels.get(variant)  # Threads that start together may each make a Filler.
        if others or kernel is None:
            return
        if len(self._prepared) >= _MOST_PREPARED:
            self._prepared.clear()
        arguments, places = list(given), launches.places_of(variant)
        arguments[places[1]] -= destination.pointer
        shape = self._blocks(given[0], THREADS_PER_BLOCK), THREADS_PER_BLOCK
        self._prepared[name] = Prepared(kernel, *shape, arguments, *places)

    def repeat(self, name: object, source: Source, offset: int, destination: View) -> bool:
        """Launch what was prepared under this name, if anything was."""
        if (prepared := self._prepared.get(name)) is None:
            return False
        kernel, blocks, threads, arguments, offset_place, out_place = prepared
        arguments = arguments.copy()
        arguments[1 : 1 + len(source.key_words)] = source.key_words
        arguments[offset_place] = offset
        arguments[out_place] += destination.pointer
        if destination.on_write:
            destination.on_write(destination.owner)
        with self._device as device:
            device.launch(kernel, blocks, threads, destination.stream, arguments)
        return True

    def run(
        self, name: str, shape: tuple[int, ...], tracks: Sequence[Track], *more: Any, **named: Any
    ) -> None:
        """Queue a task, with the arguments of `task_launch`. It writes to its first track."""
        out, *others = arrays = [each for each in tracks if isinstance(each, View)]
        if 0 not in shape:
            if out.on_write:
                out.on_write(out.owner)
            with self._after(others, arrays[0].stream):
                self._launch(*task_launch(name, shape, tracks, *more, **named), out.stream)

    def flags(
        self, name: str, shape: tuple[int, ...], tracks: Sequence[Track], **named: Any
    ) -> int:
        """Run a task that sets bits in one word, and wait for that word."""
        arrays, found = [each for each in tracks if isinstance(each, View)], np.zeros((), np.uint64)
        stream = arrays[0].stream
        with self._after(arrays, stream) as device:
            word = device.allocate(8, stream)
            try:
                device.clear(word, 8, stream)
                self._launch(*task_launch(name, shape, [word, *tracks], **named), stream)
                device.download(address(found), word, 8, stream)
            finally:
                device.free(word, stream)
        return int(found)

    @contextlib.contextmanager
    def _after(self, arrays: Sequence[View], stream: int) -> Iterator[Device]:
        """Work on `stream` comes after the arrays' earlier work, and before their later work."""
        with self._device as device:
            others = {each.stream for each in arrays if is_on_gpu(each)} - {stream}
            if others and device.is_captured(stream):  # A graph cannot wait for work outside it.
                others = set(filter(device.is_captured, others))
            for other in others:
                device.order(other, stream)
            yield device
            for other in others:
                device.order(stream, other)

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
                self._launch(*launch, stream)
        finally:
            for each in addresses:
                self._device.free(each, stream)

    def _launch(self, variant: Variant | Task, arguments: tuple[int, ...], stream: int) -> None:
        kernel = self._kernels.get(variant)
        if kernel is None:
            kernel = self._kernels[variant] = cache.kernel(self._device, variant)
        is_shared = isinstance(variant, Task) and variant.has_teams
        threads = TEAM_SIZE if is_shared else THREADS_PER_BLOCK
        blocks = self._blocks(arguments[0], 1 if is_shared else threads)
        self._device.launch(kernel, blocks, threads, stream, arguments)

    def _blocks(self, items: int, items_each: int) -> int:
        most = BLOCKS_PER_MULTIPROCESSOR * self._device.multiprocessors
        return min(-(-items // items_each) or 1, most)


def _launches(request: Request, destination: View) -> list[launches.Launch]:
    values = [request.offset, *staging.kernel_values(request, destination.type)]
    return launches.launches(request, destination, values)
