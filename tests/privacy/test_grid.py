"""Noise under a secret key has the bits of docs/spec/grid.md, on every backend."""

import math
import tracemalloc

import ml_dtypes
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from opake._privacy.reuse import LEDGERS
from opake.dpftrl.noise import mf_gaussian_noise
from opake.dpsgd.noise import GaussianNoiseState, gaussian_noise, paired_gaussian_noise
from opake.exceptions import ConfigurationError
from tests.cuda.conftest import _private_cache, fake, gpu, kernel_directory  # noqa: F401
from tests.cuda.machine import Memory, storable
from tests.dpftrl.test_strategies import STEPS, STRATEGIES
from tests.reference import grid
from tests.reference.stream import pair
from tests.support.draw_table import FLOATS, SECRET, assert_same_bits, key_for

KEY, TAG = key_for(SECRET), "opake.dpftrl.mf_gaussian"
#: At this step, the first leaf's pair 166 draws its `u` again.
STEP_IN_THE_TAIL = 40965


def noised(grads, std=1.5, step=0, **options):
    LEDGERS.clear()
    noise_fn, _ = gaussian_noise(noise_multiplier=std, max_norm=1, key=KEY)
    return noise_fn(grads, GaussianNoiseState(KEY, step), **options)[0]


@np.errstate(over="ignore")
def of_every_size(count, dtype):
    rng = np.random.default_rng(0)
    values = rng.normal(size=count) * 2.0 ** rng.choice([-30, 0, 0, 0, 0, 9, 15, 40, 45, 99], count)
    values[:6] = 0.0, -0.0, 1 / 512, -3 / 512, math.inf, -math.inf
    return values.astype(getattr(ml_dtypes, dtype, dtype))


@pytest.mark.parametrize("dtype", FLOATS)
def test_inputs_of_every_size_on_every_instruction_set(dtype, each_isa):
    values = of_every_size(50_001, dtype)
    expected = grid.gaussian(SECRET, STEP_IN_THE_TAIL, 0, values, 1.5)
    for _ in each_isa():
        assert_same_bits(noised(values, step=STEP_IN_THE_TAIL), expected)
        assert_same_bits(noised(values.copy(), step=STEP_IN_THE_TAIL, inplace=True), expected)


def test_that_step_does_reach_the_tail():
    secret = grid.folded(SECRET, "opake.dpsgd.gaussian", "grid", STEP_IN_THE_TAIL)
    assert pair(secret, 0, np.uint64([166]))[0] < 256
    assert np.hypot(*noised(np.zeros(334), 1, STEP_IN_THE_TAIL)[332:]) > math.sqrt(48 * math.log(2))


def test_the_float32_pass_settles_no_cell_wrongly(each_isa):
    """The deviation just below a power of two has the most cells to a sigma."""
    values = np.random.default_rng(1).normal(size=2**21).astype(np.float32)
    expected = grid.gaussian(SECRET, 0, 0, values, 1.999)
    for _ in each_isa():
        assert_same_bits(noised(values, 1.999), expected)


@given(
    std=st.floats(2.0**-120, 2.0**120),
    step=st.integers(0, 2**63 - 2),
    dtype=st.sampled_from(["float32", "float64", "bfloat16"]),
    rows=st.slices(33),
    columns=st.slices(67),
)
def test_any_deviation_step_and_strides(std, step, dtype, rows, columns):
    values = (np.linspace(-9, 9, 33 * 67) * std).astype(dtype).reshape(33, 67)[rows, columns].T
    for leaf, noisy in enumerate(noised([values, values], std, step)):
        assert_same_bits(noisy, grid.gaussian(SECRET, step, leaf, values, std))


