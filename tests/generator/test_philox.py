import copy
import json
import pickle

import numpy as np
import pytest
import randomgen
from hypothesis import given
from hypothesis import strategies as st

from opake import Philox4x32
from opake.exceptions import ConfigurationError, InputTypeError
from opake.random import RngKey, key, uniform
from tests import reference
from tests.support.draw_table import assert_same_bits, layouts, offsets, seeds
from tests.support.fresh_interpreter import run

# Some are just before a carry in the block number, or before the position wraps.
positions = st.builds(
    lambda base, shift: (base + shift) % 2**66,
    st.sampled_from([0, 2**34, 2**66]),
    st.integers(-1000, 1000),
)


def words_at(seed, offset, position, count):
    blocks = reference.block(seed, offset, [position // 4 + n for n in range(count // 4 + 2)])
    return blocks.T.ravel()[position % 4 :][:count]


def position(generator):
    return generator.state["state"]["position"]


@given(seeds, offsets, positions)
def test_words_from_any_position(isa, seed, offset, start):
    generator = Philox4x32(key=seed, offset=offset).advance(start)
    assert_same_bits(generator.random_raw(1700), words_at(seed, offset, start, 1700))
    assert position(generator) == (start + 1700) % 2**66


@pytest.mark.parametrize("dtype", ["uint32", "int32", "uint64", "int64"])
@given(seed=seeds, start=positions, data=st.data())
def test_fill_writes_the_next_words(isa, dtype, seed, start, data):
    shape = data.draw(st.sampled_from([(), (0,), (1999,), (40, 3), (3, 1, 500)]))
    layout = data.draw(layouts(shape, np.dtype(dtype).itemsize))
    out = layout.view(np.zeros(layout.buffer_size, np.uint8), shape, dtype)
    generator = Philox4x32(key=seed).advance(start)
    assert generator.fill(out) is out
    words = words_at(seed, 0, start, out.nbytes // 4)
    expected = words if out.itemsize == 4 else words[::2] << 32 | words[1::2]
    assert_same_bits(out, expected.astype(dtype).reshape(shape))
    assert position(generator) == (start + words.size) % 2**66


@pytest.mark.parametrize("start", [2**34 - 400, 2**34 - 768, 2**66 - 1000])
def test_a_long_fill_carries_from_the_generators_position(isa, start):
    out = Philox4x32(key=1).advance(start).fill(np.empty(2000, np.uint32))
    assert_same_bits(out, words_at(1, 0, start, 2000).astype(np.uint32))


@pytest.mark.parametrize(
    ("method", "arguments"),
    [
        ("random", ()),
        ("integers", (0, 2**40)),
        ("normal", ()),
        ("gamma", (0.5,)),
        ("poisson", (9,)),
    ],
)
def test_numpy_draws_what_it_draws_from_randomgen(method, arguments):
    outside = randomgen.Philox(key=77, counter=(5 << 64) - 1, number=4, width=32)
    ours, theirs = np.random.Generator(Philox4x32(key=77, offset=5)), np.random.Generator(outside)
    assert ours.random(dtype="float32") == theirs.random(dtype="float32")
    assert_same_bits(*(getattr(rng, method)(*arguments, size=999) for rng in (ours, theirs)))


def test_keys_are_used_as_they_are_and_seeds_are_mixed():
    expected = uniform(key(7), 9, dtype="float64")
    for generator in (Philox4x32(key(7)), Philox4x32(key=7), Philox4x32(key=key(7))):
        assert_same_bits(np.random.Generator(generator).random(9), expected)
    for seed in (7, [7], np.random.SeedSequence(7)):
        mixed = np.random.SeedSequence(7).generate_state(1, np.uint64)[0]
        assert Philox4x32(seed).state == Philox4x32(key=mixed).state
    assert Philox4x32().state != Philox4x32().state


def test_state_is_plain_data_that_resumes():
    generator = Philox4x32(key=3, offset=-1)
    generator.random_raw(1001)
    assert generator.state["state"] == {"key": 3, "offset": 2**64 - 1, "position": 1001}
    restored = Philox4x32()
    restored.state = json.loads(json.dumps(generator.state))
    copies = [restored, pickle.loads(pickle.dumps(generator)), copy.deepcopy(generator)]
    for each in [generator, *copies]:
        assert_same_bits(each.random_raw(5), words_at(3, -1, 1001, 5))


def test_jumped_moves_to_another_offset_and_leaves_the_original():
    generator = Philox4x32(key=3, offset=-2).advance(6)
    assert generator.jumped(3).state["state"] == {"key": 3, "offset": 1, "position": 6}
    assert_same_bits(generator.random_raw(2), words_at(3, -2, 6, 2))


def test_children_are_repeatable_and_all_different():
    def children():
        parents = [Philox4x32(1), Philox4x32(1, offset=1), Philox4x32(key=1), Philox4x32(key=0)]
        parents += [Philox4x32(key=1, offset=1), Philox4x32(key=0, offset=1)]
        return [child.state["state"]["key"] for p in parents for child in p.spawn(2) + p.spawn(1)]

    assert children() == children()
    assert len(set(children())) == 18


def test_a_pickle_remembers_the_children_already_spawned():
    generator = Philox4x32(key=1)
    generator.spawn(2)
    assert pickle.loads(pickle.dumps(generator)).spawn(1)[0].state == generator.spawn(1)[0].state


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda g: Philox4x32(1, key=1), ConfigurationError, "seed and key"),
        (lambda g: Philox4x32(-1), ConfigurationError, "seed"),
        (lambda g: Philox4x32(1.5), InputTypeError, "seed"),
        (lambda g: Philox4x32(RngKey(1, "other")), ConfigurationError, "impl"),
        (lambda g: Philox4x32(key=2**64), ConfigurationError, "key"),
        (lambda g: Philox4x32(key=1.0), InputTypeError, "key"),
        (lambda g: Philox4x32(offset=2**64), ConfigurationError, "offset"),
        (lambda g: g.advance(1.0), InputTypeError, "words"),
        (lambda g: g.jumped("1"), InputTypeError, "jumps"),
        (lambda g: g.fill(np.empty(3)), InputTypeError, "out"),
        (lambda g: g.fill(np.empty(3, np.uint8)), InputTypeError, "out"),
        (lambda g: g.fill(np.frombuffer(bytes(8), np.uint32)), ConfigurationError, "out"),
    ],
)
def test_bad_arguments_move_nothing(call, error, message):
    generator = Philox4x32(0)
    with pytest.raises(error, match=message):
        call(generator)
    assert position(generator) == 0


