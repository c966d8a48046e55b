"""Parameters of any type and layout are read where they lie, a batch at a time."""

import ml_dtypes
import numpy as np
import pytest

import opake
from opake.exceptions import ConfigurationError
from opake.random import add_normal, bernoulli, categorical, gamma, integers, key, normal, uniform
from tests import reference
from tests.support.draw_table import INTEGERS, assert_same_bits

KEY = key(11)
SWAPPED = [np.dtype(name).newbyteorder() for name in ("f2", "f4", "f8", "i2", "u4", "i8")]
REALS = ["f2", "f4", "f8", np.longdouble, ml_dtypes.bfloat16, *INTEGERS, *SWAPPED]


def laid_out(values, dtype):
    """The same values: contiguous, backwards with gaps, and unaligned."""
    plain = values.astype(dtype)
    unaligned = np.frombuffer(b"\0" + plain.tobytes(), dtype, offset=1)
    return plain, np.repeat(plain[::-1], 2)[::-2], unaligned


@pytest.mark.parametrize("dtype", REALS, ids=str)
@pytest.mark.parametrize("count", [5, 5000])
def test_a_real_parameter_of_any_type(each_isa, dtype, count):
    values = np.arange(count) % 120 / (1 if np.dtype(dtype).kind in "iu" else 8)
    normals = reference.normal(11, 0, range(count), mean=values, std=values)
    gammas = reference.gamma(11, 0, range(count), a=values, scale=2)
    for _ in each_isa():
        for array in laid_out(values, dtype):
            assert_same_bits(normal(KEY, mean=array, std=array), normals)
            assert_same_bits(gamma(KEY, a=array, scale=2), gammas)


@pytest.mark.parametrize("dtype", [*INTEGERS, *SWAPPED[3:]], ids=str)
def test_bounds_and_offsets_of_any_type(dtype):
    limits = np.iinfo(dtype)
    values = np.array([limits.min, limits.max, 0, 1] * 300, dtype)
    wide = "int64" if limits.min else "uint64"
    bounds = {"low": values.astype(object), "high": limits.max + 1}
    for array in laid_out(values, dtype):
        expected = reference.integers(11, 0, range(1200), wide, **bounds)
        assert_same_bits(integers(KEY, low=array, high=limits.max + 1, dtype=wide), expected)
        offsets = reference.u64(values.astype(object))[:, None]
        assert_same_bits(normal(KEY, 3, offset=array), reference.normal(11, offsets, range(3)))
        assert_same_bits(
            gamma(KEY, 3, a=2, offset=array), reference.gamma(11, offsets, range(3), a=2)
        )


@pytest.mark.parametrize(
    ("dtype", "low", "high", "message"),
    [
        ("int64", 2**62 + 1, 2**62 + 1, "less than high"),
        ("int64", np.array([2**62 + 1]), np.array([2**62], np.uint64), "less than high"),
        ("int64", -(2**63) - 1, 0, "low must be at least"),
        ("int64", 0, np.array([2**63 + 1], np.uint64), "high must be at most"),
        ("uint64", 0, 2**64 + 1, "high must be at most"),
        ("uint64", np.array([-1]), np.array([2**64 - 1], np.uint64), "low must be at least"),
    ],
)
def test_bounds_that_float64_cannot_tell_apart(dtype, low, high, message):
    with pytest.raises(ConfigurationError, match=message):
        integers(KEY, low=low, high=high, dtype=dtype)


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize(("draw", "name"), [(bernoulli, "p"), (gamma, "a"), (uniform, "high")])
def test_one_bad_element_at_the_end_stops_all_writing(threads, draw, name):
    opake.set_num_threads(threads)
    values, out = np.full(2**19, 0.5, "f4"), np.full(2**19, 7, "f4")
    values[-1] = -1
    with pytest.raises(ConfigurationError, match=name):
        draw(KEY, out=out, **{name: values})
    assert (out == 7).all()


def test_arrays_along_different_axes_are_checked_in_every_combination():
    low, high = np.arange(50.0)[:, None], np.arange(49.0, 99)
    expected = reference.uniform(11, 0, reference.indices((50, 50)), low=low, high=high)
    assert_same_bits(uniform(KEY, low=low, high=high), expected)
    with pytest.raises(ConfigurationError, match="low must not be greater"):
        uniform(KEY, low=low + 0.5, high=high)
    with pytest.raises(ConfigurationError, match="std"):
        normal(KEY, mean=[], std=-1)


@pytest.mark.parametrize("step", [1, -1])
def test_out_may_hold_the_parameters(step):
    values = np.linspace(0.1, 9, 9000)
    expected = reference.gamma(11, 0, range(9000), "float64", a=values[::step], scale=values[0])
    assert_same_bits(gamma(KEY, a=values[::step], scale=values[:1], out=values), expected)
    expected = reference.normal(11, 0, range(9000), "float64", values, values[::step])
    assert_same_bits(add_normal(KEY, values, std=values[::step], inplace=True), expected)


def test_logits_in_several_windows_and_of_any_type():
    logits = reference.normal(1, 0, np.arange(2**20 + 9), "float16")
    samples = reference.uniform(11, 0, range(3000), "float64")
    sums = np.cumsum(reference.exp(logits.astype(float) - float(logits.max())))
    expected = np.searchsorted(sums, samples * sums[-1], "right")
    assert_same_bits(categorical(KEY, logits, 3000), expected)
    assert_same_bits(categorical(KEY, np.broadcast_to(logits, (3000, logits.size))), expected)
