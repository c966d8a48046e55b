"""Correlated and paired noise against plain linear algebra."""

import io
import json
import pickle
import tracemalloc
from dataclasses import replace

import ml_dtypes
import numpy as np
import pytest
import torch
import torch.distributed.checkpoint as dcp

from opake.dpftrl.noise import MfNoiseState, bisr_strategy, lambda_cgd_strategy, mf_gaussian_noise
from opake.dpsgd.noise import PairedNoiseState, gaussian_noise, paired_gaussian_noise
from opake.exceptions import ConfigurationError, InputTypeError
from opake.random import key
from tests import reference
from tests.cuda.conftest import _private_cache, fake, gpu, kernel_directory  # noqa: F401
from tests.cuda.machine import Memory, storable
from tests.dpftrl.test_strategies import STEPS, STRATEGIES, worst_case
from tests.reference.samplers import folded
from tests.support.draw_table import FLOATS, SECRET, assert_same_bits, key_for

TAG = "opake.dpftrl.mf_gaussian"
EACH_FORM = pytest.mark.parametrize("name", ["bisr", "bsr", "blt"])


def normals(tag, size, leaf=0, seed=7, dtype="float64", steps=STEPS):
    return np.array(
        [reference.normal(folded(seed, tag, t), leaf, range(size), dtype) for t in range(steps)]
    )


def made(name, seed=7, **options):
    given = {"noise_multiplier": 1.5, "max_norm": 2, "key": key_for(seed)} | options
    return mf_gaussian_noise(STRATEGIES[name][0], **given)


def run(noise_fn, state, grads, steps=STEPS):
    results = []
    for _ in range(steps):
        noisy, state = noise_fn(grads, state)
        results.append(noisy)
    return results, state


@pytest.mark.parametrize("name", STRATEGIES)
def test_the_noise_is_the_inverse_times_the_normals(name):
    grads = {"b": torch.ones(5, 8).T, "a": np.ones(30), "c": None, "d": np.float64(1)}
    results, _ = run(*made(name), grads)
    for leaf, (entry, dtype) in enumerate({"a": "float64", "b": "float32", "d": "float64"}.items()):
        assert {type(each[entry]) for each in results} == {type(grads[entry])}
        noisy = np.array([np.asarray(each[entry]).ravel() for each in results])
        z = normals(TAG, noisy.shape[1], leaf, 7, dtype)
        expected = 1 + 3 * np.linalg.solve(STRATEGIES[name][1], z)
        np.testing.assert_allclose(noisy, expected, rtol=0, atol=50 * np.finfo(dtype).eps)


def specified(name, grads):
    """Each step's result, in the working type, by the steps of docs/spec/noise.md."""
    strategy, working = STRATEGIES[name][0], grads.dtype.type
    c, z = strategy.numbers, normals(TAG, grads.size, dtype=grads.dtype.name)
    past = []
    for t in range(STEPS):
        if name == "bisr":
            yield sum((working(3 * c[j]) * z[t - j] for j in range(min(t + 1, 4))), grads)
        elif name == "bsr":
            terms = (working(-c[j] / c[0]) * y for j, y in enumerate(past[:3], 1))
            past.insert(0, sum(terms, working(1 / c[0]) * z[t]))
            yield grads + working(3) * past[0]
        else:
            y = sum(
                (working(-scale) * held for scale, held in zip(c[2:], past, strict=False)), z[t]
            )
            past = [y + working(decay) * held for decay, held in zip(c, past, strict=False)] or [
                y,
                y,
            ]
            yield grads + working(3) * y


def gradient(dtype):
    values = np.arange(-150.0, 150).astype(np.promote_types("f4", dtype.strip("b"))) / 2
    values[:3] = np.inf, -np.inf, np.nan
    return values


def assert_same_numbers(actual, expected, dtype):
    assert np.isnan(actual[2].astype(float))
    assert_same_bits(np.delete(actual, 2), np.delete(expected, 2).astype(dtype))


@EACH_FORM
@pytest.mark.parametrize("dtype", FLOATS)
def test_the_exact_bits_in_place(name, dtype, each_isa):
    expected = list(specified(name, gradient(dtype)))
    for _ in each_isa():
        noise_fn, state = made(name)
        for wanted in expected:
            grads = gradient(dtype).astype(dtype)
            noisy, state = noise_fn(grads, state, inplace=True)
            assert noisy is grads
            assert_same_numbers(grads, wanted, dtype)


