"""The host's side: which GPU and stream get the work, and what is refused."""

import sys
import types
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import opake
from opake._core import cuda_driver as driver
from opake._core.views import DEFAULT_STREAM
from opake.exceptions import ConfigurationError, InputTypeError, OpakeError
from opake.random import add_normal, key, normal, uniform
from tests import reference
from tests.cuda.machine import Foreign, Memory, new_stream, storable
from tests.support.draw_table import assert_same_bits

KEY = key(11)
INDEX = np.arange(100)
NORMALS = reference.normal(11, 0, INDEX)


def zeros(**place):
    return Memory(np.zeros(100, np.float32), **place)


def test_work_goes_to_the_arrays_gpu_and_stream(fake):
    stream = new_stream(1)
    memory = zeros(index=1, stream=stream)
    with driver.device(0):
        normal(KEY, out=memory.array((100,), "float32"))
        assert fake.contexts == [0]
    assert [(launch.device, launch.stream) for launch in fake.launches] == [(1, stream)]
    assert_same_bits(memory.read("float32"), NORMALS)


def test_a_device_without_an_index_is_the_current_one(fake):
    assert normal(KEY, 3, device="cuda").device == "cuda:0"
    assert normal(KEY, 3, device="cuda:1").device == "cuda:1"
    with driver.device(1):
        assert normal(KEY, 3, device="cuda").device == "cuda:1"
        assert normal(KEY, 3, device="cuda:0").device == "cuda:0"
    assert [launch.device for launch in fake.launches] == [0, 1, 1, 0]


def test_the_host_never_waits_and_queued_parameters_stay_as_they_were(fake):
    stream = new_stream()
    memories = [zeros(stream=stream) for _ in range(5)]
    means, fake.calls = np.zeros(100, np.float32), []
    for n, memory in enumerate(memories):
        means[:] = n + INDEX
        normal(KEY, mean=means, out=memory.array((100,), "float32"))
    assert not [call for call in fake.calls if "Synchronize" in call]
    assert not any(any(allocation.memory[:]) for allocation in fake.allocations.values())
    for n, memory in enumerate(memories):
        assert_same_bits(memory.read("float32"), reference.normal(11, 0, INDEX, mean=n + INDEX))
    assert len(fake.allocations) == len(memories)


def test_staging_buffers_are_used_again(fake):
    for _ in range(10):
        normal(KEY, mean=np.ones(100), device="cuda").copy_to_host()
    assert fake.calls.count("cuMemHostAlloc") == 1


@pytest.mark.usefixtures("gpu")
def test_a_sum_on_another_stream_comes_after_the_writes_before_it_and_before_those_after():
    values = zeros(stream=new_stream()).array((100,), "float32")
    normal(KEY, out=values)
    first, second = add_normal(key(12), values), add_normal(key(12), values)
    expected = reference.normal(12, 0, INDEX, mean=NORMALS)
    assert_same_bits(first.copy_to_host(), expected)
    third = add_normal(key(12), values)
    uniform(KEY, out=values)
    values.owner.read()
    assert_same_bits(second.copy_to_host(), expected)
    assert_same_bits(third.copy_to_host(), expected)


@pytest.mark.usefixtures("gpu")
def test_threads_draw_at_once():
    def draw(seed):
        return normal(key(seed), mean=INDEX + seed, device="cuda").copy_to_host()

    with ThreadPoolExecutor(4) as pool:
        for seed, values in enumerate(pool.map(draw, range(40))):
            assert_same_bits(values, reference.normal(seed, 0, INDEX, mean=INDEX + seed))


@pytest.mark.usefixtures("gpu")
@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_a_parameter_may_be_on_the_gpu(dtype):
    stored = storable(INDEX, dtype)
    means = Memory(stored).array((50,), dtype, 99 * stored.itemsize, (-2 * stored.itemsize,))
    assert_same_bits(normal(KEY, mean=means), reference.normal(11, 0, INDEX[:50], mean=INDEX[::-2]))


