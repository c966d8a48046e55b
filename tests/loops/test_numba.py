"""opake.numba inside users' own loops."""

import inspect
import runpy
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest
from numba import njit, prange

import opake.cuda
import opake.numba as draws
from opake.exceptions import ConfigurationError, InputTypeError
from opake.random import key
from tests import reference
from tests.support.draw_table import assert_same_bits
from tests.support.scalar_table import (
    COUNT,
    DISTINCT,
    FIRST,
    FUNCTIONS,
    OFFSET,
    SEED,
    invalid_call,
    valid_calls,
)

PLACE = np.uint64(SEED), np.uint64(OFFSET)
EXAMPLE = Path(__file__).parents[2] / "examples" / "particles.py"


@pytest.mark.parametrize("name", DISTINCT)
def test_each_function_equals_the_reference_under_fast_math(name):
    function = getattr(draws, name)

    @njit(fastmath=True)
    def fill(seed, offset, values, out):
        for i in range(len(out)):
            out[i] = function(seed, offset, FIRST + i, *values)

    for values, expected in valid_calls(name):
        out = np.empty_like(expected)
        fill(*PLACE, tuple(values), out)
        assert_same_bits(out, expected)
        assert_same_bits(function(SEED, OFFSET, FIRST + 3, *values), expected[3])
    if values:
        names = "|".join(each.name for each in FUNCTIONS[name].parameters)
        with pytest.raises(ConfigurationError, match=names):
            fill(*PLACE, tuple(invalid_call(name)[0]), out)


def test_the_gpu_has_the_same_functions():
    assert set(draws.__all__) - set(opake.cuda.__all__) == {
        f"fill_{name}" for name in ("uniform", "normal", "exponential")
    }
    assert str(inspect.signature(draws.gamma_float64)) == "(seed, offset, index, a, scale=1)"


def test_a_parallel_loop_takes_defaults_keywords_and_any_numbers():
    @njit(parallel=True, fastmath=True)
    def fill(rates, counts, normals):
        for i in prange(len(rates)):
            counts[i] = draws.poisson_int64(-5, np.int8(-9), i, lam=rates[i])
            normals[0, i] = draws.normal_float32(-5, -9, i)
            normals[1, i] = draws.normal_float32(-5, index=i, offset=-9, std=2)

    rates = np.linspace(0, 90, COUNT, dtype=np.float32)
    counts, normals = np.empty(COUNT, np.int64), np.empty((2, COUNT), np.float32)
    fill(rates, counts, normals)
    place = 2**64 - 5, -9, reference.indices(COUNT)
    expected = reference.poisson(*place, "int64", lam=rates.astype(float))
    assert_same_bits(counts, expected)
    assert_same_bits(normals, [reference.normal(*place), reference.normal(*place, std=2)])


@pytest.mark.parametrize("options", [{}, {"nogil": True}, {"nogil": True, "fastmath": True}])
def test_bad_rates_raise_and_do_not_cancel(options):
    @njit(**options)
    def total(rates):
        return sum([draws.poisson_int64(0, 0, i, rates[i]) for i in range(len(rates))])

    for rates in [5, -1, np.nan, 5], [5, np.nan]:
        with pytest.raises(ConfigurationError, match="lam"):
            total(np.array(rates))


def test_a_bad_rate_is_loud_on_any_thread_of_a_parallel_loop():
    @njit(parallel=True, fastmath=True)
    def fill(rates, counts):
        for i in prange(len(rates)):
            counts[i] = draws.poisson_int64(0, 0, i, rates[i])

    counts = np.empty(1000, np.int64)
    for bad in [0], [500], [999], [0, 999]:
        rates = np.ones(1000)
        rates[bad] = np.nan
        # Numba wraps what the calling thread's own share raises.
        with pytest.raises((ConfigurationError, SystemError)) as raised:
            fill(rates, counts)
        assert "lam must" in str(raised.value.__cause__ or raised.value)
        fill(np.ones(1000), counts)


