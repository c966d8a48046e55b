"""One GPU, through NVIDIA's driver API. Streams and addresses are plain integers.

Work goes into a GPU's primary context, which torch, CuPy and Numba use too.
"""

import array
import contextlib
import functools
from collections.abc import Iterator, Sequence
from typing import Any

from opake._core.optional import require
from opake.exceptions import ConfigurationError, OpakeError

require("numba_cuda", "cuda")  # only compiling imports Numba, and that comes too late to refuse
api = require("cuda.bindings.driver", "cuda")

#: Every GPU's machine code is assembled from the PTX for this one. So tests run what users do.
LOWEST_CAPABILITY = (7, 5)

# Each replay would copy whatever the host's memory held by then.
NO_UPLOADS = "a CUDA graph cannot capture array parameters or offsets from the host"

# Freed memory that a GPU's pool keeps. With none, a draw after each wait would map memory anew.
_POOL_BYTES = 2**26


def checked(returned: tuple[Any, ...]) -> Any:
    """What a driver call gave, if it succeeded."""
    status = returned[0]
    if not status:
        return returned[-1]
    if status == api.CUresult.CUDA_ERROR_OUT_OF_MEMORY:
        raise MemoryError("the GPU is out of memory")
    if status == api.CUresult.CUDA_ERROR_NOT_INITIALIZED:
        raise OpakeError("CUDA does not survive a fork; start workers with the 'spawn' method")
    raise OpakeError(f"the CUDA driver reported {status.name}")


@functools.cache
def device_count() -> int:
    """How many GPUs there are. This raises if there is none to use, and says why."""
    try:
        (status,) = api.cuInit(0)
    except RuntimeError as error:
        raise ConfigurationError(f"no NVIDIA driver is installed: {error}") from error
    if status and status != api.CUresult.CUDA_ERROR_NO_DEVICE:
        raise ConfigurationError(f"the NVIDIA driver did not start: {status.name}")
    count: int = 0 if status else checked(api.cuDeviceGetCount())
    if count == 0:
        raise ConfigurationError("the NVIDIA driver finds no GPU; check CUDA_VISIBLE_DEVICES")
    have, need = checked(api.cuDriverGetVersion()) // 1000, api.CUDA_VERSION // 1000
    if have < need:
        advice = "; install the `cuda12` extra instead of `cuda`" if have == 12 else ""
        raise ConfigurationError(
            f"the NVIDIA driver is too old: it has CUDA {have}, not {need}{advice}"
        )
    return count


def current_index() -> int:
    """The GPU that this thread's CUDA libraries are using, or else the first."""
    device_count()
    status, index = api.cuCtxGetDevice()
    return 0 if status else int(index)


def index_of(address: int) -> int | None:
    """The GPU that has this address, if any does."""
    device_count()
    status, index = api.cuPointerGetAttribute(_ORDINAL, address)
    return (
        None if status == api.CUresult.CUDA_ERROR_INVALID_VALUE else int(checked((status, index)))
    )


_ORDINAL = api.CUpointer_attribute.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL
_RELAXED = api.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED


@contextlib.contextmanager
def beside_captures() -> Iterator[None]:
    """For calls that allocate, free or wait, on behalf of work that no graph is capturing.

    By default the driver fails those while any thread captures, and voids that thread's graph.
    """
    previous = checked(api.cuThreadExchangeStreamCaptureMode(_RELAXED))
    try:
        yield
    finally:
        api.cuThreadExchangeStreamCaptureMode(previous)