def corrupted(inner=(), **outer):
    state = Philox4x32(key=9).state
    return state | {"state": state["state"] | dict(inner)} | outer


@pytest.mark.parametrize(
    ("state", "error"),
    [
        ([1, 2], TypeError),
        ({}, ValueError),
        (np.random.PCG64(0).state, ValueError),
        (np.random.Philox(0).state, ValueError),
        (corrupted(bit_generator=np.arange(2)), ValueError),
        (corrupted(version=2), ValueError),
        (corrupted(state=None), ValueError),
        (corrupted(state={"key": 1}), ValueError),
        (corrupted({"key": -1}), ValueError),
        (corrupted({"position": 2**66}), ValueError),
        (corrupted({"offset": 1.0}), TypeError),
        (corrupted(spare_normal=16), ValueError),
        (corrupted({"position": 2}, spare_normal=64), ValueError),
    ],
)
def test_a_corrupt_or_foreign_state_changes_nothing(state, error):
    generator = Philox4x32(key=1)
    with pytest.raises(error, match="state"):
        generator.state = state
    assert_same_bits(generator.random_raw(4), words_at(1, 0, 0, 4))


def test_it_loads_without_the_class_that_numpy_2_4_0_lacks():
    script = """
    import numpy.random.bit_generator as numpys
    vars(numpys).pop("SeedlessSequence", None)
    import opake
    print(opake.default_rng(1).spawn(1)[0].gamma(2) > 0)
    """
    assert run(script, prelude="") == "True"


def test_only_a_generator_made_from_a_states_key_spawns_that_streams_children():
    def first_child(made, state):
        made.state = state
        return made.spawn(1)[0].state["state"]["key"]

    states = [Philox4x32(seed).state for seed in (1, 2)]
    assert len({first_child(Philox4x32(0), state) for state in states}) == 1
    assert len({first_child(Philox4x32(key=state["state"]["key"]), state) for state in states}) == 2
