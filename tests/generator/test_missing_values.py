"""A NaN or infinite parameter gives what NumPy gives, and leaves the other elements alone."""

import itertools

import numpy as np
import pytest

import opake
from opake.exceptions import ConfigurationError
from opake.random import gamma, key
from tests.reference.generator import COUNTS, FORMULAS, Reader
from tests.support.draw_table import assert_same_bits

ARGUMENTS = {name: list(each.values()) for name, each in FORMULAS.items() if each}
ARGUMENTS |= {"normal": [1.0, 2.0], "exponential": [2.0], "uniform": [1.0, 2.0]}
# Below one degree of freedom, NumPy overflows a count where the noncentrality is infinite.
ARGUMENTS["noncentral_chisquare"] = [3.0, 6.0]
PLACES = [(name, n) for name, values in ARGUMENTS.items() for n in range(len(values))]

#: Infinite degrees of freedom have a frozen meaning here, where NumPy gives NaN.
MEANINGFUL = "f", "standard_t"


def distinct_values(rng, method, arguments):
    try:
        return np.unique(getattr(rng, method)(*arguments, size=200)).astype(float).tobytes()
    except (TypeError, ValueError, OverflowError) as error:
        return next(k for k in (TypeError, ValueError, OverflowError) if isinstance(error, k))


def same_values(first, second):
    if isinstance(first, bytes) and isinstance(second, bytes):
        return np.array_equal(np.frombuffer(first), np.frombuffer(second), equal_nan=True)
    return first == second


@pytest.mark.parametrize(("method", "place"), PLACES)
@pytest.mark.parametrize("make", [opake.default_rng, opake.portable_rng])
def test_each_parameter(make, method, place):
    for value, wrap in itertools.product([np.nan, np.inf, -np.inf], [float, np.atleast_1d]):
        # NumPy changed its own answer for wald between releases.
        if method in (*MEANINGFUL, "zipf", "wald") and value == np.inf:
            continue
        arguments, rng = ARGUMENTS[method].copy(), make(1)
        arguments[place] = wrap(value)
        ours = distinct_values(rng, method, arguments)
        assert same_values(ours, distinct_values(np.random.default_rng(1), method, arguments))
        assert (rng.bit_generator.state == make(1).bit_generator.state) == isinstance(ours, type)


@pytest.mark.parametrize("method", MEANINGFUL)
def test_infinite_degrees_of_freedom_keep_their_values(method):
    arguments = [np.array([np.inf, np.nan]), *ARGUMENTS[method][1:]]
    drawn = getattr(opake.default_rng(key(5)), method)(*arguments)
    assert drawn[0] == getattr(Reader(5), method)(np.inf, *arguments[1:])
    assert np.isnan(drawn[1])


@pytest.mark.parametrize("dtype", ["float64", "float32", "float16"])
@pytest.mark.parametrize(
    ("method", "place"), [each for each in PLACES if each[0] not in (*COUNTS, "uniform")]
)
def test_one_missing_value_spoils_one_element(method, place, dtype):
    arguments, whole, spoiled = ARGUMENTS[method].copy(), opake.default_rng(1), opake.default_rng(1)
    expected = getattr(whole, method)(*arguments, size=(3, 50), dtype=dtype)
    arguments[place] = np.full(50, arguments[place])
    arguments[place][7] = np.nan
    drawn = getattr(spoiled, method)(*arguments, size=(3, 50), dtype=dtype)
    assert np.isnan(drawn[:, 7]).all()
    assert_same_bits(np.delete(drawn, 7, 1), np.delete(expected, 7, 1))
    assert spoiled.bit_generator.state == whole.bit_generator.state


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    ("method", "arguments"),
    [
        ("dirichlet", ([np.nan, 1.0],)),
        ("dirichlet", ([np.inf, 1.0, np.inf, 0.0], 2)),
        ("gamma", ([0, np.inf, np.nan, 0], [np.inf, 0, 0, np.nan])),
        ("multivariate_normal", ([np.nan, np.inf], np.eye(2))),
    ],
)
def test_vectors_and_mixtures(method, arguments):
    ours, numpys = opake.default_rng(1), np.random.default_rng(1)
    np.testing.assert_array_equal(*(getattr(rng, method)(*arguments) for rng in (ours, numpys)))


def test_keyed_draws_stay_strict():
    with pytest.raises(ConfigurationError, match=r"^a "):
        gamma(key(0), a=[1, np.nan])
