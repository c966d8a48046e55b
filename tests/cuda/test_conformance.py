"""Every draw on a GPU against the NumPy reference, bit for bit, through the public API."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import opake
from opake import _self_check
from opake._backends import cuda
from opake._backends.cuda import filler, staging
from opake.random import add_normal, bits, integers, key, normal, uniform
from tests import reference
from tests.cuda.kernel_table import contiguous_variants, strided_variants
from tests.cuda.machine import Memory, storable
from tests.support.draw_table import (
    FLOATS,
    FORMULAS,
    TUNED,
    TUNED_ROWS,
    TYPES,
    VECTORS,
    Case,
    Layout,
    assert_same_bits,
    cases,
    examples,
    is_valid,
    layouts,
    mixed_parameters,
    offsets,
    required_parameters,
    secrets,
    seeds,
)

pytestmark = pytest.mark.usefixtures("gpu")

GUARD = 0xA5

#: The most blocks for each multiprocessor, and the threads in each.
grids = st.sampled_from(
    [(filler.BLOCKS_PER_MULTIPROCESSOR, filler.THREADS_PER_BLOCK), (1, 1), (3, 7), (1, 64)]
)


@pytest.fixture
def use_grid(monkeypatch):
    def use(grid):
        monkeypatch.setattr(filler, "BLOCKS_PER_MULTIPROCESSOR", grid[0])
        monkeypatch.setattr(filler, "THREADS_PER_BLOCK", grid[1])

    return use


def size_of(dtype):
    return storable(0, dtype).itemsize


def aligned_layouts(shape, dtype):
    """The CPU's layouts, in steps of one element rather than of one byte."""
    size = size_of(dtype)
    return layouts(shape, 1).map(
        lambda x: Layout(x.buffer_size * size, x.start * size, tuple(s * size for s in x.strides))
    )


def laid_out(values, dtype, layout):
    buffer, stored = np.full(layout.buffer_size, GUARD, np.uint8), storable(values, dtype)
    layout.view(buffer, stored.shape, stored.dtype)[...] = stored
    return buffer


def check_layout(case, layout):
    memory = Memory(np.full(layout.buffer_size, GUARD, np.uint8))
    out = memory.array(case.result_shape(), case.dtype, layout.start, layout.strides)
    assert case.run(out=out) is out
    np.testing.assert_array_equal(memory.read(), laid_out(case.expected(), case.dtype, layout))


@pytest.mark.parametrize(("draw", "dtype"), TUNED_ROWS)
@given(grid=grids, data=st.data())
def test_new_arrays_and_any_layout_get_the_reference_and_neighbours_nothing(
    use_grid, draw, dtype, grid, data
):
    use_grid(grid)
    case = data.draw(cases(draw, dtype))
    assert_same_bits(case.run(device="cuda").copy_to_host(), case.expected())
    check_layout(case, data.draw(aligned_layouts(case.result_shape(), dtype)))


