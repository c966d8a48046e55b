"""Every draw against the NumPy reference, bit for bit, on every instruction set."""

from functools import partial

import ml_dtypes  # noqa: F401  (teaches NumPy the name "bfloat16")
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import opake
from opake.random import add_normal, key
from tests import reference
from tests.support.draw_table import (
    FLOATS,
    FORMULAS,
    ROWS,
    VECTORS,
    Case,
    assert_same_bits,
    cases,
    examples,
    layouts,
    mixed_parameters,
    offsets,
    repeated,
    required_parameters,
    seeds,
    widest_type,
)


@pytest.mark.parametrize(("draw", "dtype"), ROWS)
@given(data=st.data())
def test_new_arrays_and_any_layout_get_the_reference_and_neighbours_nothing(
    each_isa, draw, dtype, data
):
    case = data.draw(cases(draw, dtype))
    values, shape = case.expected(), case.result_shape()
    layout = data.draw(layouts(shape, np.dtype(case.dtype).itemsize))
    expected = np.full(layout.buffer_size, 0xA5, np.uint8)
    layout.view(expected, shape, case.dtype)[...] = values
    for _ in each_isa():
        assert_same_bits(case.run(), values)
        actual = np.full_like(expected, 0xA5)
        out = layout.view(actual, shape, case.dtype)
        assert case.run(out=out) is out
        assert np.array_equal(actual, expected)


@pytest.mark.parametrize(("draw", "dtype"), ROWS)
@pytest.mark.parametrize("carry", [2**33, 2**34])
def test_the_block_number_carries_in_the_middle_of_a_batch(each_isa, draw, dtype, carry):
    region = (slice(carry - 1999, carry + 2000),)
    case = Case(
        draw, dtype or widest_type(draw), 5, (2**40,), 2**64 - 1, region, required_parameters(draw)
    )
    expected = case.expected()
    for _ in each_isa():
        assert_same_bits(case.run(), expected)


@pytest.mark.parametrize("draw", FORMULAS)
def test_methods_mix_within_vectors_over_several_batches_and_one_at_a_time(each_isa, draw):
    dtype, count = widest_type(draw), 3 * 2048 + 77
    case = Case(draw, dtype, 7, (count,), 1, None, mixed_parameters(examples(draw), count))
    expected = case.expected()
    for _ in each_isa():
        assert_same_bits(case.run(), expected)
    for start in range(0, 1500, 3):  # so few elements go through the scalar code
        few = slice(start, start + 3)
        parameters = {name: values[few] for name, values in case.parameters.items()}
        assert_same_bits(Case(draw, dtype, 7, (count,), 1, few, parameters).run(), expected[few])


@pytest.mark.parametrize("draw", FORMULAS)
def test_a_scalar_equals_an_array_of_it_in_a_long_threaded_draw(draw):
    opake.set_num_threads(2)
    count, function = 2**17 + 5 if draw in VECTORS else 2**18 + 5, getattr(opake.random, draw)
    for example in examples(draw):
        arrays = {name: repeated(value, count) for name, value in example.items()}
        options = {"dtype": widest_type(draw), "offset": 9}
        assert_same_bits(
            function(key(3), count, **example, **options),
            function(key(3), count, **arrays, **options),
        )


@pytest.mark.parametrize("dtype", ["uint32", "int64", "uint64"])
def test_integers_retry_in_every_batch_of_array_parameters(each_isa, dtype):
    spans = [2**31 + 1, 3 * 2**30, 5] + [2**62 + 1] * (dtype == "uint64")
    parameters = mixed_parameters([{"low": 0, "high": span} for span in spans], 4001)
    case = Case("integers", dtype, 2, (4001,), 0, None, parameters)
    expected = case.expected()
    for _ in each_isa():
        assert_same_bits(case.run(), expected)


@pytest.mark.parametrize(
    ("draw", "dtype"), [("bits", "uint32"), ("uniform", "float32"), ("uniform", "float64")]
)
@pytest.mark.parametrize("before_carry", [0, 1, 4, 384, 768, 769, 772, 1536, 1538, 9000])
@pytest.mark.parametrize("length", [384, 767, 768, 1536, 3001])
@pytest.mark.parametrize("step", [1, 2])
def test_long_rows_keep_within_their_ends(isa, draw, dtype, before_carry, length, step):
    start = 2**34 - before_carry
    region = (slice(None), slice(start, start + step * length, step))
    case = Case(draw, dtype, 5, (2, 2**40 + 1), [3, 2**63], region, {})
    actual, expected = np.full((2, 2, 2, length + 400), 7, dtype)
    expected[..., 1 : 1 + length] = case.expected()
    case.run(out=actual[..., 1 : 1 + length])
    assert_same_bits(actual, expected)


@pytest.mark.parametrize(
    ("draw", "parameters"), [("bits", {}), ("integers", {"low": 0, "high": 2**31 + 1})]
)
@pytest.mark.parametrize(("start", "step"), [(0, 1), (3, 1), (2**34 - 50, 1), (0, 4)])
def test_a_lone_row_may_end_at_any_block_of_a_batch(each_isa, draw, parameters, start, step):
    for blocks in range(1, 200):
        region = (slice(start, start + 4 * blocks, step),)
        # A new stream each time, so that words left on the stack are wrong.
        case = Case(draw, "uint32", 5, (2**40,), blocks, region, parameters)
        expected = case.expected()
        for _ in each_isa():
            assert_same_bits(case.run(), expected)