def test_a_contiguous_draw_is_one_launch_of_the_vector_kernel(fake):
    values = normal(KEY, (300, 301), device="cuda")
    add_normal(KEY, values, inplace=True)
    normal(KEY, out=zeros().array((2, 50), "float32", strides=(200, 4)))
    normal(KEY, (9, 8, 7), region=np.s_[2:3, 4:8], device="cuda")
    normal(KEY, 99, region=np.s_[1:], out=zeros().array((98,), "float32", start=4))
    assert ["contiguous" in launch.ptx for launch in fake.launches] == [True] * 5


@pytest.mark.parametrize(
    ("setting", "value", "device", "message"),
    [
        ("device_count", 0, "cuda", "finds no GPU"),
        ("device_count", 2, "cuda:2", "no device 'cuda:2'.*'cuda:1'"),
        ("capability", (7, 0), "cuda", "capability 7.0.*7.5"),
        ("version", 11080, "cuda", "driver is too old"),
        ("version", 12080, "cuda", "driver is too old.*`cuda12` extra"),
        ("failures", {"cuInit": 803}, "cuda", "did not start: .*DRIVER_MISMATCH"),
    ],
)
def test_an_unusable_gpu_is_named_before_any_state_moves(fake, setting, value, device, message):
    setattr(fake, setting, value)
    generator = opake.default_rng(1)
    before = generator.bit_generator.state
    with pytest.raises(ConfigurationError, match=message):
        generator.random(5, device=device)
    with pytest.raises(ConfigurationError, match=message):
        normal(KEY, 0, device=device)
    assert generator.bit_generator.state == before


def test_running_out_of_memory_moves_no_state(fake):
    generator = opake.default_rng(1)
    before = generator.bit_generator.state
    with pytest.raises(MemoryError):
        generator.random(2**45, device="cuda")
    assert generator.bit_generator.state == before


@pytest.mark.parametrize("call", ["cuLaunchKernel", "cuMemcpyHtoDAsync"])
@pytest.mark.parametrize(("status", "message"), [(3, "fork"), (719, "LAUNCH_FAILED")])
def test_a_failed_launch_raises_and_leaks_nothing(fake, call, status, message):
    out = zeros().array((100,), "float32")
    fake.failures[call] = status
    with pytest.raises(OpakeError, match=message):
        normal(KEY, mean=INDEX, out=out)
    fake.finish()
    assert (len(fake.allocations), fake.contexts) == (1, [])


HOST_ARRAY = np.zeros(100, np.float32)


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"start": 2}, ConfigurationError, "aligned"),
        ({"strides": (6,)}, ConfigurationError, "aligned"),
        ({"strides": (0,)}, ConfigurationError, "share memory"),
        ({"strides": (2**40,)}, ConfigurationError, "GPU's memory"),
        ({"strides": (-(2**62),)}, ConfigurationError, "GPU's memory"),
        ({"data": (HOST_ARRAY.ctypes.data, False)}, ConfigurationError, "GPU's memory"),
        ({"data": (0, False)}, ConfigurationError, "GPU's memory"),
        ({"data": (256, True)}, ConfigurationError, "read-only"),
        ({"data": None}, InputTypeError, "malformed"),
        ({"shape": (1.5,)}, InputTypeError, "malformed"),
        ({"shape": (-1,)}, InputTypeError, "impossible"),
        ({"strides": (4, 4)}, InputTypeError, "impossible"),
        ({"stream": -4}, InputTypeError, "stream"),
        ({"mask": object()}, InputTypeError, "masked"),
        ({"dtype": "complex64"}, InputTypeError, "dtype"),
        ({"dtype": ">f4"}, ConfigurationError, "byte order"),
    ],
)
@pytest.mark.usefixtures("gpu")
def test_a_bad_array_is_refused_and_named(changes, error, message):
    memory = zeros()
    with pytest.raises(error, match=f"out.*{message}"):
        normal(KEY, out=memory.array(**{"shape": (10,), "dtype": "float32"} | changes))
    assert not memory.read().any()