@pytest.mark.parametrize("draw", [*TUNED, "gamma", *VECTORS])
@settings(max_examples=settings().max_examples // 6)
@given(data=st.data())
def test_a_secret_key_gets_the_reference(draw, data):
    case = data.draw(cases(draw, None, secrets))
    assert_same_bits(case.run(device="cuda").copy_to_host(), case.expected())


@pytest.mark.parametrize("draw", ["gamma", *VECTORS])
@settings(max_examples=settings().max_examples // 2)
@given(grid=grids, data=st.data())
def test_the_same_for_the_kernels_that_all_formulas_share(use_grid, draw, grid, data):
    use_grid(grid)
    case = data.draw(cases(draw, None))
    assert_same_bits(case.run(device="cuda").copy_to_host(), case.expected())
    check_layout(case, data.draw(aligned_layouts(case.result_shape(), case.dtype)))


@pytest.mark.parametrize("draw", FORMULAS)
def test_each_formula_with_scalars_and_with_arrays_that_mix_its_methods(draw):
    for dtype in TYPES[draw]:
        sets = [each for each in examples(draw) if is_valid(draw, dtype, each)]
        for parameters in (*sets, mixed_parameters(sets, 1501)):
            case = Case(draw, dtype, 7, (2**40,), 1, (slice(2**33 - 99, 2**33 + 1402),), parameters)
            assert_same_bits(case.run(device="cuda").copy_to_host(), case.expected())


@pytest.mark.parametrize("draw", ["uniform", "gamma"])
@pytest.mark.parametrize("shapes", [((3, 700), (3, 700)), ((3, 1), (700,)), ((), (2, 3, 1))])
def test_large_operands_go_a_piece_at_a_time(monkeypatch, draw, shapes):
    monkeypatch.setattr(staging, "PIECE", 5)
    first, second = (np.random.default_rng(0).uniform(1, 2, shape) for shape in shapes)
    parameters = dict(zip(examples(draw)[0], [first, (second + 1).astype("f2")], strict=True))
    case = Case(draw, "float32", 1, (9, 900), [3, 4], np.s_[2:5, 100:800], parameters)
    assert_same_bits(case.run(device="cuda").copy_to_host(), case.expected())


@pytest.mark.parametrize("draw", VECTORS)
@pytest.mark.parametrize("shape", [(1,), (37,), (9, 2), (9, 1, 16)])
def test_any_number_of_classes_and_rows_that_go_a_piece_at_a_time(monkeypatch, draw, shape):
    monkeypatch.setattr(staging, "PIECE", 20)
    vector = np.random.default_rng(0).uniform(0, 1 / shape[-1], shape).astype("f4")
    parameters = (
        {"alpha": vector} if draw == "dirichlet" else {"pvals": vector, "n": np.arange(9) ** 4}
    )
    case = Case(draw, TYPES[draw][0], 1, (9, 9), [3, 4], None, parameters)
    assert_same_bits(case.run(device="cuda").copy_to_host(), case.expected())


@pytest.mark.parametrize("dtype", ["uint8", "int16", "int32", "int64", "uint64"])
def test_every_head_and_tail_at_every_alignment(dtype):
    size = size_of(dtype)
    draw, parameters = ("bits", {}) if dtype == "uint64" else ("integers", {"high": 101})
    for start in range(0, 16, size):
        for first in range(5):
            for count in (1, 2, 3, 16 // size, 16 // size + 3, 53):
                case = Case(draw, dtype, 1, (99,), 2, (slice(first, first + count),), parameters)
                check_layout(case, Layout(512, 32 + start, (size,)))


@pytest.mark.parametrize(("draw", "dtype"), TUNED_ROWS)
def test_the_block_number_carries_in_the_middle_of_a_draw(draw, dtype):
    for carry in (2**32, 2**33, 2**34):
        for before in (2000, 1999, 4, 1):
            region = (slice(carry - before, carry + 2001),)
            case = Case(draw, dtype, 5, (2**40,), 2**64 - 1, region, required_parameters(draw))
            size = size_of(dtype)
            check_layout(case, Layout(4100 * size, -before % 4 * size, (size,)))


@pytest.mark.parametrize("dtype", ["int64", "uint64"])
def test_short_and_long_spans_mix_element_by_element(dtype):
    spans = np.array([3, 2**31 + 1, 2**32, 2**32 + 1, 3 * 2**61, 2**63 + 1, 2**64], object)
    low = int(np.iinfo(dtype).min)
    high = low + spans[np.random.default_rng(0).integers(len(spans), size=3001)]
    case = Case("integers", dtype, 9, (4000,), 7, (slice(3, 3004),), {"low": low, "high": high})
    assert_same_bits(case.run(device="cuda").copy_to_host(), case.expected())


@pytest.mark.parametrize("axes", [5, 12])
def test_many_axes_that_do_not_merge(axes):
    case = Case("normal", "float32", 3, (2,) * axes, 0, None, {})
    check_layout(case, Layout(4 << axes, 0, tuple(4 << axis for axis in range(axes))))


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("scale", [1e-7, 1e-42, 1e-310, 6e4, 3e38])
def test_subnormals_are_kept_and_overflow_gives_infinity(dtype, scale):
    for draw, name in [("normal", "std"), ("exponential", "scale")]:
        case = Case(draw, dtype, 4, (999,), 0, None, {name: scale})
        assert_same_bits(case.run(device="cuda").copy_to_host(), case.expected())


@pytest.mark.parametrize("draw", [uniform, normal, opake.random.exponential])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_millions_of_values_equal_the_cpus(draw, dtype):
    on_gpu = draw(key(8), 2**21 + 3, dtype=dtype, device="cuda")
    assert_same_bits(on_gpu.copy_to_host(), draw(key(8), 2**21 + 3, dtype=dtype))


def test_the_self_check_passes_and_reaches_each_tuned_kernel_and_each_shape(monkeypatch):
    """Every formula has a test of its own above, and they share their shapes with gamma."""
    rows = [row for row in _self_check.PINNED if row.draw in (*TUNED, "gamma")]
    monkeypatch.setattr(_self_check, "PINNED", rows)
    cuda.backend.cache_clear()
    assert _self_check.mismatches("cuda") == []
    reached = set(cuda.backend(0)._kernels)
    missed = {*contiguous_variants(), *strided_variants()} - reached
    # A rare coin is almost always false, so a digest of it would show nothing.
    missed = {each for each in missed if each[0] != "rare_bernoulli"}
    assert {(each.shifted, each.rank) for each in missed} <= {(True, 2)}
    assert {(v.form, v.rank) for v in reached if v.formula} == {("prepared", 1), ("raw", 2)}


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("inplace", [False, True])
@given(seed=seeds, offset=offsets, std=st.floats(0, 10), grid=grids, data=st.data())
def test_add_normal_takes_each_value_as_a_mean(
    use_grid, dtype, inplace, seed, offset, std, grid, data
):
    use_grid(grid)
    shape = data.draw(st.sampled_from([(), (0,), (3001,), (7, 130), (3, 2, 5)]))
    size = size_of(dtype)
    contiguous = st.sampled_from([0, 4 * size, size]).map(lambda start: Layout(25000, start, None))
    layout = data.draw(contiguous | aligned_layouts(shape, dtype))
    if shape and data.draw(st.booleans()):
        std = np.linspace(0, std, shape[-1])
    before = reference.round_to(np.random.default_rng(seed).normal(size=shape), dtype)
    memory = Memory(laid_out(before, dtype, layout))
    values = memory.array(shape, dtype, layout.start, layout.strides)

    result = add_normal(key(seed), values, std=std, offset=offset, inplace=inplace)

    expected = reference.normal(seed, offset, reference.indices(shape), dtype, before, std)
    assert (result is values) == inplace
    if not inplace:
        assert_same_bits(result.copy_to_host(), expected)
    after = laid_out(expected if inplace else before, dtype, layout)
    np.testing.assert_array_equal(memory.read(), after)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("inplace", [False, True])
def test_add_normal_gives_each_leading_row_its_own_offset(dtype, inplace):
    before = reference.round_to(np.random.default_rng(1).normal(size=(3, 37)), dtype)
    values = Memory(laid_out(before, dtype, Layout(1000, 0, None))).array((3, 37), dtype, 0, None)
    streams = [9, 2**63, 4]
    result = add_normal(key(3), values, std=2, offset=streams, inplace=inplace)
    expected = [
        reference.normal(3, stream, np.arange(37), dtype, row, 2)
        for stream, row in zip(streams, before, strict=True)
    ]
    if inplace:
        result = add_normal(key(3), result, std=0)
    assert_same_bits(result.copy_to_host(), np.array(expected))


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("step", [1, 2])
def test_add_normal_keeps_nans_and_infinities(dtype, step):
    before = np.tile([np.nan, np.inf, -np.inf], 20)
    values = Memory(storable(before, dtype)).array(
        (60 // step,), dtype, 0, (step * size_of(dtype),)
    )
    np.testing.assert_array_equal(add_normal(key(1), values).copy_to_host(), before[::step])


# The second is the last before the block number's low word carries, and the third before it wraps.
POSITIONS = [0, 2**34 - 64, 2**66 - 64]


def philox_at(position):
    source = opake.Philox4x32(0)
    source.state = {**source.state, "state": {"key": 77, "offset": 5, "position": position}}
    return source


@pytest.mark.parametrize("dtype", ["uint32", "uint64"])
@pytest.mark.parametrize("base", POSITIONS)
@pytest.mark.parametrize("step", [1, -2])
def test_philox_fill_continues_from_any_word(dtype, base, step):
    size, count = size_of(dtype), 301
    for position in range(base, base + 4):
        numbers = [(position + n) % 2**66 for n in range(count * size // 4)]
        blocks = reference.block(77, 5, [n // 4 for n in numbers])
        words = blocks[[n % 4 for n in numbers], range(len(numbers))]
        expected = words if size == 4 else words[::2] << 32 | words[1::2]
        for start in range(4800, 4816, size):
            source, layout = philox_at(position), Layout(9000, start, (step * size,))
            memory = Memory(np.full(9000, GUARD, np.uint8))
            source.fill(memory.array((count,), dtype, start, layout.strides))
            np.testing.assert_array_equal(memory.read(), laid_out(expected, dtype, layout))
            assert source.state["state"]["position"] == (numbers[-1] + 1) % 2**66


generator_calls = st.tuples(
    st.sampled_from(["random", "standard_normal", "standard_exponential"]),
    st.sampled_from(["float32", "float64", "float16"]),
    st.sampled_from([(), (0,), (1,), (3,), (2, 65), (333,)]),
    st.booleans(),
)


@pytest.mark.parametrize("base", POSITIONS)
@given(word=st.integers(0, 3), calls=st.lists(generator_calls, min_size=2, max_size=6))
def test_a_generator_gives_the_cpus_values_and_ends_in_its_state(base, word, calls):
    on_gpu, on_cpu = (opake.Generator(philox_at(base + word)) for _ in range(2))
    for method, dtype, shape, into_out in calls:
        if into_out and math.prod(shape):
            memory = Memory(np.zeros(shape, dtype))
            getattr(on_gpu, method)(out=memory.array(shape, dtype))
            actual = memory.read(dtype).reshape(shape)
        else:
            actual = getattr(on_gpu, method)(shape, dtype, device="cuda").copy_to_host()
        assert_same_bits(actual, getattr(on_cpu, method)(shape, dtype))
        assert on_gpu.bit_generator.state == on_cpu.bit_generator.state


@pytest.mark.parametrize("first", [0, 1], ids=["contiguous", "strided"])
def test_some_threads_of_a_draw_past_2_to_the_32_elements(fake, first):
    """The CPU has no time to run them all. test_hardware.py does."""
    fake.thread_limit, count = 1, 2**32 + 2**22
    region = slice(first, first + count)
    drawn = integers(key(3), 2**40, low=1, high=256, dtype="uint8", region=region, device="cuda")
    fake.finish()
    (allocation,) = fake.allocations.values()
    values = np.frombuffer(allocation.memory, np.uint8)
    for start in (0, 2**31, 2**32 - 2**21, 2**32):
        written = start + np.flatnonzero(values[start : start + 2**22])
        assert written.size > 16
        expected = reference.integers(3, 0, written + first, "uint8", 1, high=256)
        assert_same_bits(values[written], expected)
    assert drawn.shape == (count,)
    assert {"strided" in launch.ptx for launch in fake.launches} == {bool(first)}


def test_an_array_of_offsets_gives_each_row_its_own_stream():
    ids = np.array([[5, 2**63], [0, 5]], np.uint64).T
    rows = bits(key(2), (3, 5), offset=ids, device="cuda").copy_to_host()
    expected = reference.bits(2, ids[..., None, None], reference.indices((3, 5)))
    assert_same_bits(rows, expected)
