"""A stand-in for libcuda.so.1, so that everything above the driver runs as it does on a GPU.

It is strict where a GPU would be lucky. Work runs only when something waits for it, no stream
waits for another by itself, and freed memory is gone. So a missing dependency always shows.
Like a driver that is older than the compiler, it takes machine code but no PTX.
"""

import collections
import ctypes
import functools
import itertools
import mmap
import threading
import traceback
from ctypes import c_char_p, c_int, c_uint, c_uint64

from tests.cuda import fake_assembler
from tests.cuda.fake_streams import (
    CAPTURE_IMPLICIT,
    CAPTURE_INVALIDATED,
    CAPTURE_ISOLATION,
    CAPTURE_UNSUPPORTED,
    GLOBAL,
    Capture,
    Refused,
    Stream,
)
from tests.cuda.ptx_machine import executable, shared_library

INVALID_VALUE, OUT_OF_MEMORY, NO_DEVICE, INVALID_DEVICE, INVALID_CONTEXT = 1, 2, 100, 101, 201
NO_BINARY_FOR_GPU, UNSUPPORTED_PTX_VERSION, NOT_READY, NOT_SUPPORTED, UNKNOWN = (
    209,
    222,
    600,
    801,
    999,
)
LEGACY_STREAM = 1

_SHIM = """
    void *(*find)(const char *);
    static int unsupported(void) { return 801; }
    int cuGetProcAddress_v2(const char *name, void **to, int version, long flags, int *status) {
        *to = find(name) ? find(name) : unsupported;
        if (status) *status = 0;
        return 0;
    }
"""

_ARGUMENT_TYPES = {"i": c_int, "u": c_uint, "p": c_uint64, "s": c_char_p}
_SIGNATURES = {}
_UNSAFE = set()
_LOCK = threading.RLock()
_handles = itertools.count(0x1000, 16)

#: The driver that answers. The library cannot be unloaded, so with none it reports no GPU.
active = None


def _api(signature, unsafe=False):
    """An unsafe call is one that the capture modes govern."""

    def register(method):
        if unsafe:
            _UNSAFE.add(method.__name__)
        _SIGNATURES[method.__name__] = [_ARGUMENT_TYPES[letter] for letter in signature]
        return method

    return register


def _answer(name, *arguments):
    driver = active
    if driver is None:
        return NO_DEVICE
    with _LOCK:
        driver.calls.append(name)
        try:
            if name in _UNSAFE:
                driver.check_unsafe_call()
            return driver.failures.get(name) or getattr(driver, name)(*arguments) or 0
        except Refused as refusal:
            return refusal.status
        except Exception:
            driver.errors.append(traceback.format_exc())
            return UNKNOWN


@functools.cache
def install():
    """Load the library. The dynamic loader then gives it to whoever asks for libcuda.so.1."""
    library = shared_library(_SHIM, "-Wl,-soname,libcuda.so.1")
    functions = {
        name.encode(): ctypes.CFUNCTYPE(c_int, *types)(functools.partial(_answer, name))
        for name, types in _SIGNATURES.items()
    }
    find = ctypes.CFUNCTYPE(ctypes.c_void_p, c_char_p)(
        lambda name: ctypes.cast(functions.get(name), ctypes.c_void_p).value
    )
    ctypes.c_void_p.in_dll(library, "find").value = ctypes.cast(find, ctypes.c_void_p).value
    return find


def _put(address, value, kind=c_uint64):
    kind.from_address(address).value = value


Allocation = collections.namedtuple("Allocation", "end device memory is_pooled")
Launch = collections.namedtuple("Launch", "device stream blocks threads ptx")


