"""What opake.Generator has in common with NumPy's: its uniforms, and any other bit generator."""

import inspect
import platform

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import opake
from opake import Generator, Philox4x32
from tests.stored.mixed_program import results
from tests.support.draw_table import assert_same_bits, seeds

sizes = st.sampled_from([None, (), 0, 1, 2, 16, 191, 193, (3, 333), 5001, (2, 9001)])
calls = st.one_of(
    st.tuples(st.just("random"), sizes, st.sampled_from([np.float32, np.float64, "f4", float])),
    st.tuples(st.just("uniform"), st.floats(-9, 0), st.floats(1, 9), sizes),
    st.just(("uniform", [0.0, -1.0, -2.0], [[3], [4]])),
)


class UnfusedNumPy(np.random.Generator):
    """On Arm, NumPy's own `uniform` may fuse its multiplication and its addition."""

    def uniform(self, low, high, size=None):
        if isinstance(low, list):
            low, size = np.array(low), np.broadcast(low, high).shape
        values = low + (high - low) * self.random(size)
        return np.asarray(values) if size == () else values


NUMPY = np.random.Generator if platform.machine() in ("x86_64", "AMD64") else UnfusedNumPy


@given(seeds, st.sampled_from([0, 1, 2, 3, 2**34 - 99]), st.lists(calls, max_size=6))
def test_uniforms_give_numpys_values_and_state(isa, seed, start, sequence):
    ours, numpys = (kind(Philox4x32(key=seed).advance(start)) for kind in (Generator, NUMPY))
    for method, *arguments in sequence:
        actual, expected = (getattr(rng, method)(*arguments) for rng in (ours, numpys))
        assert type(actual) is type(expected)
        assert_same_bits(actual, expected)
        assert ours.bit_generator.state == numpys.bit_generator.state


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", [(3, 5), (300, 500)])
def test_out_is_filled_in_memory_order(order, shape):
    actual, expected = np.empty(shape, order=order), np.empty(shape, order=order)
    assert Generator(Philox4x32(1)).random(out=actual) is actual
    np.testing.assert_array_equal(actual, np.random.Generator(Philox4x32(1)).random(out=expected))


def test_another_bit_generator_runs_numpys_code():
    ours, numpys = opake.default_rng(np.random.PCG64(1)), np.random.default_rng(1)
    assert list(results(ours.__getattribute__)) == list(results(numpys.__getattribute__))
    with pytest.raises(ValueError, match="Philox4x32"):
        ours.random(3, device="cuda")


def test_default_rng_takes_what_numpys_takes():
    expected = Generator(Philox4x32(5)).random()
    for seed in (
        5,
        [5],
        np.random.SeedSequence(5),
        Philox4x32(5),
        np.random.RandomState(Philox4x32(5)),
    ):
        assert opake.default_rng(seed).random() == expected
    existing = np.random.default_rng(0)
    assert opake.default_rng(existing) is existing
    assert opake.default_rng(opake.random.key(5)).bit_generator.state["state"]["key"] == 5


def test_arguments_have_numpys_names_and_defaults():
    parameters = inspect.signature(Generator.standard_exponential).parameters
    defaults = {name: parameter.default for name, parameter in list(parameters.items())[1:]}
    expected = {"size": None, "dtype": np.float64, "method": "zig", "out": None, "device": None}
    assert list(defaults.items()) == list(expected.items())
