"""What only a real GPU shows: other libraries' arrays and streams, and a draw of over 4 GiB."""

import runpy

import numpy as np
import pytest

import opake
from opake._backends import cuda as cuda_backend
from opake._core import cuda_driver as driver
from opake.dpsgd.noise import gaussian_noise
from opake.exceptions import ConfigurationError
from opake.random import add_normal, integers, key, normal
from tests import reference
from tests.cuda.test_device_functions import EXAMPLE
from tests.support.draw_table import FLOATS, assert_same_bits

pytestmark = pytest.mark.usefixtures("real_gpu")

KEY, SHAPE = key(11), (37, 101)
INDEX = reference.indices(SHAPE)
NORMALS = reference.normal(11, 0, INDEX)

#: About a second, which keeps a stream busy for much longer than any call here takes.
BUSY_CYCLES = 2 * 10**9


@pytest.fixture
def torch(real_gpu):
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        pytest.skip("this build of torch has no CUDA")
    return torch


@pytest.fixture
def cupy(real_gpu):
    return pytest.importorskip("cupy")


def to_numpy(tensor):
    return (tensor.float() if "bfloat16" in str(tensor.dtype) else tensor).numpy(force=True)


@pytest.mark.parametrize("dtype", FLOATS)
def test_torch_tensors_on_every_gpu(torch, dtype):
    expected = reference.normal(11, 0, INDEX, dtype)
    for index in range(driver.device_count()):
        out = torch.empty(SHAPE[::-1], dtype=getattr(torch, dtype), device=f"cuda:{index}").T
        assert_same_bits(to_numpy(normal(KEY, out=out)), expected)
        noisy = add_normal(key(12), out.contiguous(), std=3)
        assert noisy.device == out.device
        assert_same_bits(to_numpy(noisy), reference.normal(12, 0, INDEX, dtype, expected, 3))
        assert torch.cuda.current_device() == 0


@pytest.mark.parametrize("mean", [0.5, np.full(SHAPE, 0.5)], ids=["scalar", "array"])
def test_a_draw_takes_its_place_on_torchs_stream_and_the_host_goes_on(torch, mean):
    with torch.cuda.stream(torch.cuda.Stream()):
        out, after = torch.empty((2, *SHAPE), device="cuda")
        for cycles in (1, BUSY_CYCLES):  # loading a kernel may wait for the GPU, so load them first
            torch.cuda.synchronize()
            torch.cuda._sleep(cycles)
            out.fill_(7)
            normal(KEY, out=out, mean=mean)
            still_busy = not torch.cuda.current_stream().query()
            after.copy_(out)
        assert still_busy
        assert_same_bits(to_numpy(after), reference.normal(11, 0, INDEX, mean=0.5))


def test_a_cuda_graph_replays_a_draw(torch):
    out, graph = normal(key(0), out=torch.empty(SHAPE, device="cuda")), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        normal(KEY, out=out)
    out.zero_()
    graph.replay()
    assert_same_bits(to_numpy(out), NORMALS)


def test_torchs_graph_takes_opakes_array_and_survives_a_free(torch):
    own = normal(key(0), SHAPE, device="cuda")
    dropped, graph = torch.from_dlpack(normal(KEY, 9, device="cuda")), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        normal(KEY, out=own)
        del dropped
    assert_same_bits(own.copy_to_host(), reference.normal(0, 0, INDEX))
    graph.replay()
    assert_same_bits(own.copy_to_host(), NORMALS)


