"""A secret key's step of noise goes to one input."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from opake.dpftrl.noise import bisr_strategy, bsr_strategy, mf_gaussian_noise
from opake.dpsgd.clipping import adaptive_clipping
from opake.dpsgd.noise import gaussian_noise, paired_gaussian_noise
from opake.exceptions import ConfigurationError
from opake.random import key, secret_key
from tests.support.draw_table import FLOATS, assert_same_bits

MAKERS = {
    "plain": gaussian_noise,
    "redrawn": partial(mf_gaussian_noise, bisr_strategy(2)),
    "buffered": partial(mf_gaussian_noise, bsr_strategy(2)),
}
each_maker = pytest.mark.parametrize("name", MAKERS)
refused = partial(pytest.raises, ConfigurationError, match="has gone to other")


def made(name="plain", **options):
    return MAKERS[name](**{"noise_multiplier": 1, "max_norm": 1, "key": secret_key()} | options)


@each_maker
@given(dtype=st.sampled_from(FLOATS), size=st.integers(1, 5000), data=st.data())
def test_one_changed_bit_is_refused_before_any_leaf_changes(name, dtype, size, data):
    noise_fn, state = made(name)
    grads = [np.ones(3), np.ones(size, dtype)]
    first, _ = noise_fn(grads, state)
    other = copy.deepcopy(grads)
    octets = other[1].view(np.uint8)
    octets[data.draw(st.integers(0, octets.size - 1))] ^= 1 << data.draw(st.integers(0, 7))
    before = copy.deepcopy(other)
    with refused():
        noise_fn(other, state, inplace=True)
    assert [x.tobytes() for x in other] == [x.tobytes() for x in before]
    assert_same_bits(noise_fn(grads, state, inplace=True)[0][1], first[1])


@each_maker
def test_a_call_for_each_parameter_is_refused(name):
    noise_fn, state = made(name)
    noise_fn(torch.zeros(5), state)
    for other in (torch.ones(5), torch.zeros(6), torch.zeros(5).double(), [torch.zeros(5)] * 2):
        with refused():
            noise_fn(other, state)


@each_maker
def test_swapped_elements_and_a_result_fed_back_are_refused(name):
    noise_fn, state = made(name)
    grads = np.arange(4.0)
    noise_fn(grads, state, inplace=True)
    for other in (grads, np.arange(4.0)[::-1], -np.arange(4.0)):
        with refused():
            noise_fn(other, state)


@each_maker
def test_a_second_function_or_a_pickle_shares_the_key_s_steps(name):
    noise_fn, state = made(name)
    noise_fn(np.zeros(5), state)
    with refused():
        pickle.loads(pickle.dumps(noise_fn))(np.ones(5), pickle.loads(pickle.dumps(state)))
    other_fn, other_state = made(name, key=state.key, noise_multiplier=2)
    with refused():  # Two deviations of one input give that input away.
        other_fn(np.zeros(5), other_state)


@each_maker
def test_a_replay_may_have_another_container_and_layout(name):
    noise_fn, state = made(name)
    grads = np.arange(6000, dtype=np.float32).reshape(60, 100)
    first, _ = noise_fn(grads, state)
    again, _ = noise_fn(torch.tensor(grads).T.contiguous().T, state)
    assert_same_bits(again.numpy(), first)


def test_the_squares_of_a_pair_and_the_count_for_clipping_are_guarded():
    secret, zeros = secret_key(), np.zeros(3)
    noise_fn, state = paired_gaussian_noise(noise_multiplier=1, max_norm=1, key=secret)
    noise_fn((zeros, zeros), state)
    with refused():
        noise_fn((zeros, zeros + 1), state)
    update_fn, state = adaptive_clipping(initial_norm=1, expected_batch_size=9, key=secret)
    assert update_fn([0.5], state) == update_fn([0.7], state)
    with refused():
        update_fn([2], state)


def test_of_threads_that_race_for_a_step_one_gets_it():
    noise_fn, state = made()
    with ThreadPoolExecutor(4) as pool:
        calls = [pool.submit(noise_fn, np.full(10**5, float(n)), state) for n in range(8)]
    assert sum(call.exception() is None for call in calls) == 1


def test_shards_and_an_ordinary_key_are_free():
    noise_fn, state = made()
    first, second = (noise_fn(np.full(50, float(n)), state, shard=n)[0] - n for n in (0, 1))
    assert abs(first - second).max() > 1
    noise_fn, state = made(key=key(0))
    np.testing.assert_allclose(noise_fn(np.ones(3), state)[0], noise_fn(np.zeros(3), state)[0] + 1)
