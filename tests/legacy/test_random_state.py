"""RandomState's values, its states, and where it must act as NumPy's does."""

import copy
import hashlib
import inspect
import pickle
import struct
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import opake
from opake.random import key
from tests import reference
from tests.reference.generator import FORMULAS, Reader
from tests.support.draw_table import assert_same_bits

STORED = Path(__file__).parents[1] / "data" / "stored"
CALLS = {name: list(each.values()) for name, each in FORMULAS.items()} | {
    "bytes": [5],
    "choice": [7],
    "dirichlet": [[1, 2]],
    "exponential": [2],
    "multinomial": [5.5, [0.5, 0.5]],
    "multivariate_normal": [[0, 0], np.eye(2)],
    "normal": [1, 2],
    "permutation": [np.uint8(5)],
    "rand": [],
    "randint": [7],
    "randn": [],
    "random": [],
    "random_sample": [],
    "standard_exponential": [],
    "standard_normal": [],
    "tomaxint": [],
    "uniform": [2, 1],
}
UNSIZED = "bytes", "permutation", "rand", "randn"


@pytest.mark.parametrize("name", sorted(FORMULAS.keys() - {"lognormal"}))
def test_the_formulas_have_the_specified_values(name):
    drawn = getattr(opake.RandomState(key(3)), name)(*CALLS[name], size=9)
    assert_same_bits(drawn, getattr(Reader(3), name)(*CALLS[name], size=9))


def test_the_other_methods_have_the_specified_values():
    state, reader = opake.RandomState(key(3)), Reader(3)
    assert_same_bits(state.rand(5), reader.random(5))
    assert_same_bits(state.randn(4), reader.standard_normal(4))
    assert_same_bits(state.uniform([2, 0], [0.5, 3]), [2, 0] + reader.random(2) * [-1.5, 3])
    assert_same_bits(state.randint(-3, 9, 5), reader.integers(-3, 9, 5))
    assert_same_bits(state.tomaxint(3), reader.integers(0, 2**63, 3))
    with pytest.warns(DeprecationWarning, match="randint"):
        assert_same_bits(state.random_integers(4, size=9), reader.integers(1, 5, 9))
    assert_same_bits(state.choice(9, 4, False), reader.choice(9, 4, False))
    assert_same_bits(state.permutation(9), reader.order(9, 9))
    state.shuffle(cards := list(range(9)))
    assert cards == reader.order(9, 9).tolist()
    assert state.bytes(6) == reader.bytes(6)
    np.testing.assert_allclose(state.lognormal(size=4), np.exp(reader.standard_normal(4)), 1e-15)


@pytest.mark.parametrize("name", CALLS)
def test_types_are_numpys_and_another_bit_generator_keeps_numpys_values(name):
    for sized in [{}] if name in UNSIZED else [{}, {"size": 3}, {"size": (2, 0)}]:
        states = [opake.RandomState(1)]
        states += [
            kind(np.random.MT19937(1)) for kind in (opake.RandomState, np.random.RandomState)
        ]
        ours, foreign, numpys = (getattr(each, name)(*CALLS[name], **sized) for each in states)
        assert (type(ours), np.shape(ours)) == (type(numpys), np.shape(numpys))
        assert getattr(ours, "dtype", None) == getattr(numpys, "dtype", None)
        np.testing.assert_array_equal(foreign, numpys)