def test_torchs_graph_cannot_capture_private_noise(torch):
    pytest.importorskip("optree")
    noise_fn, state = gaussian_noise(noise_multiplier=1.0, key=KEY)
    grad, graph = torch.ones(9, device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        grad.zero_()
        with pytest.raises(ConfigurationError, match="privacy"):
            noise_fn(grad, state, inplace=True)
    graph.replay()
    assert not grad.any()


def test_cupys_graph_takes_opakes_array(cupy):
    own = normal(key(0), SHAPE, device="cuda")
    with cupy.cuda.Stream() as stream:
        stream.begin_capture()
        normal(KEY, out=own)
        graph = stream.end_capture()
        assert_same_bits(own.copy_to_host(), reference.normal(0, 0, INDEX))
        graph.launch()
        stream.synchronize()
    assert_same_bits(own.copy_to_host(), NORMALS)


@pytest.mark.parametrize("dtype", FLOATS)
def test_torch_wraps_a_result_in_order_and_without_a_copy(torch, dtype):
    for cycles in (1, BUSY_CYCLES // 10):
        torch.cuda._sleep(cycles)
        array = normal(key(cycles), SHAPE, dtype=dtype, device="cuda")
        with torch.cuda.stream(torch.cuda.Stream()):
            tensor = torch.from_dlpack(array)
            assert tensor.data_ptr() == array.__cuda_array_interface__["data"][0]
            del array
            assert_same_bits(to_numpy(tensor), reference.normal(cycles, 0, INDEX, dtype))


def test_cupy_arrays_on_their_stream(cupy, torch):
    with cupy.cuda.Stream(non_blocking=True) as stream:
        out = cupy.empty(SHAPE, cupy.float32)[::-1]
        for cycles in (1, BUSY_CYCLES):
            stream.synchronize()
            noisy = None  # CuPy then reuses the memory, and allocating might wait
            with torch.cuda.stream(torch.cuda.ExternalStream(stream.ptr)):
                torch.cuda._sleep(cycles)
            out.fill(7)
            normal(KEY, out=out)
            noisy = add_normal(key(12), out)
            still_busy = not stream.done
        assert still_busy
        assert isinstance(noisy, cupy.ndarray)
        assert_same_bits(out.get(), NORMALS)
        assert_same_bits(noisy.get(), reference.normal(12, 0, INDEX, mean=NORMALS))


@pytest.mark.parametrize("wrap", ["asarray", "from_dlpack"])
def test_cupy_wraps_a_result_without_a_copy(cupy, wrap):
    array = normal(KEY, SHAPE, device="cuda")
    wrapped = getattr(cupy, wrap)(array)
    assert wrapped.data.ptr == array.__cuda_array_interface__["data"][0]
    del array
    normal(key(12), SHAPE, device="cuda")  # would take the same memory, had that been freed
    assert_same_bits(wrapped.get(), NORMALS)


def test_a_numba_kernel_takes_a_result():
    from numba import cuda

    @cuda.jit
    def negate(values):
        if cuda.grid(1) < values.size:
            values[cuda.grid(1)] = -values[cuda.grid(1)]

    array = normal(KEY, INDEX.size, device="cuda")
    negate[256, 256](array)
    assert_same_bits(array.copy_to_host(), -NORMALS.ravel())


@pytest.mark.parametrize("first", [0, 1], ids=["contiguous", "strided"])
def test_more_than_2_to_the_32_elements(first):
    region = slice(first, first + 2**32 + 1001)
    options = {"low": 1, "high": 256, "dtype": "uint8", "region": region}
    values = integers(KEY, 2**40, device="cuda", **options).copy_to_host()
    assert np.array_equal(values, integers(KEY, 2**40, **options))
    for start in (0, 2**31 - 1000, 2**32 - 1000):
        index = np.arange(start, start + 2001)
        assert_same_bits(
            values[index], reference.integers(11, 0, index + first, "uint8", 1, high=256)
        )


def test_the_monte_carlo_example(capsys):
    runpy.run_path(str(EXAMPLE), run_name="__main__")
    estimate, replay = capsys.readouterr().out.splitlines()
    assert float(estimate.split()[0]) == pytest.approx(float(estimate.split()[-1]), abs=0.002)
    assert replay.endswith("True")


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_a_compiled_dropout_under_cuda_graphs_follows_its_step(torch, device):
    from opake import torch as operators

    def dropped(x, step):
        return operators.dropout(KEY, x, 0.5, offset=step)

    compiled, ones = torch.compile(dropped, mode="reduce-overhead"), np.ones(SHAPE, "f4")
    for step in range(6):  # The first calls warm up and record, and the others replay.
        drawn = compiled(torch.tensor(ones, device="cuda"), torch.tensor(step, device=device))
        assert_same_bits(to_numpy(drawn), reference.dropout(11, step, INDEX, ones, 0.5))


def test_torchs_tokens_and_parameters_stay_on_the_gpu(torch):
    from opake import torch as operators

    logits = torch.tensor(NORMALS, device="cuda")
    tokens = operators.sample_logits(KEY, logits, offset=torch.arange(37, device="cuda"), top_k=9)
    assert tokens.is_cuda
    assert tokens.tolist() == [reference.sample_logits(11, n, NORMALS[n], 1, 9) for n in range(37)]
    drawn = operators.normal(key(12), mean=logits)
    assert_same_bits(to_numpy(drawn), reference.normal(12, 0, INDEX, mean=NORMALS))


def test_a_kernel_s_first_load_may_come_during_a_capture(torch):
    cuda_backend.backend.cache_clear()  # The new one has loaded no kernel.
    out, graph = torch.empty(SHAPE, device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        normal(KEY, out=out)
    graph.replay()
    assert_same_bits(to_numpy(out), NORMALS)


def test_jax_is_waited_for_and_keeps_what_it_wraps():
    jnp = pytest.importorskip("jax.numpy")
    square = jnp.eye(8192)
    for _ in range(20):
        square = square @ square
    means = square[: SHAPE[0], : SHAPE[1]] * 3
    drawn = normal(KEY, mean=means, device="cuda")
    expected = reference.normal(11, 0, INDEX, mean=3 * np.eye(*SHAPE))
    wrapped = jnp.asarray(drawn)
    del drawn
    for seed in range(300):  # enough to free and reuse what was only retired
        normal(key(seed), SHAPE, device="cuda").__dlpack__()
    assert_same_bits(np.asarray(wrapped), expected)


def test_cupys_generator_and_raw_kernel(cupy):
    drawn = opake.default_rng(KEY, device=cupy.cuda.Device()).standard_normal(SHAPE, "float32")
    assert isinstance(drawn, cupy.ndarray)
    assert_same_bits(drawn.get(), NORMALS)
    source = """#include "opake.h"
        extern "C" __global__ void fill(float *out) {
            out[blockIdx.x] = opake_normal_float32(11, 0, blockIdx.x, 0, 1);
        }"""
    kernel = cupy.RawKernel(source, "fill", (f"-I{opake.get_include()}",))
    kernel((INDEX.size,), (1,), (out := cupy.empty(SHAPE, "f4"),))
    assert_same_bits(out.get(), NORMALS)