def test_a_block():
    expected = reference.block(SEED, OFFSET, 2**60).tolist()
    assert list(njit(lambda s, o: draws.philox_block(s, o, 2**60))(*PLACE)) == expected
    assert list(draws.philox_block(SEED, OFFSET, 2**60)) == expected


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("draw", ["uniform", "normal", "exponential"])
def test_a_fill_writes_its_row_and_nothing_else(draw, dtype, each_isa):
    function = getattr(draws, f"fill_{draw}")
    jitted = njit(lambda seed, offset, start, out: function(seed, offset, start, out))
    expected = getattr(reference, draw)(SEED, OFFSET, FIRST + reference.indices(3000), dtype)
    for _ in each_isa():
        for fill in (jitted, function):
            for skip, count, step in (0, 0, 1), (3, 1, 1), (3, 256, 1), (1, 2999, 1), (2, 900, -2):
                room = np.zeros(2 + count * abs(step), dtype)
                fill(*PLACE, FIRST + skip, room[1:-1][::step])
                assert_same_bits(room[1:-1][::step], expected[skip : skip + count])
                assert np.count_nonzero(room) == count


def test_a_fill_takes_any_contiguous_shape_and_checks_its_start():
    fill = njit(lambda start, out: draws.fill_normal(1, 2, start, out))
    out = np.zeros((3, 5))
    for start in (-1, 2**56 - 14):
        with pytest.raises(ConfigurationError, match="start"):
            fill(start, out)
    assert not out.any()
    fill(0, out)
    assert_same_bits(out.ravel(), reference.normal(1, 2, range(15), "float64"))


@pytest.mark.parametrize(
    ("call", "name"),
    [
        (lambda: draws.normal_float64(1.0, 0, 0), "seed"),
        (lambda: draws.binomial_int64(1, 0, 0, 2.5, 0.5), "n"),
        (lambda: draws.gamma_float64(1, 0, 0, np.ones(2)), "a"),
        (lambda: draws.fill_normal(1, 0, 0, np.zeros(2, np.int64)), "out"),
    ],
)
def test_a_wrong_type_is_named(call, name):
    with pytest.raises(numba.TypingError, match=f" {name} must be"):
        njit(call)()
    with pytest.raises(InputTypeError, match=name):
        call()


def test_a_cached_function_runs_in_another_process(tmp_path):
    (tmp_path / "cached.py").write_text(
        "import numba, numpy, opake.numba as draws\n"
        "@numba.njit(cache=True)\n"
        "def draw(a):\n"
        "    out = numpy.empty(3)\n"
        "    draws.fill_normal(1, 2, 0, out)\n"
        "    return out[2], draws.gamma_float64(1, 2, 3, a)\n"
        "print(*draw(2.5), len(draw.stats.cache_hits))\n"
    )
    normal = reference.normal(1, 2, [2], "float64")[0]
    gamma = reference.gamma(1, 2, reference.indices(4), "float64", a=2.5, scale=1)[3]
    for hits in (0, 1):
        command = [sys.executable, "-W", "error", "cached.py"]
        output = subprocess.check_output(command, cwd=tmp_path, text=True)
        assert output == f"{normal} {gamma} {hits}\n"


def test_the_particles_do_not_depend_on_the_threads():
    example = runpy.run_path(str(EXAMPLE))
    results = []
    for threads in (1, numba.config.NUMBA_NUM_THREADS):
        numba.set_num_threads(threads)
        results.append(example["simulate"](key(1), 2000))
    assert_same_bits(*results)
    # Each step adds 1 to the variance, and each kick 4.
    expected = example["STEPS"] * (1 + 4 * example["KICK_RATE"])
    assert results[0].var() == pytest.approx(expected, rel=0.15)


def test_an_argument_may_be_none_on_another_path():
    @njit
    def draw(is_given):
        start, std, out = None, None, None
        if is_given:
            start, std, out = 3, 2.0, np.empty(())
        value = draws.normal_float64(5, 7, start, std=std)
        draws.fill_normal(5, 7, start, out)
        return value, out.item()

    (expected,) = reference.normal(5, 7, [3], "float64")
    assert draw(True) == (2 * expected, expected)
    with pytest.raises(TypeError, match="None"):
        draw(False)


def test_an_unsigned_bound_does_not_wrap():
    draw = njit(lambda high: draws.integers_int64(5, 7, 0, -5, high))
    assert draw(np.uint64(9)) == draw(9)
    with pytest.raises(ConfigurationError, match="high must fit int64"):
        draw(np.uint64(2**64 - 1))


@pytest.mark.parametrize("out", [np.empty(3, np.float16), np.empty((2, 2), order="F")])
def test_plain_python_refuses_what_jitted_code_would(out):
    with pytest.raises(InputTypeError, match="out must be"):
        draws.fill_normal(5, 7, 0, out)