class Device:
    """Call its methods inside ``with device:``, which leaves the thread's own GPU as it was."""

    def __init__(self, index: int) -> None:
        count = device_count()
        if index >= count:
            raise ConfigurationError(
                f"there is no device 'cuda:{index}': the last is 'cuda:{count - 1}'"
            )
        self.index = index
        self._handle = checked(api.cuDeviceGet(index))
        self.name: str = checked(api.cuDeviceGetName(256, self._handle)).split(b"\0")[0].decode()
        self.capability = tuple(
            self._attribute(f"COMPUTE_CAPABILITY_{n}") for n in ("MAJOR", "MINOR")
        )
        if self.capability < LOWEST_CAPABILITY:
            have, need = ("{}.{}".format(*each) for each in (self.capability, LOWEST_CAPABILITY))
            raise ConfigurationError(
                f"'cuda:{index}' ({self.name}) has compute capability {have}; opake needs {need}"
            )
        self.multiprocessors = self._attribute("MULTIPROCESSOR_COUNT")
        self._has_pools = self._attribute("MEMORY_POOLS_SUPPORTED")  # a virtual GPU may not
        self._context = checked(api.cuDevicePrimaryCtxRetain(self._handle))

    def __enter__(self) -> "Device":
        checked(api.cuCtxPushCurrent(self._context))
        return self

    def __exit__(self, *_: object) -> None:
        api.cuCtxPopCurrent()

    def _attribute(self, name: str) -> int:
        attribute = getattr(api.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
        value: int = checked(api.cuDeviceGetAttribute(attribute, self._handle))
        return value

    @property
    def architecture(self) -> str:
        return "sm_{}{}".format(*self.capability)

    def load(self, cubin: bytes, name: str) -> Any:
        """The kernel of this name. It stays loaded."""
        with beside_captures():
            module = checked(api.cuModuleLoadData(cubin))
            return checked(api.cuModuleGetFunction(module, name.encode()))

    def is_captured(self, stream: int) -> bool:
        """Whether a graph is capturing `stream`, or one that the legacy stream would wait for."""
        status, state = api.cuStreamIsCapturing(stream)
        if status == api.CUresult.CUDA_ERROR_STREAM_CAPTURE_IMPLICIT:
            return True
        return bool(checked((status, state)))

    def launch(
        self, kernel: Any, blocks: int, threads: int, stream: int, arguments: Sequence[int]
    ) -> None:
        values = array.array("Q", arguments)
        start, count = values.buffer_info()
        pointers = array.array("Q", range(start, start + 8 * count, 8))
        checked(api.cuLaunchKernel(kernel, blocks, 1, 1, threads, 1, 1, 0, stream, pointers, 0))

    @functools.cached_property
    def _pool(self) -> Any:
        properties = api.CUmemPoolProps()
        properties.allocType = api.CUmemAllocationType.CU_MEM_ALLOCATION_TYPE_PINNED
        properties.location.type = api.CUmemLocationType.CU_MEM_LOCATION_TYPE_DEVICE
        properties.location.id = self.index
        pool = checked(api.cuMemPoolCreate(properties))
        threshold = api.CUmemPool_attribute.CU_MEMPOOL_ATTR_RELEASE_THRESHOLD
        checked(api.cuMemPoolSetAttribute(pool, threshold, api.cuuint64_t(_POOL_BYTES)))
        return pool

    def allocate(self, size: int, stream: int) -> int:
        with beside_captures():
            if self._has_pools:
                return int(checked(api.cuMemAllocFromPoolAsync(size, self._pool, stream)))
            return int(checked(api.cuMemAlloc(size)))

    def free(self, address: int, stream: int) -> None:
        """The memory lasts until the work now queued on `stream` is done."""
        with beside_captures():
            if self._has_pools:
                checked(api.cuMemFreeAsync(address, stream))
            else:
                checked(api.cuStreamSynchronize(stream))
                checked(api.cuMemFree(address))

    def clear(self, address: int, size: int, stream: int) -> None:
        checked(api.cuMemsetD8Async(address, 0, size, stream))

    def upload(self, to: int, address: int, size: int, stream: int) -> None:
        """The host's memory may change once this returns, so it may first wait for `stream`."""
        with beside_captures():
            checked(api.cuMemcpyHtoDAsync(to, address, size, stream))

    def download(self, to: int, address: int, size: int, stream: int) -> None:
        """Copy to the host once the work queued on `stream` is done, and wait for that."""
        with beside_captures():
            checked(api.cuMemcpyDtoHAsync(to, address, size, stream))
            checked(api.cuStreamSynchronize(stream))

    def new_event(self) -> Any:
        return checked(api.cuEventCreate(api.CUevent_flags.CU_EVENT_DISABLE_TIMING))

    def order(self, earlier: int, later: int) -> None:
        """Make one stream wait for the work now queued on another. The host does not wait."""
        if earlier != later:
            event = self.new_event()
            try:
                checked(api.cuEventRecord(event, earlier))
                checked(api.cuStreamWaitEvent(later, event, 0))
            finally:
                api.cuEventDestroy(event)

    def wait(self, stream: int) -> None:
        with beside_captures():
            checked(api.cuStreamSynchronize(stream))

    def synchronize(self) -> None:
        """Wait for every stream. In any mode, this voids a capture that is under way on the GPU."""
        with beside_captures():
            checked(api.cuCtxSynchronize())


device = functools.cache(Device)
