"""categorical against the reference, and against softmax."""

import math
import tracemalloc

import ml_dtypes  # noqa: F401  (teaches NumPy the name "bfloat16")
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from opake.exceptions import ConfigurationError, InputTypeError
from opake.random import RngKey, categorical, key
from tests import reference
from tests.support.draw_table import FLOATS, assert_same_bits, layouts, offsets, seeds


@st.composite
def problems(choose):
    """Logits with masked classes, and a shape to which their batch broadcasts."""
    shape = tuple(choose(st.lists(st.sampled_from([0, 1, 2, 3, 19]), max_size=3)))
    batch = [choose(st.sampled_from([n, 1])) for n in shape][choose(st.integers(0, len(shape))) :]
    rng = np.random.default_rng(choose(st.integers(0, 99)))
    size = (*batch, choose(st.integers(1, 200)))
    logits = rng.normal(choose(st.floats(-1e3, 1e3)), choose(st.sampled_from([0, 1, 30])), size)
    masked = rng.random(size) < choose(st.sampled_from([0, 0.5]))
    masked[..., rng.integers(size[-1])] = False
    return np.where(masked, -np.inf, logits), shape


@pytest.mark.parametrize("dtype", FLOATS)
@given(seed=seeds, offset=offsets, problem=problems(), data=st.data())
def test_samples_equal_the_reference_in_any_layout(isa, dtype, seed, offset, problem, data):
    values, shape = problem
    layout = data.draw(layouts(values.shape, np.dtype(dtype).itemsize))
    logits = layout.view(np.zeros(layout.buffer_size, np.uint8), values.shape, dtype)
    logits[...] = values
    for lengths, given_shape in [(shape, shape), (values.shape[:-1], None)]:
        samples = categorical(key(seed), logits, given_shape, offset=offset)
        assert_same_bits(samples, reference.categorical(seed, offset, logits, lengths))
        assert samples.flags.c_contiguous


@given(problem=problems(), streams=st.lists(offsets, max_size=3))
def test_an_array_of_offsets_gives_a_row_for_each(problem, streams):
    logits, shape = problem
    rows = [reference.categorical(7, stream, logits, shape) for stream in streams]
    expected = np.array(rows, np.int64).reshape(len(streams), *shape)
    assert_same_bits(categorical(key(7), logits, shape, offset=streams), expected)


def test_samples_on_a_knife_edge_equal_the_reference(isa):
    """Each row's boundary lies within rounding of its uniform, so the weights' last bits decide."""
    uniforms = reference.uniform(7, 0, np.arange(5000), "float64")
    logits = np.log([uniforms, (1 - uniforms) / 3, 2 * (1 - uniforms) / 3]).T
    expected = reference.categorical(7, 0, logits, (5000,))
    assert 0.1 < expected.mean() < 0.9
    assert_same_bits(categorical(key(7), logits), expected)


@pytest.mark.parametrize(
    "logits",
    [
        [0, 1, 2],
        np.arange(3, dtype=np.uint8),
        np.arange(3, dtype=">f4"),
    ],
)
def test_logits_may_come_in_any_real_array(logits):
    expected = reference.categorical(7, 0, [0, 1, 2], (50,))
    assert_same_bits(categorical(key(7), logits, 50), expected)


@pytest.mark.parametrize("shift", [0, -1e4, 1e4])
def test_each_row_follows_its_softmax(shift):
    logits = np.random.default_rng(0).normal(size=(3, 20))
    samples = categorical(key(7), logits + shift, (200_000, 3))
    for column, chances in zip(samples.T, special.softmax(logits, axis=1), strict=True):
        assert stats.chisquare(np.bincount(column), 200_000 * chances).pvalue > 1e-4
    pairs = stats.contingency.crosstab(samples[:, 0] % 4, samples[:, 1] % 4).count
    assert stats.chi2_contingency(pairs).pvalue > 1e-4


def test_minus_infinity_is_never_chosen(isa):
    logits = np.full(100, -np.inf)
    logits[[1, 50, 98]] = -1e300
    assert set(categorical(key(7), logits, 300_000).tolist()) == {1, 50, 98}
    only = np.where(np.eye(70), 0, -np.inf)
    np.testing.assert_array_equal(categorical(key(7), only, (9, 70)), np.tile(range(70), (9, 1)))


def test_the_widest_range_of_logits_does_not_overflow(isa):
    largest = np.finfo(float).max
    assert set(categorical(key(7), [-largest, largest, 0, largest], 1000).tolist()) == {1, 3}


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_class_of_one_in_a_million_comes_at_its_rate(dtype):
    logits = np.log([1e-6, 0.5, 1e-6, 0.5 - 3e-6, 1e-6]).astype(dtype)
    counts = sum(
        np.bincount(categorical(key(7), logits, 10**6, offset=part), minlength=5)
        for part in range(100)
    )
    assert np.abs(counts[::2] - 100).max() < 4 * math.sqrt(100)
    assert abs(counts[::2].sum() - 300) < 4 * math.sqrt(300)


def test_a_million_samples_of_50_000_classes_do_not_take_their_product():
    logits = np.random.default_rng(0).normal(scale=0.3, size=50_000)
    tracemalloc.start()
    try:
        samples = categorical(key(7), logits, 10**6)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 3 * samples.nbytes
    assert_same_bits(samples[:100], reference.categorical(7, 0, logits, (100,)))
    counts = np.bincount(samples, minlength=50_000)
    assert stats.chisquare(counts, 10**6 * special.softmax(logits)).pvalue > 1e-4


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("bad", [np.nan, -np.nan, np.inf])
@pytest.mark.parametrize("rest", [0, -np.inf])
def test_a_bad_logit_is_found_in_every_place(isa, dtype, bad, rest):
    for classes in (1, 7, 70):
        for place in range(classes):
            logits = np.zeros((2, 3, classes), dtype)
            logits[1, 2] = rest
            logits[1, 2, place] = bad
            with pytest.raises(ConfigurationError, match=r"logits\[1, 2\] holds NaN"):
                categorical(key(7), logits)


@pytest.mark.parametrize("shape", [None, 0, 5])
@pytest.mark.parametrize("classes", [1, 8, 65])
def test_a_row_with_nothing_to_choose_is_refused(isa, shape, classes):
    with pytest.raises(ConfigurationError, match="nothing but -inf"):
        categorical(key(7), np.full(classes, -np.inf), shape)


@pytest.mark.parametrize(
    ("name", "values", "error"),
    [
        ("key", [7], InputTypeError),
        ("key", [RngKey(7, "other")], ConfigurationError),
        ("logits", [None, "abc", [1j], [True], [[1], [1, 2]]], InputTypeError),
        ("logits", [1.0, [], np.zeros((2, 0))], ConfigurationError),
        ("shape", [2.0, "2", (2, None)], InputTypeError),
        ("shape", [-2, (), 3, (2, 1), (2**56, 2)], ConfigurationError),
        ("offset", [0.5, None], InputTypeError),
        ("offset", [2**64], ConfigurationError),
    ],
)
def test_bad_arguments_are_refused_by_name(name, values, error):
    for value in values:
        with pytest.raises(error, match=name):
            categorical(**{"key": key(7), "logits": np.zeros((2, 3)), name: value})
