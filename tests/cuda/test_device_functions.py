"""opake.cuda inside users' own kernels."""

import doctest
import re
import runpy
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numba import cuda
from numba.core.errors import TypingError

import opake.cuda
from opake._backends.cuda import assembler
from opake._core import cuda_driver as driver
from opake._core.formula import bits_of
from opake.random import key
from tests import reference
from tests.cuda.machine import Memory
from tests.cuda.test_kernels import check_exact_arithmetic
from tests.support.draw_table import assert_same_bits, seeds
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

pytestmark = pytest.mark.usefixtures("gpu")

EXAMPLE = Path(__file__).parents[2] / "examples" / "monte_carlo_gpu.py"
uint64 = cuda.types.uint64


class Kernel:
    """Takes 64-bit scalars and then one vector. Only a real GPU can run what Numba launches."""

    def __init__(self, function, scalars, dtype, **options):
        self.dtype = np.dtype(dtype)
        signature = (*scalars, getattr(cuda.types, dtype.replace("bool", "boolean"))[::1])
        self.ptx, _ = cuda.compile_ptx(function, signature, cc=(7, 5), **options)

    def __call__(self, *scalars, size):
        memory = Memory(np.zeros(size, self.dtype))
        itemsize = self.dtype.itemsize
        vector = 0, 0, size, itemsize, memory.pointer, size, itemsize
        with driver.device(0) as device:
            cubin = assembler.assembled(self.ptx, device.architecture)
            loaded = device.load(cubin, re.search(r"\.entry (\w+)", self.ptx)[1])
            device.launch(loaded, 1, size, memory.stream, (*[n % 2**64 for n in scalars], *vector))
        return memory.read(self.dtype)


@pytest.mark.parametrize("fastmath", [False, True])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("draw", ["uniform", "normal"])
def test_each_draw_equals_the_reference(draw, dtype, fastmath):
    function = getattr(opake.cuda, f"{draw}_{dtype}")

    def fill(seed, offset, first, out):
        out[cuda.threadIdx.x] = function(seed, offset, first + uint64(cuda.threadIdx.x))

    kernel = Kernel(fill, [uint64] * 3, dtype, fastmath=fastmath)
    check_exact_arithmetic(kernel.ptx, allow_float64=dtype == "float64")

    @given(seed=seeds, offset=seeds, first=st.integers(0, 2**56 - 99) | st.just(2**34 - 50))
    def check(seed, offset, first):
        expected = getattr(reference, draw)(seed, offset, first + reference.indices(99), dtype)
        assert_same_bits(kernel(seed, offset, first, size=99), expected)

    check()


@pytest.mark.parametrize("name", DISTINCT)
def test_each_function_takes_its_parameters(name):
    function, own = getattr(opake.cuda, name), FUNCTIONS[name]
    listed = "".join(f", {each.name}" for each in own.parameters)
    scope = {"function": function, "cuda": cuda, "__name__": __name__}
    exec(
        f"def fill(seed, offset{listed}, out):\n"
        f"    out[cuda.threadIdx.x] = function(seed, offset, {FIRST} + cuda.threadIdx.x{listed})",
        scope,
    )
    kinds = [cuda.types.float64 if p.kind == "real" else cuda.types.int64 for p in own.parameters]
    kernel = Kernel(scope["fill"], [uint64] * 2 + kinds, own.element.name, fastmath=True)
    check_exact_arithmetic(kernel.ptx, allow_float64=True)

    def drawn(values):
        return kernel(
            SEED, OFFSET, *[x if type(x) is int else bits_of(x) for x in values], size=COUNT
        )

    for values, expected in valid_calls(name):
        assert_same_bits(drawn(values), expected)
    if own.parameters:
        values, markers = invalid_call(name)
        np.testing.assert_array_equal(drawn(values), markers)


def test_a_parameter_may_be_left_out_in_one_call_and_given_in_another():
    def fill(seed, out):
        out[0] = opake.cuda.gamma_float64(seed, 0, 0, 2.5)
        out[1] = opake.cuda.gamma_float64(seed, 0, 1, scale=3, a=2.5)

    expected = reference.gamma(
        5, 0, reference.indices(2), "float64", a=2.5, scale=np.array([1.0, 3])
    )
    assert_same_bits(Kernel(fill, [uint64], "float64")(5, size=2), expected)


def test_a_block_takes_any_integers_and_keywords():
    def fill(seed, offset, out):
        narrow = np.int32(offset)
        out[0], out[1], out[2], out[3] = opake.cuda.philox_block(seed, index=7, offset=narrow)

    words = Kernel(fill, [cuda.types.int64] * 2, "uint32")(-5, -9, size=4)
    assert_same_bits(words, reference.block(2**64 - 5, 2**64 - 9, 7).astype(np.uint32))


def test_a_seed_that_has_become_a_float_is_refused():
    def fill(seed, out):
        out[0] = opake.cuda.uniform_float32(seed, 0, 0)

    with pytest.raises(TypingError, match="uniform_float32"):
        Kernel(fill, [cuda.types.float64], "float32")


@pytest.mark.parametrize(
    ("name", "dtype", "expected"),
    [
        ("philox_block", "uint32", reference.bits(42, 7, 4 * np.arange(32), "uint32")),
        ("bits_uint64", "uint64", reference.bits(42, 7, np.arange(32), "uint64")),
    ],
)
def test_the_kernels_in_the_docstrings(name, dtype, expected):
    """Their last lines need a GPU, so the other tests of examples leave those out."""
    names = dict(vars(opake.cuda))
    for example in doctest.DocTestParser().get_examples(names[name].__doc__)[:-1]:
        exec(example.source, names)
    assert_same_bits(Kernel(names["kernel"].py_func, [], dtype)(size=32), expected)


def test_the_examples_paths_can_be_replayed():
    example = runpy.run_path(str(EXAMPLE))
    highest = Kernel(example["highest_points"].py_func, [uint64], "float32")(2024, size=50)
    steps = reference.normal(2024, np.arange(50)[:, None], np.arange(example["STEPS"]))
    assert_same_bits(highest, np.maximum(np.cumsum(steps, axis=1).max(axis=1), 0))
    assert_same_bits(highest, example["replayed"](key(2024), np.arange(50)))
