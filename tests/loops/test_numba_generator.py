"""A generator in jitted code gives the same values as in Python, and leaves the same state."""

import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest

import opake
from opake.exceptions import ConfigurationError
from opake.numba import fill_normal, gamma_float64
from opake.random import key, secret_key
from opake.random.types import RngKey
from tests import reference
from tests.reference.generator import FORMULAS
from tests.support.draw_table import assert_same_bits

ARGUMENTS = {name: list(each.values()) for name, each in FORMULAS.items()} | {
    "exponential": [1.7],
    "normal": [0.3, 1.7],
    "random": [],
    "standard_exponential": [],
    "standard_normal": [],
    "uniform": [-1.5, 2.7],
}


def function(*lines):
    scope = {"np": np}
    exec("\n    ".join(["def draw(rng):", *lines]), scope)
    return scope["draw"]


def assert_as_in_python(draw, make=opake.default_rng, **options):
    compiled, ours, twin = numba.njit(**options)(draw), make(key(3)), make(key(3))
    for start in (0, 1, 2**34 - 700):  # The last one passes a carry in the counter.
        for rng in (ours, twin):
            rng.bit_generator.advance(start)
            rng.standard_normal(start % 2)
        for drawn, expected in zip(compiled(ours), draw(twin), strict=True):
            assert np.shape(drawn) == np.shape(expected)
            assert getattr(drawn, "dtype", 0) == (
                expected.dtype if np.ndim(expected) else getattr(drawn, "dtype", 0)
            )
            np.testing.assert_array_equal(drawn, expected)
        assert ours.bit_generator.state == twin.bit_generator.state


@pytest.mark.parametrize("name", ARGUMENTS)
def test_each_element_wise_method(name):
    call = f"rng.{name}({''.join(f'{each}, ' for each in ARGUMENTS[name])}"
    draw = function(
        "lone = np.empty(900)",
        "for i in range(900):",
        f"    lone[i] = {call})",
        "    if i % 7 == 3: rng.integers(5)",
        f"return lone, {call}size=(3, 5))",
    )
    assert_as_in_python(draw, fastmath=True)


def test_the_values_are_the_specified_ones():
    draw = numba.njit(lambda rng: np.array([rng.normal() for _ in range(999)]))
    assert_same_bits(draw(opake.default_rng(key(3))), reference.normal(3, 0, range(999), "float64"))


def test_any_order_of_calls(isa):
    assert_as_in_python(MIXED)


MIXED = function(
    "drawn = np.empty(4000)",
    "for i in range(4000):",
    "    kind = i * i // 7 % 11",
    "    if kind == 0: drawn[i] = rng.standard_normal(dtype=np.float32)",
    "    elif kind == 1: drawn[i] = rng.standard_exponential(dtype=np.float32)",
    "    elif kind == 2: drawn[i] = rng.random(dtype=np.float32)",
    "    elif kind == 3: drawn[i] = rng.gamma(1 + i // 900)",
    "    elif kind == 4: drawn[i] = rng.integers(3 * 2**30)",
    "    elif kind == 5: drawn[i] = rng.normal(size=i % 4).sum()",
    "    elif kind == 6: drawn[i] = rng.exponential(i) + rng.random()",
    "    else: drawn[i] = rng.normal(i, 2)",
    "return (drawn,)",
)

CALLS = {
    "types": "rng.standard_gamma(0.3, dtype=np.float32), rng.poisson(3, 4, dtype=np.uint8), "
    "rng.normal(1, 2, 3, dtype='float32'), rng.lognormal(size=2, dtype=np.float32), "
    "rng.random(out=np.empty((2, 2))), rng.gamma(2, out=np.empty(6, np.float32)[::2])",
    "rare parameters": "rng.normal(np.nan), rng.gamma(np.inf, size=2), rng.binomial(10.0, 0.5), "
    "rng.normal(np.arange(3.0), np.ones((2, 1))), rng.zipf(1.0001), rng.uniform(-1e300, 1e300)",
    "integers": "rng.integers(-5, 5, 9, np.int8), rng.integers(2, dtype=bool), "
    "rng.integers(-2**63, 2**63 - 1, endpoint=True), rng.integers(np.arange(1, 4)), "
    "rng.integers(0, np.uint64(2**63), (2, 3), np.uint64), rng.integers(0, 2**32), "
    "rng.integers(3, 3, 0)",
    "permutation": "rng.permutation(9), rng.permutation(0), rng.permutation(np.eye(4)), "
    "rng.permutation(np.eye(4).T, 1), rng.permutation(np.ones((3, 0)))",
    "choice": "rng.choice(9), rng.choice(np.arange(9.0), (2, 2)), rng.choice(9, 4, False), "
    "rng.choice(3, p=np.array([0.2, 0, 0.8])), rng.choice(2, 5, p=np.array([0.5, 0.5])), "
    "rng.choice(np.eye(3)), rng.choice(np.eye(3), 2, axis=1)",
}


