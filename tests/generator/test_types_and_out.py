"""`dtype` and `out`, which every element-wise method takes."""

import numpy as np
import pytest

import opake
from opake.exceptions import ConfigurationError, InputTypeError
from opake.random import key
from tests import reference
from tests.reference.generator import COUNTS, FORMULAS, Reader
from tests.support.draw_table import FLOATS, assert_same_bits

ARGUMENTS = {name: tuple(each.values()) for name, each in FORMULAS.items()}
ARGUMENTS |= {"uniform": (-1, 2), "normal": (1, 2), "exponential": (2,), "integers": (3, 99)}
del ARGUMENTS["standard_gamma"]  # Its `out` follows NumPy's rules.

MAKERS = [opake.default_rng, lambda seed: opake.default_rng(np.random.PCG64(seed))]


def narrow_type(method):
    return "int8" if method in (*COUNTS, "integers") else "float32"


@pytest.mark.parametrize("method", FORMULAS)
def test_a_formula_has_the_keyed_draws_values_in_each_type(method):
    for dtype in ["uint64", "int8"] if method in COUNTS else FLOATS:
        rng, values = opake.portable_rng(key(5)), FORMULAS[method].values()
        expected = getattr(Reader(5), method)(*values, size=40, dtype=dtype)
        assert_same_bits(getattr(rng, method)(*values, size=39, dtype=dtype), expected[:-1])
        last = getattr(rng, method)(*values, dtype=dtype)
        assert (type(last), last) == (int if method in COUNTS else float, expected[-1])


@pytest.mark.parametrize("dtype", FLOATS)
def test_the_tuned_draws_do_too(dtype):
    def drawn(method, *arguments):
        return getattr(opake.default_rng(key(5)), method)(*arguments, 40, dtype=dtype)

    index = np.arange(40)
    uniforms, working = drawn("uniform", -1, 2), dtype if dtype == "float64" else "float32"
    assert_same_bits(
        uniforms, reference.uniform(5, 0, index, working, -1, 2).astype(uniforms.dtype)
    )
    assert_same_bits(drawn("normal", 1, 2), reference.normal(5, 0, index, dtype, 1, 2))
    assert_same_bits(drawn("exponential", 2), reference.exponential(5, 0, index, dtype, 2))
    wide, narrow = (
        reference.exp(reference.normal(5, 0, index, "float64", 1, 2)),
        drawn("lognormal", 1, 2),
    )
    assert_same_bits(narrow, wide if dtype == "float64" else wide.astype("f4").astype(narrow.dtype))


@pytest.mark.parametrize("make", MAKERS)
@pytest.mark.parametrize("method", ARGUMENTS)
def test_out_gives_the_type_and_the_shape_and_may_have_any_layout(make, method):
    dtype = narrow_type(method)
    expected = getattr(make(1), method)(*ARGUMENTS[method], size=(3, 5), dtype=dtype)
    assert expected.dtype == dtype
    for out in (np.ones((3, 5), dtype), np.ones((3, 5), dtype, "F"), np.ones((6, 5), dtype)[::-2]):
        assert getattr(make(1), method)(*ARGUMENTS[method], out=out) is out
        assert_same_bits(out, expected)


def test_another_bit_generators_values_are_rounded_or_saturated():
    ours, numpys = MAKERS[1](1), np.random.default_rng(1)
    assert_same_bits(ours.gamma(2, size=9, dtype="f4"), numpys.gamma(2, size=9).astype("f4"))
    expected = np.minimum(numpys.poisson(125, 99), 127).astype("i1")
    assert_same_bits(ours.poisson(125, 99, dtype="i1"), expected)
    assert ours.normal(dtype="f4") == float(np.float32(numpys.normal()))


def test_out_may_be_a_parameter():
    for method in ("gamma", "lognormal", "normal"):
        values = np.linspace(1, 2, 9000)
        expected = getattr(opake.default_rng(1), method)(values[::-1])
        assert_same_bits(getattr(opake.default_rng(1), method)(values[::-1], out=values), expected)


@pytest.mark.parametrize("make", MAKERS)
@pytest.mark.parametrize("method", ARGUMENTS)
def test_a_bad_type_or_out_is_named_and_moves_nothing(make, method):
    rng, dtype = make(1), narrow_type(method)
    other = "float32" if dtype == "int8" else "int8"
    frozen = np.ones(3, dtype)
    frozen.flags.writeable = False
    for error, name, options in [
        (InputTypeError, "dtype", {"dtype": other}),
        (InputTypeError, "out", {"out": np.ones(3, other)}),
        (InputTypeError, "out", {"out": [1, 2]}),
        (
            InputTypeError,
            "dtype",
            {"dtype": dtype[:-1] + "16" if dtype == "int8" else "f2", "out": np.ones(3, dtype)},
        ),
        (ConfigurationError, "size", {"size": 4, "out": np.ones(3, dtype)}),
        (ConfigurationError, "out", {"out": frozen}),
    ]:
        with pytest.raises(
            TypeError if make is MAKERS[1] and error is InputTypeError else error
        ) as caught:
            getattr(rng, method)(*ARGUMENTS[method], **options)
        assert name in str(caught.value)
    assert rng.bit_generator.state == make(1).bit_generator.state