class FakeDriver:
    def __init__(self):
        self.device_count, self.capability, self.version = 2, (9, 0), 13000
        #: Each launch runs only this many of its threads.
        self.thread_limit = 2**62
        #: The status with which each named call fails.
        self.failures = {}
        self.has_pools, self.memory_size = True, 2**36
        self._capturing = []
        self.calls, self.errors, self.launches = [], [], []
        self.allocations, self._host_buffers, self._objects = {}, {}, {}
        self._first_context = next(_handles)
        self._legacy = {}
        self._thread = threading.local()

    @property
    def contexts(self):
        """This thread's stack of GPUs."""
        return vars(self._thread).setdefault("contexts", [])

    @property
    def capture_mode(self):
        """This thread's."""
        return getattr(self._thread, "capture_mode", GLOBAL)

    def check_unsafe_call(self):
        captures = [stream.capture for stream in self._capturing]
        if broken := [each for each in captures if each.forbids_unsafe_calls(self.capture_mode)]:
            raise Refused(CAPTURE_UNSUPPORTED, broken)

    def _captures_here(self, only_blocking=False):
        streams = [each for each in self._capturing if each.device == self.contexts[-1]]
        return [each.capture for each in streams if each.is_blocking or not only_blocking]

    def _new(self, to, thing):
        handle = next(_handles)
        self._objects[handle] = thing
        _put(to, handle)

    def _stream(self, handle):
        device = self.contexts[-1]
        if handle <= LEGACY_STREAM:
            if captures := self._captures_here(only_blocking=True):
                raise Refused(CAPTURE_IMPLICIT, captures)
            return self._legacy.setdefault(device, Stream(device))
        assert self._objects[handle].device == device, "the stream is on another GPU"
        return self._objects[handle]

    def _allocation(self, address, size=1):
        found = (
            a for start, a in list(self.allocations.items()) if start <= address <= a.end - size
        )
        return next(found, None)

    def _check_pools(self):
        if not self.has_pools:
            raise Refused(NOT_SUPPORTED)

    def _has_room(self, size):
        return (
            size + sum(len(a.memory) for a in list(self.allocations.values())) <= self.memory_size
        )

    def _allocate(self, to, size, is_pooled=False):
        if not self._has_room(size):
            raise Refused(OUT_OF_MEMORY)
        memory = mmap.mmap(-1, size, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
        start = ctypes.addressof(ctypes.c_char.from_buffer(memory))
        self.allocations[start] = Allocation(start + size, self.contexts[-1], memory, is_pooled)
        _put(to, start)

    def _copy(self, to, source, size, on_device):
        assert self._allocation(on_device, size), "a copy outside every allocation"
        ctypes.memmove(to, source, size)

    def finish(self):
        """Run all queued work. The newest streams go first, which is the least forgiving."""
        for stream in [*reversed(self._objects.values()), *self._legacy.values()]:
            if isinstance(stream, Stream):
                stream.run()

    @_api("u")
    def cuInit(self, flags):
        return 0 if self.device_count else NO_DEVICE

    @_api("p")
    def cuDriverGetVersion(self, to):
        _put(to, self.version, c_int)

    @_api("p")
    def cuDeviceGetCount(self, to):
        _put(to, self.device_count, c_int)

    @_api("pi")
    def cuDeviceGet(self, to, index):
        _put(to, index, c_int)
        return 0 if index < self.device_count else INVALID_DEVICE

    @_api("pii")
    def cuDeviceGetName(self, to, size, device):
        ctypes.memmove(to, b"Fake GPU\0junk", 13)

    @_api("pii")
    def cuDeviceGetAttribute(self, to, attribute, device):
        values = {16: 2, 75: self.capability[0], 76: self.capability[1], 115: self.has_pools}
        _put(to, values[attribute], c_int)

    @_api("pi")
    def cuDevicePrimaryCtxRetain(self, to, device):
        _put(to, self._first_context + device)

    @_api("p")
    def cuCtxPushCurrent(self, context):
        if not 0 <= context - self._first_context < self.device_count:
            return INVALID_CONTEXT  # as for an array that has outlived an earlier test's driver
        return self.contexts.append(context - self._first_context)

    @_api("p")
    def cuCtxPopCurrent(self, to):
        _put(to, self._first_context + self.contexts.pop())

    @_api("p")
    def cuCtxGetDevice(self, to):
        if not self.contexts:
            return INVALID_CONTEXT
        return _put(to, self.contexts[-1], c_int)

    @_api("", unsafe=True)
    def cuCtxSynchronize(self):
        assert self.contexts
        if captures := self._captures_here():
            raise Refused(CAPTURE_UNSUPPORTED, captures)
        self.finish()

    @_api("pip")
    def cuPointerGetAttribute(self, to, attribute, address):
        assert attribute == 9  # the GPU's index
        allocation = self._allocation(address)
        return _put(to, allocation.device, c_int) if allocation else INVALID_VALUE

    @_api("pp", unsafe=True)
    def cuMemPoolCreate(self, to, properties):
        self._check_pools()
        kind, handles, location, device = (c_int * 4).from_address(properties)
        assert (kind, handles, location) == (1, 0, 1)
        self._new(to, device)

    @_api("pip", unsafe=True)
    def cuMemPoolSetAttribute(self, pool, attribute, value):
        assert (pool in self._objects, attribute) == (True, 4)  # the release threshold
        assert c_uint64.from_address(value).value < 2**30

    @_api("pppp", unsafe=True)
    def cuMemAllocFromPoolAsync(self, to, size, pool, stream):
        self._check_pools()
        assert self._objects[pool] == self._stream(stream).device
        if not self._has_room(size):
            self._stream(stream).run()  # a pool reuses what this stream has freed
        self._allocate(to, size, is_pooled=True)

    @_api("pp", unsafe=True)
    def cuMemAlloc(self, to, size):
        self._allocate(to, size)

    @_api("pp", unsafe=True)
    def cuMemFreeAsync(self, address, stream):
        self._check_pools()
        assert self.allocations[address].is_pooled
        self._stream(stream).queue(lambda: self.allocations.pop(address))

    @_api("p", unsafe=True)
    def cuMemFree(self, address):
        del self.allocations[address]  # the real one may wait for the GPU, but need not

    @_api("ppu", unsafe=True)
    def cuMemHostAlloc(self, to, size, flags):
        if flags & 2:  # mapped into the GPU
            return self._allocate(to, size)
        buffer = ctypes.create_string_buffer(size)
        self._host_buffers[ctypes.addressof(buffer)] = buffer
        return _put(to, ctypes.addressof(buffer))

    @_api("pppp")
    def cuMemcpyHtoDAsync(self, to, source, size, stream):
        self._stream(stream).queue(lambda: self._copy(to, source, size, to))
        if len(self._host_buffers.get(source, ())) < size:  # pageable memory may make the host wait
            self._stream(stream).run()

    @_api("pppp")
    def cuMemcpyDtoHAsync(self, to, source, size, stream):
        self._stream(stream).queue(lambda: self._copy(to, source, size, source))

    @_api("pupp")
    def cuMemsetD8Async(self, to, value, size, stream):
        contents = bytes([value & 255]) * size
        self._stream(stream).queue(lambda: self._copy(to, contents, size, to))

    @_api("pu")
    def cuStreamCreate(self, to, flags):
        self._new(to, Stream(self.contexts[-1], is_blocking=not flags))

    @_api("p", unsafe=True)
    def cuStreamSynchronize(self, stream):
        if capture := self._stream(stream).capture:
            raise Refused(CAPTURE_UNSUPPORTED, [capture])
        self._stream(stream).run()

    @_api("p")
    def cuThreadExchangeStreamCaptureMode(self, at):
        mode = c_int.from_address(at)
        self._thread.capture_mode, mode.value = mode.value, self.capture_mode

    @_api("pi")
    def cuStreamBeginCapture(self, stream, mode):
        if stream <= LEGACY_STREAM:
            raise Refused(CAPTURE_UNSUPPORTED)
        self._stream(stream).capture = Capture(mode)
        self._capturing.append(self._stream(stream))

    @_api("pp")
    def cuStreamEndCapture(self, stream, to):
        captured = self._stream(stream)
        self._capturing.remove(captured)
        capture, captured.capture = captured.capture, None
        return CAPTURE_INVALIDATED if capture.is_void else self._new(to, capture.tasks)

    @_api("pp")
    def cuStreamIsCapturing(self, stream, to):
        if stream <= LEGACY_STREAM and self._captures_here(only_blocking=True):
            return CAPTURE_IMPLICIT  # asking does no harm
        capture = self._stream(stream).capture
        return _put(to, 1 + capture.is_void if capture else 0, c_int)

    @_api("ppp")
    def cuGraphInstantiateWithFlags(self, to, graph, flags):
        self._new(to, self._objects[graph])

    @_api("pp")
    def cuGraphLaunch(self, graph, stream):
        for task in self._objects[graph]:
            self._stream(stream).queue(task)

    @_api("ppu")
    def cuStreamWaitEvent(self, stream, event, flags):
        recorded, until = self._objects[event]
        waiting = self._stream(stream)
        if captures := [each.capture for each in (recorded, waiting) if each.capture]:
            raise Refused(CAPTURE_ISOLATION, captures)  # a real graph may fork, but none here does
        waiting.queue(lambda: recorded.run(until))

    @_api("pu")
    def cuEventCreate(self, to, flags):
        self._new(to, (Stream(self.contexts[-1]), 0))

    @_api("pp")
    def cuEventRecord(self, event, stream):
        assert self._objects[event][0].device == self._stream(stream).device
        self._objects[event] = self._stream(stream), self._stream(stream).queued

    @_api("p", unsafe=True)
    def cuEventQuery(self, event):
        recorded, until = self._objects[event]
        return NOT_READY if recorded.done < until else 0

    @_api("p", unsafe=True)
    def cuEventSynchronize(self, event):
        recorded, until = self._objects[event]
        recorded.run(until)

    @_api("p")
    def cuEventDestroy(self, event):
        del self._objects[event]

    @_api("pp", unsafe=True)
    def cuModuleLoadData(self, to, image):
        if ctypes.string_at(image, 4) != fake_assembler.ELF:
            return UNSUPPORTED_PTX_VERSION
        architecture, ptx = fake_assembler.read(image)
        major, minor = divmod(int(architecture.removeprefix("sm_")), 10)
        if major != self.capability[0] or minor > self.capability[1]:
            return NO_BINARY_FOR_GPU
        return self._new(to, (self.contexts[-1], ptx))

    @_api("pps")
    def cuModuleGetFunction(self, to, module, name):
        assert f".entry {name.decode()}(" in self._objects[module][1]
        self._new(to, self._objects[module])

    @_api("puuuuuuuppp")
    def cuLaunchKernel(self, function, *shape_and_rest):
        blocks, _, _, threads, _, _, shared, stream, pointers, extra = shape_and_rest
        device, ptx = self._objects[function]
        assert device == self.contexts[-1], "the kernel was loaded on another GPU"
        assert shape_and_rest[:7] == (blocks, 1, 1, threads, 1, 1, 0)
        assert (blocks > 0, 0 < threads <= 1024, shared, extra) == (True, True, 0, 0)
        count, launch = executable(ptx)
        assert count * 8 <= 4096
        values = [
            c_uint64.from_address(at).value for at in (c_uint64 * count).from_address(pointers)
        ]
        limit = self.thread_limit

        def run():
            own = [
                (start, a.end) for start, a in list(self.allocations.items()) if a.device == device
            ]
            ranges = (c_uint64 * (2 * len(own) + 1))(*itertools.chain(*reversed(own)))
            faulted = launch((c_uint64 * count)(*values), ranges, blocks, threads, limit)
            assert not faulted, "the kernel made a bad access, or its threads missed a barrier"

        self._stream(stream).queue(run)
        self.launches.append(Launch(device, stream, blocks, threads, ptx))

    # The rest are for Numba's own arrays.

    @_api("p")
    def cuCtxGetCurrent(self, to):
        _put(to, self._first_context + self.contexts[-1] if self.contexts else 0)

    @_api("p")
    def cuCtxSetCurrent(self, context):
        self.contexts[-1:] = [context - self._first_context]

    @_api("ppu", unsafe=True)
    def cuMemAllocManaged(self, to, size, flags):
        self._allocate(to, size)

    @_api("ppu")
    def cuMemHostGetDevicePointer(self, to, address, flags):
        _put(to, address)

    @_api("pi")
    def cuDeviceGetUuid(self, to, device):
        ctypes.memset(to, device, 16)

    @_api("pp")
    def cuMemGetInfo(self, free, total):
        _put(free, 2**36)
        _put(total, 2**36)

    @_api("ppp")
    def cuMemcpyDtoH(self, to, source, size):
        self.cuMemcpyDtoHAsync(to, source, size, LEGACY_STREAM)
        self.cuStreamSynchronize(LEGACY_STREAM)