@pytest.fixture
def tensor_on_gpu(fake, monkeypatch):
    """Makes tensors over the fake driver's memory, which say that they are on its second GPU."""
    torch = pytest.importorskip("torch")

    class OnGpu(torch.Tensor):
        is_cpu, is_cuda = False, True

        def get_device(self):
            return 1

    def make(memory, stream, start=0):
        monkeypatch.setattr(torch._C, "_cuda_getCurrentRawStream", {1: stream}.get, raising=False)
        buffer = fake.allocations[memory.pointer].memory
        tensor = torch.frombuffer(buffer, dtype=torch.float32, count=99, offset=start)
        return tensor.as_subclass(OnGpu)

    return make


@pytest.mark.parametrize("is_default", [True, False])
def test_a_tensor_is_filled_on_torchs_stream_for_its_gpu(fake, tensor_on_gpu, is_default):
    stream = DEFAULT_STREAM if is_default else new_stream(1)
    memory = zeros(index=1, stream=stream)
    normal(KEY, out=tensor_on_gpu(memory, 0 if is_default else stream))
    assert [(launch.device, launch.stream) for launch in fake.launches] == [(1, stream)]
    assert_same_bits(memory.read("float32")[:99], NORMALS[:99])


def test_a_misaligned_tensor_is_refused_before_any_state_moves(fake, tensor_on_gpu):
    memory, generator = zeros(index=1), opake.default_rng(1)
    tensor, before = tensor_on_gpu(memory, 0, start=2), generator.bit_generator.state
    with pytest.raises(ConfigurationError, match=r"out.*aligned"):
        generator.random(out=tensor)
    with pytest.raises(ConfigurationError, match=r"values.*aligned"):
        add_normal(KEY, tensor)
    assert (generator.bit_generator.state, tensor._version, fake.launches) == (before, 0, [])


def test_a_host_array_whose_type_has_the_interface_is_still_a_parameter():
    class LikeJax:
        @property
        def __cuda_array_interface__(self):
            raise AttributeError("this one is on the host")

        def __array__(self, dtype=None, copy=None):
            return INDEX

    assert_same_bits(normal(KEY, mean=LikeJax()), reference.normal(11, 0, INDEX, mean=INDEX))


def test_device_must_agree_with_out(fake):
    with pytest.raises(ConfigurationError, match=r"'cuda:1'.*'cuda:0'"):
        normal(KEY, out=zeros().array((100,), "float32"), device="cuda:1")


@pytest.mark.parametrize("names_stream", [True, False])
def test_cupy_is_asked_for_the_stream_of_the_arrays_own_gpu(fake, monkeypatch, names_stream):
    streams = [new_stream(0), new_stream(1)]

    def current():
        return types.SimpleNamespace(ptr=streams[driver.current_index()])

    class Device(driver.Device):
        id = 1

    class Ndarray:
        device = Device(1)

        def __init__(self):
            self.memory = zeros(index=1, stream=streams[1])

        @property
        def __cuda_array_interface__(self):
            interface = {"data": (self.memory.pointer, False), "shape": (100,), "typestr": "<f4"}
            return interface | ({"stream": current().ptr} if names_stream else {})

    cupy = types.SimpleNamespace(ndarray=Ndarray, empty_like=lambda array: Ndarray())
    cupy.cuda = types.SimpleNamespace(get_current_stream=current)
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    result = add_normal(KEY, Ndarray())
    assert [(launch.device, launch.stream) for launch in fake.launches] == [(1, streams[1])]
    assert_same_bits(result.memory.read("float32"), NORMALS)


@pytest.mark.usefixtures("gpu")
def test_an_old_interface_without_strides_or_a_stream():
    memory = zeros()
    out = Foreign(memory, "float32", version=2, data=(memory.pointer, False), shape=[100])
    normal(KEY, out=out)
    assert_same_bits(memory.read("float32"), NORMALS)