def test_a_tensor_a_scalar_a_pair_and_a_shard():
    x = np.arange(9, dtype=np.float32)
    tensor, scalar = noised([torch.tensor(x), x[3]], shard=2)
    tags = "opake.dpsgd.gaussian", "shard", 2
    assert_same_bits(tensor.numpy(), grid.gaussian(SECRET, 0, 0, x, 1.5, tags=tags))
    assert scalar == grid.gaussian(SECRET, 0, 1, x[3], 1.5, tags=tags)
    noise_fn, state = paired_gaussian_noise(noise_multiplier=1, max_norm=3, key=KEY)
    parts = noise_fn((x, x), state)[0], ["first", "second"], [6, math.sqrt(108)]
    for noisy, name, std in zip(*parts, strict=True):
        assert_same_bits(noisy, grid.gaussian(SECRET, 0, 0, x, std, tags=[f"opake.paired.{name}"]))


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("value", [-0.0, -1e-6, -1])
def test_a_zero_has_no_sign(dtype, value):
    noisy = noised(np.full(20_000, value, dtype)).astype(float)
    assert (noisy == 0).sum() > 5
    assert not np.signbit(noisy[noisy == 0]).any()


def test_there_is_no_array_of_noise():
    values = np.zeros(2**20, np.float32)
    noised(values[:1])
    tracemalloc.start()
    noised(values, inplace=True)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < values.nbytes / 20


def test_a_deviation_whose_grid_does_not_fit_is_refused():
    with pytest.raises(ConfigurationError, match=r"from 2\*\*-900"):
        noised(np.zeros(3), 1e-300)


@pytest.mark.usefixtures("gpu")
@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("stride", [1, 2])
def test_a_gpu_gives_the_same_bits_and_checksum(dtype, stride):
    values = of_every_size(341 * stride, dtype)
    memory, own = Memory(storable(values, dtype)), values[::stride]
    leaf = memory.array(own.shape, dtype, strides=own.strides)
    noise_fn, _ = gaussian_noise(noise_multiplier=1.5, max_norm=1, key=KEY)
    state = GaussianNoiseState(KEY, STEP_IN_THE_TAIL)
    noise_fn(leaf, state, inplace=True)
    expected = grid.gaussian(SECRET, STEP_IN_THE_TAIL, 0, own, 1.5)
    assert_same_bits(memory.read(values.dtype)[::stride], expected)
    assert_same_bits(noise_fn(own, state)[0], expected)
    with pytest.raises(ConfigurationError, match="has gone to other grads"):
        noise_fn(leaf, state)


def correlated(name, values):
    secrets = [grid.folded(SECRET, TAG, "grid", step) for step in range(STEPS)]
    normals = [grid.deep_normal(secret, 0, values.shape) for secret in secrets]
    matrix = STRATEGIES[name][1]
    for step, noise in enumerate(3 * np.linalg.solve(matrix, normals)):
        yield grid.correlated(SECRET, TAG, step, 0, values, noise, 3 / matrix[0, 0])


@pytest.mark.parametrize("name", STRATEGIES)
@pytest.mark.parametrize("dtype", FLOATS)
def test_correlated_noise_is_the_inverse_times_the_normals(name, dtype):
    values = of_every_size(301, dtype)
    noise_fn, state = mf_gaussian_noise(
        STRATEGIES[name][0], noise_multiplier=1.5, max_norm=2, key=KEY
    )
    for expected in correlated(name, values):
        noisy, state = noise_fn(values, state)
        assert_same_bits(noisy, expected)
    assert all(array.dtype == np.float64 for (array,) in state.buffers[0])


@pytest.mark.usefixtures("gpu")
@pytest.mark.parametrize(("name", "dtype"), [("bisr", "bfloat16"), ("blt", "float32")])
def test_correlated_noise_on_a_gpu(name, dtype):
    values = of_every_size(41, dtype)
    noise_fn, state = mf_gaussian_noise(
        STRATEGIES[name][0], noise_multiplier=1.5, max_norm=2, key=KEY
    )
    for expected in correlated(name, values):
        memory = Memory(storable(values, dtype))
        _, state = noise_fn(memory.array(values.shape, dtype), state, inplace=True)
        assert_same_bits(memory.read(values.dtype), expected)
