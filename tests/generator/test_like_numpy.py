"""opake.Generator beside numpy.random.Generator, on equal bit generators."""

import copy
import inspect
import pickle
import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import opake
from opake import Generator, Philox4x32
from tests.support.draw_table import INTEGERS, seeds

sizes = st.sampled_from([None, (), 0, 1, 2, 16, 255, 257, (3, 333), 5001, (2, 9001)])


def call(method, *arguments, **options):
    return st.tuples(st.just(method), st.tuples(*arguments), st.fixed_dictionaries(options))


@st.composite
def integer_calls(choose):
    dtype = choose(st.sampled_from([*INTEGERS, "int64", "uint64", np.int32, np.uint32, int]))
    limits = np.iinfo(dtype)
    spans = st.sampled_from(
        [0, 1, 999, 2**22, 2**24 - 1, 3 * 2**30, 2**32 - 1, 2**32, 2**63, 2**64]
    )
    span = min(choose(spans), limits.max - limits.min)
    low = choose(st.integers(limits.min, limits.max - span))
    endpoint = choose(st.booleans())
    options = {"size": choose(sizes), "dtype": dtype, "endpoint": endpoint}
    return "integers", (low, low + span + (not endpoint)), options


decks = st.sampled_from(
    [
        np.arange(2000),
        np.arange(700, dtype=np.float32),
        np.arange(70, dtype=np.uint8),
        np.arange(900).reshape(30, 30),
        np.arange(60).reshape(20, 3).T,
        np.array(["a", "bb", "ccc"] * 9),
        np.array([1, "b", None] * 5, object),
        np.arange(1),
        np.arange(0),
        list(range(20)),
    ]
)
calls = st.one_of(
    call("random", size=sizes, dtype=st.sampled_from([np.float32, np.float64, "f4", float])),
    call("uniform", st.floats(-9, 0), st.floats(1, 9), size=sizes),
    call("uniform", st.just([0.0, -1.0, -2.0]), st.just([[3], [4]])),
    call("integers", st.just([5, 50, 500])),
    integer_calls(),
    call("bytes", st.integers(0, 9000)),
    call("choice", st.just(50), size=st.integers(0, 40), replace=st.booleans()),
    call("choice", st.just(3), size=sizes, p=st.just([0.2, 0.5, 0.3])),
    call("permutation", st.integers(0, 5000) | decks),
    call("shuffle", decks),
    call("gamma", st.just(2.0), size=st.integers(0, 5)),
)


def outcome(rng, method, arguments, options):
    arguments = copy.deepcopy(arguments)
    result = getattr(rng, method)(*arguments, **options)
    return arguments[0] if method == "shuffle" else result


@settings(max_examples=150)
@given(seeds, st.sampled_from([0, 1, 2, 3, 2**34 - 99]), st.lists(calls, max_size=6))
def test_any_sequence_of_calls_gives_numpys_values_and_state(isa, seed, start, sequence):
    ours, numpys = (
        kind(Philox4x32(key=seed).advance(start)) for kind in (Generator, np.random.Generator)
    )
    for step in sequence:
        actual, expected = outcome(ours, *step), outcome(numpys, *step)
        assert type(actual) is type(expected)
        np.testing.assert_array_equal(actual, expected, strict=True)
        assert ours.bit_generator.state == numpys.bit_generator.state


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", [(3, 5), (300, 500)])
def test_out_is_filled_in_memory_order(order, shape):
    actual, expected = np.empty(shape, order=order), np.empty(shape, order=order)
    assert Generator(Philox4x32(1)).random(out=actual) is actual
    np.testing.assert_array_equal(actual, np.random.Generator(Philox4x32(1)).random(out=expected))


@pytest.mark.parametrize("dtype", ["uint8", "int16", "int32"])
def test_pausing_for_signals_changes_no_integer(dtype):
    ours, numpys = (kind(Philox4x32(1)) for kind in (Generator, np.random.Generator))
    assert np.array_equal(*(rng.integers(0, 129, 2**23 + 9999, dtype) for rng in (ours, numpys)))
    assert ours.bit_generator.state == numpys.bit_generator.state


