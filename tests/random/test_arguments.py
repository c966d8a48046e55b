"""What the draws accept, and what they refuse with `out` untouched."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, basic_indices
from numpy.lib.stride_tricks import as_strided

import opake.random
from opake.exceptions import ConfigurationError, InputTypeError
from opake.random import add_normal, bernoulli, bits, exponential, integers, key, normal, uniform
from tests import reference
from tests.support.draw_table import TYPES, assert_same_bits, offsets, required_parameters, seeds

KEY = key(11)
NAN, INF = float("nan"), float("inf")


@pytest.mark.parametrize("name", TYPES)
def test_default_types_and_small_shapes(name):
    draw, parameters = getattr(opake.random, name), required_parameters(name)
    first = getattr(reference, name)(11, 0, 0, **parameters)
    assert_same_bits(draw(KEY, (), **parameters), first)
    assert_same_bits(draw(KEY, **parameters), first)
    assert draw(KEY, (3, 0, 2), **parameters).shape == (3, 0, 2, *first.shape)


@pytest.mark.parametrize("dtype", [float, np.float64, "float64", "f8", np.dtype("d")])
@pytest.mark.parametrize("shape", [3, np.int8(3), [3], (np.uint64(3),), np.array([3])])
def test_spellings_of_types_and_shapes(dtype, shape):
    assert_same_bits(normal(KEY, shape, dtype=dtype), reference.normal(11, 0, range(3), "float64"))


@given(st.data())
def test_a_region_is_the_whole_draw_indexed_by_it(data):
    shape = data.draw(array_shapes(min_dims=0, max_dims=4, min_side=0))
    region = data.draw(basic_indices(shape))
    assert_same_bits(normal(KEY, shape, region=region), normal(KEY, shape)[region])


@given(seeds, offsets, st.integers(0, 2000))
def test_a_draw_is_stateless_and_a_prefix_of_a_longer_one(seed, offset, count):
    short = normal(key(seed), count, offset=offset)
    assert_same_bits(short, normal(key(seed), 2000, offset=offset)[:count])
    assert_same_bits(short, normal(key(seed), count, offset=offset))


@given(seeds, st.lists(offsets, min_size=2, max_size=6, unique_by=lambda n: n % 2**64))
def test_each_offset_is_a_row_and_no_two_share_values(seed, several):
    rows = bits(key(seed), 200, dtype="uint64", offset=several)
    assert np.unique(rows).size == rows.size
    for row, offset in zip(rows, several, strict=True):
        assert_same_bits(row, bits(key(seed), 200, dtype="uint64", offset=offset))


def test_shape_comes_from_out_or_from_the_parameters():
    ids = np.array([[4], [-9]], np.int8)
    out = uniform(KEY, offset=ids, out=np.empty((2, 1, 5)))
    assert_same_bits(out, reference.uniform(11, ids[..., None], range(5), "float64"))
    assert_same_bits(normal(KEY, mean=[1, 2, 3]), reference.normal(11, 0, range(3), mean=[1, 2, 3]))


def test_each_offsets_row_has_the_parameters_shape():
    expected = reference.normal(11, [[0], [1], [2]], range(3), mean=[0, 10, 20])
    assert_same_bits(normal(KEY, 3, mean=[0, 10, 20], offset=[0, 1, 2]), expected)
    assert_same_bits(normal(KEY, mean=[0, 10, 20], offset=[0, 1]), expected[:2])


def test_out_may_also_be_a_parameter_or_the_offsets():
    means = np.arange(3000, dtype=np.float32)
    expected = reference.normal(11, 0, range(3000), mean=means[::-1])
    assert_same_bits(normal(KEY, mean=means[::-1], out=means), expected)
    ids = np.arange(3000, dtype=np.uint64)
    expected = reference.bits(11, ids[::-1], 0, "uint64")
    assert_same_bits(bits(KEY, offset=ids[::-1], out=ids), expected)


def test_the_sign_of_a_zero_parameter_is_kept():
    for mean in (0.0, -0.0, 0.0):
        expected = reference.normal(11, 0, range(9), mean=mean, std=0.0)
        assert_same_bits(normal(KEY, 9, mean=mean, std=0.0), expected)


def test_bounds_are_rounded_to_bfloat16_once():
    just_past_a_tie = 1 + 2**-8 + 2**-40
    drawn = uniform(KEY, (), low=just_past_a_tie, high=just_past_a_tie, dtype="bfloat16")
    assert drawn == 1 + 2**-7


@pytest.mark.parametrize(
    ("draw", "dtype", "arguments", "error", "message"),
    [
        (normal, "f4", {"shape": -1}, ConfigurationError, "shape"),
        (normal, "f4", {"shape": (2**30, 2**30)}, ConfigurationError, "shape"),
        (normal, "f4", {"shape": (0, 2**50, 2**50)}, ConfigurationError, "shape"),
        (normal, "f4", {"shape": (1,) * 65}, ConfigurationError, "shape"),
        (normal, "f4", {"shape": 4.0}, InputTypeError, "shape"),
        (normal, "f4", {"shape": True}, InputTypeError, "shape"),
        (normal, "f4", {"shape": 5}, ConfigurationError, "out must have shape"),
        (normal, "f4", {"dtype": "float64"}, InputTypeError, "dtype"),
        (normal, "f4", {"dtype": "nonsense"}, InputTypeError, "dtype"),
        (normal, "i4", {}, InputTypeError, "out's dtype"),
        (normal, "c8", {}, InputTypeError, "out's dtype"),
        (normal, "O", {}, InputTypeError, "out's dtype"),
        (normal, ">f4", {}, ConfigurationError, "byte order"),
        (normal, "f4", {"offset": 2**64}, ConfigurationError, "offset"),
        (normal, "f4", {"offset": [0, 1, 2, -(2**63) - 1]}, ConfigurationError, "offset"),
        (normal, "f4", {"offset": 1.0}, InputTypeError, "offset"),
        (normal, "f4", {"offset": np.ones(4, bool)}, InputTypeError, "offset"),
        (normal, "f4", {"offset": [[1], [2, 3]]}, InputTypeError, "offset"),
        (normal, "f4", {"offset": [1, 2]}, ConfigurationError, "out must have shape"),
        (normal, "f4", {"region": slice(0, 4, 0)}, ConfigurationError, "region"),
        (normal, "f4", {"region": slice(0.5, 4)}, InputTypeError, "region"),
        (normal, "f4", {"region": [0, 1]}, InputTypeError, "region"),
        (normal, "f4", {"region": 4}, ConfigurationError, "region"),
        (normal, "f4", {"region": np.s_[:, :]}, ConfigurationError, "region"),
        (normal, "f4", {"device": "tpu"}, ConfigurationError, "device"),
        (normal, "f4", {"device": "cuda"}, ConfigurationError, "device"),
        (normal, "f4", {"device": 0}, InputTypeError, "device"),
        (normal, "f4", {"std": -1e-60}, ConfigurationError, "std"),
        (normal, "f4", {"std": [1, 1, 1, NAN]}, ConfigurationError, "std"),
        (normal, "f4", {"mean": 1e39}, ConfigurationError, "mean"),
        (normal, "f8", {"mean": 10**400}, ConfigurationError, "mean"),
        (normal, "f4", {"mean": "1"}, InputTypeError, "mean"),
        (normal, "f4", {"mean": 1j}, InputTypeError, "mean"),
        (normal, "f4", {"mean": None}, InputTypeError, "mean"),
        (normal, "f4", {"mean": [1, 2]}, ConfigurationError, "mean"),
        (normal, "f4", {"mean": [1, 2], "std": [1] * 4}, ConfigurationError, "mean and std"),
        (uniform, "f4", {"low": 2}, ConfigurationError, "low"),
        (uniform, "f4", {"high": INF}, ConfigurationError, "high"),
        (uniform, "f2", {"high": 70000}, ConfigurationError, "high"),
        (uniform, "f2", {"low": -60000, "high": 60000}, ConfigurationError, "high - low"),
        (uniform, "f8", {"low": -1e308, "high": 1e308}, ConfigurationError, "high - low"),
        (exponential, "f4", {"scale": -1}, ConfigurationError, "scale"),
        (integers, "i8", {"low": 3, "high": 3}, ConfigurationError, "low"),
        (integers, "u1", {"high": 257}, ConfigurationError, "high"),
        (integers, "u8", {"low": -1, "high": 5}, ConfigurationError, "low"),
        (integers, "i8", {"high": [1, 2, 3, 2**63 + 1]}, ConfigurationError, "high"),
        (integers, "i8", {"high": 5.0}, InputTypeError, "high"),
        (integers, "i8", {"high": True}, InputTypeError, "high"),
        (bernoulli, "?", {"p": 1.5}, ConfigurationError, "p must"),
        (bernoulli, "?", {"p": NAN}, ConfigurationError, "p must"),
        (bits, "u1", {}, InputTypeError, "out's dtype"),
    ],
)
def test_bad_arguments(draw, dtype, arguments, error, message):
    out = np.ones(4, dtype)
    with pytest.raises(error, match=message):
        draw(KEY, out=out, **arguments)
    assert (out == 1).all()


def test_bad_keys_and_outputs():
    with pytest.raises(InputTypeError, match="key"):
        normal(11, 3)
    with pytest.raises(InputTypeError, match="out"):
        normal(KEY, out=[0.0])
    with pytest.raises(ConfigurationError, match="out is read-only"):
        normal(KEY, out=np.frombuffer(bytes(8)))
    with pytest.raises(ConfigurationError, match="values is read-only"):
        add_normal(KEY, np.frombuffer(bytes(8)), inplace=True)
    with pytest.raises(InputTypeError, match="values"):
        add_normal(KEY, np.arange(3))
    for offset in ([1], [1, 2, 3], np.ones((2, 3, 1), int)):
        with pytest.raises(ConfigurationError, match="offset must have one entry for each"):
            add_normal(KEY, np.ones((2, 3)), offset=offset)


@given(st.lists(st.tuples(st.integers(1, 4), st.integers(-40, 40)), min_size=1, max_size=3))
def test_out_is_refused_exactly_when_its_elements_overlap(axes):
    shape, strides = zip(*axes, strict=True)
    out = as_strided(np.zeros(400, np.float32)[200:], shape, strides)
    addresses = np.sort(np.tensordot(strides, np.indices(shape), 1), axis=None)
    if (np.diff(addresses) < 4).any():
        with pytest.raises(ConfigurationError, match="share memory"):
            normal(KEY, out=out)
    else:
        assert_same_bits(normal(KEY, out=out), reference.normal(11, 0, reference.indices(shape)))


@pytest.mark.parametrize("size", [3, 2**18])
@pytest.mark.parametrize("dtype", ["int64", "uint64"])
def test_integers_have_the_scalar_type_that_numpy_prefers(dtype, size):
    drawn = opake.random.integers(opake.random.key(0), size, high=9, dtype=dtype)
    assert drawn.dtype.type is getattr(np, dtype)