@pytest.mark.usefixtures("gpu")
@EACH_FORM
@pytest.mark.parametrize("dtype", FLOATS)
def test_the_exact_bits_on_a_gpu_and_after_a_resume_from_the_host(name, dtype):
    noise_fn, state = made(name)
    for step, wanted in enumerate(specified(name, gradient(dtype))):
        memory = Memory(storable(gradient(dtype), dtype))
        _, state = noise_fn(memory.array((300,), dtype), state, inplace=True)
        assert_same_numbers(memory.read(getattr(ml_dtypes, dtype, dtype)), wanted, dtype)
        if step == 4:
            state = pickle.loads(pickle.dumps(state))


def test_a_large_16_bit_leaf_is_done_in_pieces():
    grads = np.zeros((2, 2**20 + 5), np.float16).T
    noise_fn, state = made("lambda")
    noisy, _ = noise_fn(grads, replace(state, step=1))
    wide, _ = noise_fn(grads.astype(np.float32), replace(state, step=1))
    assert_same_bits(noisy, wide.astype(np.float16))


@EACH_FORM
def test_a_saved_state_resumes_and_an_old_one_stays_good(name):
    grads = [torch.ones(7), torch.ones(2, 2, dtype=torch.bfloat16)]
    noise_fn, first = made(name, SECRET)
    _, state = run(noise_fn, first, grads, 4)
    expected, last = run(noise_fn, state, grads)
    assert len(last.buffers[0]) == {"bisr": 0, "bsr": 3, "blt": 2}[name]
    torch.save(state.state_dict(), file := io.BytesIO())
    loaded = MfNoiseState.from_state_dict(torch.load(io.BytesIO(file.getvalue())))
    for again in (state, loaded, pickle.loads(pickle.dumps(state))):
        assert again == state != first
        results, _ = run(pickle.loads(pickle.dumps(noise_fn)), again, grads)
        torch.testing.assert_close(results, expected, rtol=0, atol=0)


@pytest.mark.parametrize(("name", "steps"), [("bisr", 0), ("bsr", 3), ("blt", 1)])
@pytest.mark.filterwarnings("ignore:torch.distributed is")
def test_a_checkpoint_loads_in_place_into_a_blank_state(name, steps, tmp_path):
    grads = [torch.zeros(7), torch.zeros(2, 2)]
    noise_fn, state = made(name, SECRET)
    _, state = run(noise_fn, state, grads, 5)
    dcp.save(state.state_dict(), checkpoint_id=tmp_path)
    _, blank = run(*made(name, max_norm=1), grads, steps)
    dcp.load(saved := blank.state_dict(), checkpoint_id=tmp_path)
    results, _ = run(noise_fn, MfNoiseState.from_state_dict(saved), grads)
    torch.testing.assert_close(results, run(noise_fn, state, grads)[0], rtol=0, atol=0)
    assert blank.settings["max_norm"] == 1


def test_a_banded_inverse_jumps_to_any_step_and_keeps_no_copy():
    noise_fn, state = mf_gaussian_noise(
        bisr_strategy(4), noise_multiplier=1, max_norm=1, key=key(7)
    )
    grads = np.zeros(2**20, np.float32)
    expected, _ = run(noise_fn, state, grads, 6)
    tracemalloc.start()
    try:
        _, state = noise_fn(grads, replace(state, step=5), inplace=True)
        assert tracemalloc.get_traced_memory()[1] < grads.nbytes / 20
    finally:
        tracemalloc.stop()
    assert_same_bits(grads, expected[5])
    assert MfNoiseState.from_state_dict(json.loads(json.dumps(state.state_dict()))) == state


@EACH_FORM
def test_what_would_void_the_guarantee_is_refused_before_any_change(name):
    grads = [np.zeros(3), np.zeros(2)]
    noise_fn, state = made(name)
    _, state = noise_fn(grads, state, max_norm=[2**0.5, 2**0.5])
    refused = [
        ("max_norm", {"max_norm": 2.1}),
        ("max_norm", {"state": made(name, max_norm=1)[1]}),
        ("noise_multiplier", {"state": made(name, noise_multiplier=1)[1]}),
        ("strategy", {"state": made("identity")[1]}),
        ("moments", {"state": made(name, second_moment_strategy=bisr_strategy(2))[1]}),
        ("state", {"state": gaussian_noise(noise_multiplier=1.5, key=key(7))[1]}),
        ("grads", {"grads": [grads[0], None]}),
        ("grads", {"grads": grads[::-1]}),
    ]
    if name != "bisr":
        damaged = [[[first, second[:1]] for first, second in state.buffers[0]]]
        refused += [("buffer", {"state": replace(state, buffers=each)}) for each in ([[]], damaged)]
    for text, changed in refused:
        with pytest.raises((ConfigurationError, InputTypeError), match=text):
            noise_fn(**{"grads": grads, "state": state} | changed, inplace=True)
    assert not np.concatenate(grads).any()


