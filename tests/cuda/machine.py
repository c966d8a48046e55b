"""Chooses between a real GPU and the fake driver, and gives tests raw memory on either."""

import contextlib
import functools
import math

import numpy as np
from cuda.bindings import driver as api

from opake._arrays.device_memory import memory_of
from opake._backends import cuda
from opake._core import cuda_driver as driver
from opake._core.cuda_driver import checked
from opake._core.views import DEFAULT_STREAM
from opake.exceptions import OpakeError
from tests.cuda import fake_assembler, fake_driver


@functools.cache
def real_gpu_count():
    """None if there is no real driver, which leaves room for the fake one."""
    try:
        (status,) = api.cuInit(0)
    except RuntimeError:
        return None
    return 0 if status else checked(api.cuDeviceGetCount())


def use_driver(fake):
    """Let this fake, or none, answer from now on, as if the process had just started."""
    assert real_gpu_count() is None
    fake_driver.install()
    fake_driver.active = fake
    fake_assembler.use(is_real=fake is None)
    for cached in (cuda.backend, driver.device, driver.device_count, memory_of):
        cached.cache_clear()
    return fake


def new_stream(index=0, is_blocking=False):
    """Only a blocking stream waits for the default one."""
    flags = 0 if is_blocking else api.CUstream_flags.CU_STREAM_NON_BLOCKING.value
    with driver.device(index):
        return int(checked(api.cuStreamCreate(flags)))


class Graph:
    """Captures a stream of the first GPU inside ``with``, and raises if the capture was voided."""

    def __init__(self, stream, mode="GLOBAL"):
        self.stream, self.device = stream, driver.device(0)
        self._mode = getattr(api.CUstreamCaptureMode, f"CU_STREAM_CAPTURE_MODE_{mode}")

    def __enter__(self):
        with self.device:
            checked(api.cuStreamBeginCapture(self.stream, self._mode))
        return self

    def __exit__(self, *_):
        with self.device:
            graph = checked(api.cuStreamEndCapture(self.stream))
            self._executable = checked(api.cuGraphInstantiate(graph, 0))

    def launch(self):
        with self.device:
            checked(api.cuGraphLaunch(self._executable, self.stream))

    def replay(self):
        self.launch()
        with self.device:
            self.device.wait(self.stream)


class Foreign:
    """An array of a library that opake has never heard of."""

    def __init__(self, owner, dtype, **interface):
        self.owner, self.dtype = owner, dtype
        typestr = "<V2" if dtype == "bfloat16" else np.dtype(dtype).str
        self.__cuda_array_interface__ = {"version": 3, "typestr": typestr, **interface}


class Memory:
    """Bytes on a GPU, whose transfers are ordered on one stream."""

    def __init__(self, contents, index=0, stream=DEFAULT_STREAM):
        contents = np.frombuffer(np.asarray(contents).tobytes(), np.uint8)
        self.device, self.stream, self.size = driver.device(index), stream, contents.size
        with self.device:
            self.pointer = self.device.allocate(self.size or 1, stream)
            if self.size:
                checked(
                    api.cuMemcpyHtoDAsync(self.pointer, contents.ctypes.data, self.size, stream)
                )
            checked(api.cuStreamSynchronize(stream))

    def __del__(self):
        with contextlib.suppress(OpakeError), self.device:
            if not self.device.is_captured(self.stream):
                self.device.free(self.pointer, self.stream)

    def array(self, shape, dtype, start=0, strides=None, **changes):
        data = self.pointer + start if math.prod(shape) else 0, False
        interface = {"data": data, "shape": shape, "strides": strides, "stream": self.stream}
        return Foreign(self, dtype, **interface | changes)

    def read(self, dtype=np.uint8):
        contents = np.empty(self.size, np.uint8)
        with self.device:
            self.device.download(contents.ctypes.data, self.pointer, self.size, self.stream)
        return contents.view(dtype)


def storable(values, dtype):
    """A reference result as it is stored. bfloat16 becomes uint16, so no test needs ml_dtypes."""
    values = np.asarray(values)
    if dtype != "bfloat16":
        return values.astype(dtype)
    return np.asarray(values.astype(np.float32).view(np.uint32) >> 16).astype(np.uint16)


def on_gpu(values, step=1, stream=DEFAULT_STREAM):
    """Another library's copy of a NumPy array, whose items are `step` items apart."""
    values = np.asarray(values)
    spread = np.repeat(values[..., None], step, -1)
    memory = Memory(spread, stream=stream)
    return memory.array(values.shape, values.dtype.name, strides=spread.strides[:-1])


def read_back(array):
    """The values of what `on_gpu` made."""
    shape = array.__cuda_array_interface__["shape"]
    return array.owner.read(array.dtype).reshape(*shape, -1)[..., 0]