@pytest.mark.parametrize("name", CALLS)
def test_other_calls(name):
    assert_as_in_python(function(f"return {CALLS[name]}"), nogil=True)


def test_shuffle():
    lines = "x = np.arange(24).reshape(4, 6)", "rng.shuffle(x)", "rng.shuffle(x[:, 1])"
    assert_as_in_python(function(*lines, "rng.shuffle(x, 1)", "rng.shuffle(x.T)", "return (x,)"))


def test_a_portable_generator_keeps_its_lognormal():
    assert_as_in_python(
        function("return rng.lognormal(), rng.lognormal(size=3)"), opake.portable_rng
    )


def test_another_bit_generator_keeps_numpys_values():
    draw = numba.njit(lambda rng: rng.normal())
    assert draw(opake.default_rng(np.random.PCG64(1))) == np.random.default_rng(1).normal()


@pytest.mark.parametrize(
    ("call", "name"),
    [
        ("normal(0, -1)", "scale"),
        ("poisson(-1.0, 3)", "lam"),
        ("integers(0, 300, dtype=np.uint8)", "high"),
        ("choice(2, p=np.ones(2))", "p"),
    ],
)
def test_a_bad_parameter_raises_and_moves_nothing(call, name):
    rng = opake.default_rng(1)
    with pytest.raises(ConfigurationError, match=rf"\b{name}\b"):
        numba.njit(nogil=True)(function(f"rng.{call}"))(rng)
    assert rng.bit_generator.state == opake.Philox4x32(1).state


def test_jitted_code_can_catch_that_error():
    lines = "try: return rng.integers(5, 2)", "except Exception: return -7"
    assert numba.njit(function(*lines))(opake.default_rng(1)) == -7


def test_a_signature_that_names_numpys_type_gets_numpys_algorithms():
    draw = numba.njit(numba.float64(numba.types.npy_rng))(lambda rng: rng.normal())
    assert draw(opake.default_rng(1)) == np.random.Generator(opake.Philox4x32(1)).normal()


def test_a_wrong_type_is_named():
    with pytest.raises(numba.TypingError, match="size must be an integer"):
        numba.njit(function("rng.normal(size=2.5)"))(opake.default_rng(1))


def test_a_key_goes_wherever_a_seed_does():
    constant = key(2**63 + 5)

    @numba.njit
    def draw(given, row):
        fill_normal(given, 7, 0, row)
        return gamma_float64(constant, 7, 2, 1.5), given, given.seed

    row, seed = np.empty(4), constant.seed
    expected = reference.gamma(seed, 7, np.arange(3), "float64", a=1.5)[2], constant, seed
    assert draw(constant, row) == draw.py_func(constant, np.empty(4)) == expected
    assert_same_bits(row, reference.normal(seed, 7, range(4), "float64"))
    with pytest.raises(ConfigurationError, match="impl"):
        draw(RngKey(1, "other"), row)
    with pytest.raises(numba.TypingError):
        draw(secret_key(), row)


CACHED = """
import numba, numpy as np, opake

@numba.njit(cache=True)
def draw(rng):
    return rng.normal() + rng.gamma(2.5) + rng.poisson(np.ones(3)).sum()

assert draw(opake.default_rng(1)) == draw.py_func(opake.default_rng(1))
print(len(draw.stats.cache_hits))
"""


def test_cached_code_needs_no_import_of_ours(tmp_path):
    (script := tmp_path / "cached.py").write_text(CACHED)
    command, root = [sys.executable, script], {"PYTHONPATH": str(Path(__file__).parents[2])}
    assert [subprocess.check_output(command, env=root) for _ in range(2)] == [b"0\n", b"1\n"]