def test_a_reversed_view_is_shuffled_alone():
    actual, expected = np.arange(3000), np.arange(3000)
    Generator(Philox4x32(1)).shuffle(actual[::-3])
    np.random.Generator(Philox4x32(1)).shuffle(expected[::-3])
    np.testing.assert_array_equal(actual, expected)


ODD_CALLS = [
    "random(-1)",
    "random(2.5)",
    "random(dtype=int)",
    "random(dtype='>f8')",
    "random(dtype=None)",
    "random(out=np.empty(3, 'f4'))",
    "random(out=np.empty(6)[::2])",
    "random(out=np.frombuffer(bytes(8)))",
    "random(out=np.empty(()))",
    "random(4, out=np.empty(3))",
    "random((3,), out=np.empty(3))",
    "standard_normal(dtype='float32')",
    "standard_normal(dtype='nonsense')",
    "standard_exponential(2, method='inv')",
    "uniform(1, 0)",
    "uniform(0, np.inf)",
    "uniform([-1e308], [1e308])",
    "uniform([0, 2], 1)",
    "uniform(np.float32(0), np.array(2))",
    "normal(0, -1)",
    "normal(0, -0.0)",
    "normal(0, [1, -1])",
    "normal(np.nan, np.nan, 2)",
    "normal(None)",
    "normal('a')",
    "normal(1j)",
    "normal(10**400)",
    "normal([1, 2], [1, 2, 3])",
    "normal([1, 2], size=1)",
    "normal([1, 2], size=-2)",
    "normal([1], size=())",
    "normal([1, 2], size=(0, 2))",
    "normal([], 1)",
    "normal(True, size=())",
    "lognormal(0, -1)",
    "lognormal([1, 800])",
    "exponential(-1)",
    "exponential([[1], [2]], (2, 3))",
    "integers(0)",
    "integers(5, 5)",
    "integers(5, 5, size=0)",
    "integers(2**63 + 1)",
    "integers(-1, 5, dtype=np.uint32)",
    "integers(5.5)",
    "integers(5, size=-1)",
    "integers(5, dtype=float)",
    "integers(5, dtype=[])",
    "integers(2, dtype=bool)",
    "integers(np.uint8(5), dtype=int)",
    "shuffle(np.frombuffer(bytes(16)))",
    "shuffle(np.array(1))",
    "shuffle(np.arange(3), axis=1)",
    "shuffle((1, 2))",
]


@pytest.mark.parametrize("expression", ODD_CALLS)
def test_return_types_errors_and_warnings_are_numpys(expression):
    def behaviour(kind):
        rng = kind(Philox4x32(1))
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            try:
                result = eval(f"rng.{expression}", {"np": np, "rng": rng})
                seen = type(result), np.shape(result), np.result_type(result)
            except Exception as error:
                seen = type(error), str(error), rng.bit_generator.state
        return seen, [warning.category for warning in caught]

    assert behaviour(Generator) == behaviour(np.random.Generator)


@pytest.mark.parametrize(
    "method", ["random", "standard_normal", "standard_exponential", "normal", "lognormal"]
)
def test_a_foreign_bit_generator_runs_numpys_code(method):
    ours, numpys = opake.default_rng(np.random.PCG64(1)), np.random.default_rng(1)
    np.testing.assert_array_equal(getattr(ours, method)(size=9), getattr(numpys, method)(size=9))
    assert ours.integers(99) == numpys.integers(99)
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


def test_copies_and_children_keep_the_class():
    rng = opake.default_rng(1)
    others = [pickle.loads(pickle.dumps(rng)), copy.deepcopy(rng), copy.copy(rng), *rng.spawn(2)]
    assert {type(other) for other in others} == {Generator}
    assert others[0].random() == others[1].random() == rng.random()


def test_arguments_have_numpys_names_and_defaults():
    parameters = inspect.signature(Generator.standard_exponential).parameters
    defaults = {name: parameter.default for name, parameter in list(parameters.items())[1:]}
    expected = {"size": None, "dtype": np.float64, "method": "zig", "out": None, "device": None}
    assert list(defaults.items()) == list(expected.items())