def test_every_method_is_ours_with_numpys_signature():
    names = {name for name in vars(np.random.RandomState) if not name.startswith("_")}
    assert names - vars(opake.RandomState).keys() == {"random_integers"}
    for name in names - {"random_integers"}:
        ours, numpys = (getattr(kind, name) for kind in (opake.RandomState, np.random.RandomState))
        assert inspect.signature(ours) == inspect.signature(numpys), name


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        *[("seed", [seed]) for seed in (-1, 2**32, 1.5, "1", [], [[1, 2], [3, 4]], [1, -1], [0.5])],
        *[("set_state", [state]) for state in (5, {}, ("PCG64", [0] * 624, 0))],
        ("choice", [np.eye(2)]),
        ("dirichlet", [[1, 0]]),
        ("hypergeometric", [3, 3, 0]),
        ("multinomial", [[1, 2], [0.5, 0.5]]),
        ("multinomial", [3, [[0.5, 0.5]]]),
        ("permutation", [np.array(3)]),
        ("randint", [3, 3]),
        ("shuffle", [[1, 2], 0]),
        ("uniform", [np.inf, 0]),
    ],
)
def test_errors_are_numpys_and_move_nothing(name, arguments):
    kinds = TypeError, ValueError, OverflowError, IndexError
    with pytest.raises(kinds) as numpys:
        getattr(np.random.RandomState(1), name)(*arguments)
    with pytest.raises(next(kind for kind in kinds if isinstance(numpys.value, kind))):
        getattr(state := opake.RandomState(1), name)(*arguments)
    assert state.rand() == opake.RandomState(1).rand()


@pytest.mark.parametrize(("seed", "entropy"), [(7, 7), (np.array([7]), 7), ([7, 0], [7, 0, 2])])
def test_seeds(seed, entropy):
    philox_key = int(np.random.SeedSequence(entropy).generate_state(1, np.uint64)[0])
    used = opake.RandomState()
    used.randn()
    used.seed(seed)
    for state in (used, opake.RandomState(seed)):
        assert_same_bits(state.randn(3), reference.normal(philox_key, 0, range(3), "float64"))


def test_the_state_is_the_specified_one_and_suits_a_real_mt19937():
    state = opake.RandomState(opake.Philox4x32(key=42, offset=7))
    state.randn(3)
    fields = struct.pack("<QQQHH", 42, 7, 2, 0, 64)
    words = np.frombuffer(hashlib.shake_128(b"opake.RandomState.1" + fields).digest(2496), "<u4")
    words = np.r_[words[:617], words[:7] ^ np.frombuffer(fields, "<u4")]
    spare = reference.normal(42, 7, range(4), "float64")[3]
    np.testing.assert_equal(state.get_state(), ("MT19937", words, 624, 1, spare))
    (real := np.random.RandomState()).set_state(state.get_state())
    assert real.randn() == spare
    assert real.rand(10**4).mean() == pytest.approx(0.5, abs=0.02)


def test_a_real_mt19937_s_state_names_the_specified_stream():
    (real := np.random.RandomState(1)).rand()
    (state := opake.RandomState()).set_state(real.get_state())
    whole = real.get_state()[1].tobytes() + struct.pack("<Id", 2, 0)
    stream = struct.unpack("<QQ", hashlib.shake_128(b"opake.RandomState.from" + whole).digest(16))
    assert_same_bits(state.rand(3), reference.uniform(*stream, range(3), "float64"))


class Named(opake.RandomState):
    pass


def restored(legacy):
    def twin_of(state):
        twin = copy.deepcopy(state)
        twin.randn(5)
        twin.set_state(state.get_state(legacy))
        return twin

    return twin_of


@pytest.mark.parametrize("seed", [lambda: 1, lambda: np.random.MT19937(1)])
@pytest.mark.parametrize(
    "twin_of",
    [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x)), *map(restored, (0, 1))],
)
def test_a_copy_goes_on_alone_with_its_spare_normal(seed, twin_of):
    state = Named(seed())
    state.name = "walker"
    state.randn()
    twin = twin_of(state)
    assert (type(twin), twin.name) == (Named, "walker")
    assert_same_bits(twin.randn(5), state.randn(5))


def test_the_stored_forms_load():
    state, saved = pickle.loads((STORED / "random-state-v1.pickle").read_bytes())
    (other := opake.RandomState()).set_state(saved)
    for each in (state, other):
        assert_same_bits(each.randn(5), reference.normal(42, 7, range(3, 8), "float64"))


def test_threads_share_no_value():
    state = opake.RandomState(key(3))
    with ThreadPoolExecutor(4) as pool:
        drawn = np.concatenate(list(pool.map(state.rand, [5000] * 40)))
    assert_same_bits(np.sort(drawn), np.sort(reference.uniform(3, 0, range(200_000), "float64")))