@pytest.mark.parametrize(
    ("draw", "dtype"),
    [("bits", "uint32"), ("bits", "uint64"), ("normal", "float16"), ("bernoulli", "bool")],
)
@pytest.mark.parametrize(
    "shape", [(3, 300, 200), (2, 9000, 3), (70, 20, 9), (9, 5000, 1), (3, 99, 20)]
)
@pytest.mark.parametrize("offset", [5, [7, 9]])
def test_transposed_outputs_and_short_rows_span_many_tiles(each_isa, draw, dtype, shape, offset):
    for region in (None, (slice(None), slice(None, 0, -1), slice(4, None))):
        case = Case(draw, dtype, 6, shape, offset, region, required_parameters(draw))
        expected = case.expected()
        padded = np.empty((*expected.shape[:-1], expected.shape[-1] + 1), dtype)[..., 1:]
        for _ in each_isa():
            padded[...] = 0
            for out in (None, padded, np.zeros(expected.shape, dtype, "F")):
                assert_same_bits(case.run(out=out), expected)


@pytest.mark.parametrize(
    ("draw", "dtype"), [("normal", "float32"), ("uniform", "float64"), ("gamma", "float16")]
)
@pytest.mark.parametrize("threads", [1, 2, 5])
@pytest.mark.parametrize("order", "CF")
def test_threads_change_no_value(draw, dtype, threads, order):
    opake.set_num_threads(threads)
    case = Case(draw, dtype, 6, (301, 1003), 3, None, required_parameters(draw))
    assert_same_bits(case.run(out=np.empty(case.shape, dtype, order)), case.expected())


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("inplace", [False, True])
@given(seed=seeds, offset=offsets, std=st.floats(0, 10), data=st.data())
def test_add_normal_takes_each_value_as_a_mean(isa, dtype, inplace, seed, offset, std, data):
    shape = data.draw(st.sampled_from([(), (0,), (3000,), (70, 130), (3, 20, 5)]))
    layout = data.draw(layouts(shape, np.dtype(dtype).itemsize))
    values = layout.view(np.zeros(layout.buffer_size, np.uint8), shape, dtype)
    values[...] = np.random.default_rng(seed).normal(size=shape)
    before = values.copy()
    result = add_normal(key(seed), values, std=std, offset=offset, inplace=inplace)
    expected = reference.normal(seed, offset, reference.indices(shape), dtype, before, std)
    assert_same_bits(result, expected)
    assert (result is values) == inplace
    assert_same_bits(values, result if inplace else before)


@pytest.mark.parametrize("draw", FORMULAS)
@settings(max_examples=settings().max_examples // 3)
@given(seed=seeds, offset=offsets, pick=st.integers(0, 299), mixing=st.integers(0, 99))
def test_an_element_depends_on_nothing_but_its_own_place_and_parameters(
    draw, seed, offset, pick, mixing
):
    function, dtype = getattr(opake.random, draw), widest_type(draw)
    mixed = mixed_parameters(examples(draw), 300, mixing)
    own = {name: values[pick] for name, values in mixed.items()}
    whole = function(key(seed), 300, dtype=dtype, offset=offset, **mixed)
    assert_same_bits(
        function(key(seed), 300, dtype=dtype, offset=offset, region=pick, **own), whole[pick]
    )


@pytest.mark.parametrize("draw", FORMULAS)
@settings(max_examples=settings().max_examples // 3)
@given(seed=seeds, several=st.lists(seeds, min_size=2, max_size=4, unique=True))
def test_each_offset_is_a_stream_of_its_own(draw, seed, several):
    function = partial(
        getattr(opake.random, draw),
        key(seed),
        300,
        dtype=widest_type(draw),
        **required_parameters(draw),
    )
    rows = function(offset=several)
    runs = set()
    for row, offset in zip(rows, several, strict=True):
        assert_same_bits(row, function(offset=offset))
        runs |= {row[start : start + 100].tobytes() for start in range(200)}
    assert len(runs) == 200 * len(several)  # so none is another, shifted


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("inplace", [False, True])
@pytest.mark.parametrize(
    ("rows", "row"), [((5,), (1001,)), ((2, 3), (4, 3)), ((40,), ()), ((0,), (3,)), ((1,), (1,))]
)
def test_add_normal_gives_each_leading_row_its_own_offset(isa, dtype, inplace, rows, row):
    rng = np.random.default_rng(1)
    streams, std = rng.integers(2**63, size=rows), rng.random(row)
    values = np.asfortranarray(rng.normal(size=rows + row).astype(dtype))
    expected = np.empty(values.shape, dtype)
    for at in np.ndindex(rows):
        indices = reference.indices(row)
        expected[at] = reference.normal(3, int(streams[at]), indices, dtype, values[at], std)
    assert_same_bits(add_normal(key(3), values, std=std, offset=streams, inplace=inplace), expected)