@pytest.mark.parametrize("bound", [0.25, 3.0])
def test_a_plain_pair_costs_one_gaussian(bound):
    noise_fn, state = paired_gaussian_noise(noise_multiplier=1.5, max_norm=1, key=key(7))
    state = PairedNoiseState.from_state_dict(replace(state, step=2).state_dict())
    noisy, state = noise_fn(({"w": np.zeros(9)}, {"w": np.zeros(9)}), state, max_norm=bound)
    first, second = (
        part["w"] / normals(f"opake.paired.{tag}", 9)[2]
        for part, tag in zip(noisy, ["first", "second"], strict=True)
    )
    np.testing.assert_allclose(first, 1.5 * np.sqrt(bound * (bound + bound**2)))
    np.testing.assert_allclose(np.hypot(bound / first, bound**2 / second), 1 / 1.5)
    assert state.step == 3


def test_a_correlated_pair_costs_one_gaussian():
    pattern = {"n_steps": STEPS, "min_sep": 2, "max_participations": 3}
    noise_fn, state = made("bsr", second_moment_strategy=STRATEGIES["lambda"][0], **pattern)
    results, state = run(noise_fn, state, (np.zeros(5), np.zeros(5)))
    shifts = []
    for n, (name, tag, bound) in enumerate([("bsr", "first", 2), ("lambda", "second", 4)]):
        # C times the release is C times the sums, plus independent noise of this deviation.
        matrix = STRATEGIES[name][1]
        deviations = (
            matrix @ [each[n] for each in results] / normals(f"opake.dpftrl.second_moment.{tag}", 5)
        )
        shifts.append(bound * worst_case(matrix, 2, 3) / deviations)
    np.testing.assert_allclose(np.hypot(*shifts), 1 / 1.5)
    with pytest.raises(ConfigurationError, match="n_steps"):
        noise_fn((np.zeros(5), np.zeros(5)), state)


def test_a_pair_defaults_to_one_participation_in_an_endless_run():
    noise_fn, state = made("lambda", second_moment_strategy=lambda_cgd_strategy(0.6))
    (noisy, _), _ = noise_fn((np.zeros(5), np.zeros(5)), state)
    first, second = 2 / 0.6, 4 / 0.8  # the norm of a geometric series
    z = normals("opake.dpftrl.second_moment.first", 5)[0]
    np.testing.assert_allclose(noisy, 1.5 * np.sqrt(first * (first + second)) * z)
    for options in (
        {"second_moment_strategy": lambda_cgd_strategy(1)},
        {"second_moment_strategy": lambda_cgd_strategy(0), "min_sep": 5},
        {"second_moment_strategy": lambda_cgd_strategy(0), "max_participations": 2},
        {"n_steps": 5},
    ):
        with pytest.raises(ConfigurationError, match="n_steps"):
            made("bsr", **options)


@pytest.mark.parametrize(
    ("pattern", "count"), [({}, 36), ({"min_sep": 4}, 9), ({"max_participations": 1}, 1)]
)
def test_a_pair_with_n_steps_allows_for_as_many_participations_as_fit(pattern, count):
    second = STRATEGIES["identity"][0]
    noise_fn, state = made("identity", second_moment_strategy=second, n_steps=36, **pattern)
    (noisy, _), _ = noise_fn((np.zeros(5), np.zeros(5)), state)
    z = normals("opake.dpftrl.second_moment.first", 5)[0]
    np.testing.assert_allclose(noisy, 1.5 * np.sqrt(count * 2 * (2 + 4)) * z)


def test_a_bad_pair_changes_nothing():
    noise_fn, state = paired_gaussian_noise(noise_multiplier=1, max_norm=1, key=key(7))
    x = np.zeros(3)
    for grads in x, (x, x), (x, np.zeros(4)), ({"a": x}, {"b": x.copy()}), (x, np.zeros(3, int)):
        with pytest.raises((ConfigurationError, InputTypeError), match="grads"):
            noise_fn(grads, state, inplace=True)
    assert not x.any()
