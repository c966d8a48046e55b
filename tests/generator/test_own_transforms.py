"""The Generator's normals and exponentials, and its extra types."""

import json
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import opake
from opake.random import key
from tests import reference
from tests.support.draw_table import FLOATS, assert_same_bits

METHODS = {
    "random": reference.uniform,
    "standard_normal": reference.normal,
    "standard_exponential": reference.exponential,
}
sizes = st.sampled_from([None, None, 0, 1, 3, 5, 255, 256, 1001, 16385])


def position(rng):
    return rng.bit_generator.state["state"]["position"]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("dtype", FLOATS)
@given(parts=st.lists(sizes, min_size=1, max_size=5))
def test_calls_of_any_sizes_join_up_to_the_keyed_draw(isa, method, dtype, parts):
    rng = opake.default_rng(key(8))
    drawn = np.hstack([getattr(rng, method)(size, dtype) for size in parts])
    expected = METHODS[method](8, 0, np.arange(drawn.size), dtype)
    assert_same_bits(drawn.astype(float), expected.astype(float))


@given(st.lists(st.tuples(st.sampled_from(list(METHODS)), st.sampled_from(FLOATS[:2]), sizes)))
def test_mixed_calls_follow_the_specification_and_survive_being_stored(calls):
    rng, at, spare = opake.default_rng(key(8)), 0, None
    for method, dtype, size in calls:
        count, words = 1 if size is None else size, np.dtype(dtype).itemsize // 4
        if count == 0 or method == "random":
            expected = np.random.Generator(opake.Philox4x32(key(8)).advance(at)).random(
                count, dtype
            )
            at, spare = at + count * words, None if count else spare
        else:
            group = 2 if method == "standard_normal" else 1
            first = -(-at // (group * words)) * group - (spare == dtype and group == 2)
            expected = METHODS[method](8, 0, first + np.arange(count), dtype)
            odd = (first + count) % group
            at, spare = (first + count + odd) * words, dtype if odd else None
        assert_same_bits(np.array(getattr(rng, method)(size, dtype), dtype, ndmin=1), expected)
        assert position(rng) == at
        rng = pickle.loads(pickle.dumps(rng))
        rng.bit_generator.state = json.loads(json.dumps(rng.bit_generator.state))


def test_a_spare_normal_is_dropped_once_anything_else_is_drawn():
    rng = opake.default_rng(key(8))
    rng.standard_normal(3)
    assert rng.bit_generator.random_raw() == reference.word(8, 0, 8)
    assert rng.standard_normal() == reference.normal(8, 0, 6, "float64")


@pytest.mark.parametrize("size", [None, 7, 20001, (2, 3)])
def test_parameters_are_applied_as_in_keyed_draws(isa, size):
    index = reference.indices(() if size is None else size)
    arrays = np.linspace(0.5, 2, index.size).reshape(index.shape)
    for spread in (1.7, arrays):
        normals = reference.normal(8, 0, index, "float64", -0.3, spread)
        exponentials = reference.exponential(8, 0, index, "float64", spread)
        assert_same_bits(opake.default_rng(key(8)).normal(-0.3, spread, size), normals)
        assert_same_bits(opake.default_rng(key(8)).exponential(spread, size), exponentials)
        lognormals = opake.default_rng(key(8)).lognormal(-0.3, spread, size)
        assert_same_bits(lognormals, reference.exp(normals))


def test_lognormal_is_exp_over_its_whole_range(isa):
    means = np.hstack([np.linspace(-750, 712, 9999), -np.inf, np.inf])
    drawn = opake.default_rng(0).lognormal(means, 0)
    assert_same_bits(drawn, reference.exp(means))
    with np.errstate(over="ignore"):
        np.testing.assert_array_max_ulp(drawn, np.exp(means), 3)
    assert np.isnan(opake.default_rng(0).lognormal(np.nan))


def test_a_16_bit_out_gives_its_type_and_may_be_strided():
    out = np.empty((9, 5), np.float16).T[::2]
    assert opake.default_rng(key(8)).standard_normal(out=out) is out
    assert_same_bits(out, reference.normal(8, 0, reference.indices(out.shape), "float16"))
    with pytest.raises(TypeError, match="out"):
        opake.default_rng(0).random(dtype=np.float64, out=out)


@pytest.mark.parametrize("method", ["random", "standard_normal"])
def test_threads_that_share_a_generator_neither_lose_nor_repeat_values(method):
    draw = getattr(opake.default_rng(key(8)), method)
    with ThreadPoolExecutor(6) as pool:
        drawn = np.hstack(list(pool.map(draw, [None, 3, 20001, 300, None] * 30)))
    expected = METHODS[method](8, 0, np.arange(drawn.size), "float64")
    assert_same_bits(np.sort(drawn), np.sort(expected))
