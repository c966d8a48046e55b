"""Files that a release wrote. Never regenerate them: every later release must load them."""

import json
import pickle
import pkgutil
from pathlib import Path

import numpy as np
import pytest

import opake
from opake.auditing import coin_flip
from opake.dpftrl import noise
from opake.dpsgd.noise import GaussianNoiseState
from opake.dpsgd.sampling import PoissonSampler
from opake.random import RngKey
from tests import reference
from tests.reference import grid
from tests.stored.mechanisms import SAMPLERS, STEPPERS, X, advanced
from tests.support.draw_table import SECRET, assert_same_bits
from tests.support.fresh_interpreter import run

STORED = Path(__file__).parents[1] / "data" / "stored"
AFTER_THREE_NORMALS = reference.normal(42, 7, range(3, 8))
PUBLIC_FUNCTIONS = pickle.loads((STORED / "public-functions-v1.pickle").read_bytes())


def test_key_pickle():
    assert pickle.loads((STORED / "key-v1.pickle").read_bytes()) == RngKey(42)


def test_generator_pickle():
    rng = pickle.loads((STORED / "generator-v1.pickle").read_bytes())
    assert type(rng) is opake.Generator
    assert_same_bits(rng.standard_normal(5, np.float32), AFTER_THREE_NORMALS)
    second_child = opake.Philox4x32(key=42, offset=7).spawn(2)[1]
    assert rng.bit_generator.spawn(1)[0].state == second_child.state


def test_generator_state():
    rng = opake.default_rng()
    rng.bit_generator.state = json.loads((STORED / "philox-state-v1.json").read_text())
    assert_same_bits(rng.standard_normal(5, np.float32), AFTER_THREE_NORMALS)


@pytest.mark.parametrize("name", PUBLIC_FUNCTIONS)
def test_a_partial_over_each_public_function(name):
    assert pickle.loads(PUBLIC_FUNCTIONS[name]).func is pkgutil.resolve_name(name)


def test_strategies():
    assert unpickled("strategies") == {
        "identity": noise.identity_strategy(),
        "bsr": noise.bsr_strategy(3),
        "bisr": noise.bisr_strategy(3),
        "blt": noise.blt_strategy([0.5], [0.4]),
        "lambda_cgd": noise.lambda_cgd_strategy(0.5),
    }


def test_a_partial_loads_before_opake_is_imported():
    script = f"""
    draw = pickle.load(open({str(STORED / "partial-normal-v1.pickle")!r}, "rb"))
    print(draw(3).tolist())
    """
    expected = reference.normal(42, 7, range(3), std=2).tolist()
    assert run(script, prelude="import pickle") == str(expected)


def test_noise_fn():
    noise_fn = pickle.loads((STORED / "noise-fn-v1.pickle").read_bytes())
    noisy, state = noise_fn(np.ones(5, np.float32), GaussianNoiseState(RngKey(42), 3))
    seed = reference.fold_in(reference.fold_in(42, "opake.dpsgd.gaussian"), 3)
    assert_same_bits(noisy, reference.normal(seed, 0, range(5), mean=1, std=3))
    assert state.step == 4


def unpickled(name):
    return pickle.loads((STORED / f"{name}-v1.pickle").read_bytes())


def test_secret_key_table_and_canaries():
    assert unpickled("secret-key").to_bytes() == SECRET
    uniforms = reference.uniform(7, 0, range(30), "float64")
    assert_same_bits(
        unpickled("weighted-table").sample(RngKey(7), 30), np.where(uniforms < 0.25, 0, 2)
    )
    fresh = coin_flip(range(50), num_canaries=6, key=RngKey(7))
    np.testing.assert_equal(vars(unpickled("coin-flip")), vars(fresh))


@pytest.mark.parametrize("name", SAMPLERS)
def test_each_sampler(name):
    whole, loaded = list(SAMPLERS[name]()), SAMPLERS[name]()
    loaded.load_state_dict(json.loads((STORED / f"{name}-v1.json").read_text()))
    assert list(loaded) == whole[2:]
    # An epoch's position belongs to a loop, and its pickle starts afresh.
    assert list(unpickled(name)) == (whole if name == "epoch-sampler" else whole[2:])


def loaded_states(name):
    """Each of a function's stored forms, with the state after two steps."""
    function, state = STEPPERS[name][0]()
    stored = json.loads((STORED / f"{name}-v1.json").read_text())
    if "buffers" in stored:
        stored["buffers"] = [[[np.array(x)] for (x,) in moment] for moment in stored["buffers"]]
    return unpickled(name), (function, type(state).from_state_dict(stored))


@pytest.mark.parametrize("name", sorted(STEPPERS.keys() - {"mf-noise"}))
def test_each_noise_state(name):
    make, argument = STEPPERS[name]
    function, state = make()
    for _ in range(3):
        expected, state = advanced(function, state, argument)
    for pair in loaded_states(name):
        np.testing.assert_equal(advanced(*pair, argument)[0], expected)


def test_secret_buffers_go_on_with_noise_on_the_grid():
    for noise_fn, state in loaded_states("mf-noise"):
        ((newer,), (older,)), ((blt,),) = state.buffers
        pasts = {"first": -0.5 * newer - 0.375 * older, "second": -0.4 * blt}
        noisy, _ = noise_fn((X, X), state)
        for result, moment, std in zip(noisy, pasts, state.settings["deviations"], strict=True):
            tag = f"opake.dpftrl.second_moment.{moment}"
            fresh = grid.deep_normal(grid.folded(SECRET, tag, "grid", 2), 0, X.shape)
            total = std * (fresh + pasts[moment])
            assert_same_bits(result, grid.correlated(SECRET, tag, 2, 0, X, total, std))


def test_keys_as_text():
    noise_state, sampler = pickle.loads((STORED / "text-keys-0.2.pickle").read_bytes())
    assert noise_state == GaussianNoiseState(RngKey(2**64 - 42), 3)
    assert list(sampler) == list(PoissonSampler(range(300), 0.1, 6, key=noise_state.key))[2:]
