"""gaussian_noise against the reference, over every kind of tree and leaf."""

import copy
import dataclasses
import math
import pickle
import tracemalloc
from collections import OrderedDict, defaultdict, namedtuple
from pathlib import Path

import ml_dtypes  # noqa: F401  (teaches NumPy the name "bfloat16")
import numpy as np
import optree
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from opake.dpsgd.noise import GaussianNoiseState, gaussian_noise
from opake.exceptions import ConfigurationError, InputTypeError
from opake.random import RngKey, key
from tests import reference
from tests.support.draw_table import FLOATS, assert_same_bits, seeds

STORED = Path(__file__).parents[1] / "data" / "stored"
Pair = namedtuple("Pair", "z a")


def expected(values, leaf, step=0, seed=3, std=1.5):
    step_seed = reference.fold_in(reference.fold_in(seed, "opake.dpsgd.gaussian"), step)
    index = reference.indices(values.shape)
    return reference.normal(step_seed, leaf, index, values.dtype.name, values, std)


def noised(grads, std=1.5, **options):
    noise_fn, state = gaussian_noise(noise_multiplier=std, key=key(3))
    return noise_fn(grads, state, **options)[0]


def gradient(shape=(5,), dtype="float32"):
    return np.asarray(np.random.default_rng(0).normal(size=shape)).astype(dtype)


@pytest.mark.parametrize("inplace", [False, True])
@given(
    seed=seeds,
    step=st.integers(0, 2**63 - 2),
    multiplier=st.just(0) | st.floats(1e-3, 10),
    norm=st.floats(1e-3, 10),
    kinds=st.lists(
        st.tuples(st.sampled_from([(), (0, 2), (7,), (33, 65)]), st.sampled_from(FLOATS)),
        max_size=5,
    ),
)
def test_leaf_j_of_step_t_equals_the_reference(inplace, seed, step, multiplier, norm, kinds):
    grads = [gradient(*kind) for kind in kinds]
    before = copy.deepcopy(grads)
    noise_fn, _ = gaussian_noise(noise_multiplier=multiplier, max_norm=norm, key=key(seed))
    noisy, state = noise_fn(grads, GaussianNoiseState(key(seed), step), inplace=inplace)
    assert state == GaussianNoiseState(key(seed), step + 1)
    assert (noisy is grads) == inplace
    for j, (result, given_leaf, old) in enumerate(zip(noisy, grads, before, strict=True)):
        assert (type(result), result.dtype) == (np.ndarray, old.dtype)
        assert_same_bits(result, expected(old, j, step, seed, multiplier * norm))
        assert_same_bits(given_leaf, result if inplace else old)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("inplace", [False, True])
def test_tensors_get_the_same_noise_whatever_their_layout(dtype, inplace):
    values = gradient((2, 3, 4, 5), dtype)
    tensor = torch.tensor(values.astype(np.float64)).to(getattr(torch, dtype))
    grads = [tensor.clone(), values.copy(), tensor.contiguous(memory_format=torch.channels_last)]
    noisy = noised(grads, inplace=inplace)
    assert [(type(x), x.dtype) for x in noisy] == [(type(x), x.dtype) for x in grads]
    assert noisy[2].is_contiguous(memory_format=torch.channels_last)
    for j in (0, 2):
        np.testing.assert_array_equal(noisy[j].double().numpy(), expected(values, j))


def test_noise_is_normal_and_independent_across_leaves_and_steps():
    noise_fn, state = gaussian_noise(noise_multiplier=1.5, max_norm=2, key=key(3))
    rows = []
    for _ in range(3):
        noisy, state = noise_fn([np.zeros(50_000), np.zeros(50_000)], state)
        rows += noisy
    assert stats.kstest(np.ravel(rows), stats.norm(0, 3).cdf).pvalue > 1e-4
    assert np.abs(np.corrcoef(rows) - np.eye(6)).max() < 4.5 / math.sqrt(50_000)


def test_containers_are_kept_and_leaves_numbered_depth_first():
    g = gradient()
    grads = OrderedDict(
        later=defaultdict(list, y=g, x=None, w=[]), early=(Pair(g, g), None, [g, {"b": g, "a": g}])
    )
    noisy = noised(grads)
    assert optree.tree_structure(noisy) == optree.tree_structure(grads)
    assert [list(noisy), list(noisy["later"])] == [["later", "early"], ["y", "x", "w"]]
    pair, _, (third, inner) = noisy["early"]
    for j, leaf in enumerate([pair.z, pair.a, third, inner["a"], inner["b"], noisy["later"]["y"]]):
        assert_same_bits(leaf, expected(g, j))


SORTED_KEYS = [-1, 2, np.int64(10), "B", "a", "a.10", "a.2", "é", (1, "x"), ("a",), ("a", 0)]


@pytest.mark.parametrize("container", [dict, OrderedDict, lambda items: defaultdict(int, items)])
@given(order=st.permutations(SORTED_KEYS))
def test_insertion_order_does_not_matter(container, order):
    noisy = noised(container([(name, gradient()) for name in order]))
    for j, name in enumerate(SORTED_KEYS):
        assert_same_bits(noisy[name], expected(gradient(), j))


def test_optree_global_settings_do_not_matter():
    everywhere = getattr(optree.registry, "__GLOBAL_NAMESPACE")
    with optree.dict_insertion_ordered(True, namespace=everywhere):
        assert optree.tree_leaves({"b": 1, "a": 2}) == [1, 2]
        noisy = noised({"b": gradient(), "a": gradient()})
    assert_same_bits(noisy["a"], expected(gradient(), 0))


def test_a_bare_array_is_leaf_0_and_an_empty_tree_still_takes_a_step():
    assert_same_bits(noised(gradient()), expected(gradient(), 0))
    noise_fn, state = gaussian_noise(noise_multiplier=1, key=key(3))
    for nothing in (None, {}, [(), None]):
        assert noise_fn(nothing, state) == (nothing, GaussianNoiseState(key(3), 1))


@pytest.mark.parametrize("dtype", FLOATS)
def test_a_numpy_scalar_stays_one(dtype):
    scalar = gradient((), dtype)[()]
    noisy = noised(scalar)
    assert type(noisy) is type(scalar)
    assert_same_bits(noisy, expected(np.asarray(scalar), 0))


def test_leaves_that_require_grad_are_read_and_change_only_under_no_grad():
    leaf = torch.tensor(gradient(), requires_grad=True)
    assert_same_bits(noised(leaf).numpy(), expected(gradient(), 0))
    with torch.no_grad():
        noised(leaf, inplace=True)
    assert_same_bits(leaf.detach().numpy(), expected(gradient(), 0))


def test_the_noise_is_the_same_under_torch_compile():
    noise_fn, state = gaussian_noise(noise_multiplier=1.5, key=key(3))
    step = torch.compile(lambda g, state: noise_fn({"w": g * 1}, state), backend="eager")
    for t in range(2):
        noisy, state = step(torch.tensor(gradient()), state)
        assert_same_bits(noisy["w"].numpy(), expected(gradient(), 0, t))


@pytest.mark.parametrize(("inplace", "copies"), [(True, 0), (False, 1)])
@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_no_array_of_noise_is_made(inplace, copies, dtype):
    grads = {"w": np.zeros((1000, 2000), dtype).T}
    noised(grads)
    tracemalloc.start()
    try:
        noised(grads, inplace=inplace)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < copies * grads["w"].nbytes + 100_000


def holding_itself():
    tree = []
    tree.append(tree)
    return tree


@pytest.mark.parametrize(
    ("bad", "error", "message"),
    [
        (np.zeros(3, int), InputTypeError, r"grads\['z'\]\[0\] must hold floats, not int64"),
        (torch.zeros(3, dtype=torch.bool), InputTypeError, r"grads\['z'\]\[0\] must hold floats"),
        (np.zeros(3, complex), InputTypeError, r"grads\['z'\]\[0\]'s dtype"),
        (1.0, InputTypeError, r"grads\['z'\]\[0\] must be a NumPy array"),
        ("text", InputTypeError, r"grads\['z'\]\[0\] must be a NumPy array"),
        (np.float32(1), InputTypeError, "NumPy scalar"),
        (np.broadcast_to(1.0, 3), ConfigurationError, "read-only"),
        (torch.zeros(1).expand(3), ConfigurationError, "share memory"),
        (torch.zeros(3, requires_grad=True), ConfigurationError, "requires grad"),
        (torch.zeros(3).to_sparse(), InputTypeError, "dense"),
        (torch.zeros(3, device="meta"), ConfigurationError, "meta"),
        ({object(): np.zeros(3)}, InputTypeError, "dict key"),
        ({torch.zeros(3): np.zeros(3), torch.ones(3): np.zeros(3)}, InputTypeError, "key"),
        (holding_itself(), InputTypeError, "finite tree"),
    ],
)
def test_a_bad_leaf_is_refused_before_any_leaf_changes(bad, error, message):
    good = np.zeros(4)
    with pytest.raises(error, match=message):
        noised({"a": good, "z": [bad]}, inplace=True)
    assert not good.any()


@pytest.mark.parametrize("std", [1e39, 2.0**128 - 2.0**103, 2.0**-150, 1e-60])
@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
def test_a_std_outside_float32_serves_float64_leaves_only(std, dtype):
    wide = np.zeros(4)
    with pytest.raises(ConfigurationError, match=r"noise_multiplier \* max_norm.*grads\[1\]"):
        noised([wide, np.zeros(4, dtype)], std, inplace=True)
    assert not wide.any()
    assert_same_bits(noised(wide, std), expected(wide, 0, std=std))


@pytest.mark.parametrize("std", [np.nextafter(2.0**128 - 2.0**103, 0), np.nextafter(2.0**-150, 1)])
def test_a_std_at_the_edge_of_float32_is_served(std):
    zeros = np.zeros(20, np.float32)
    assert_same_bits(noised(zeros, std), expected(zeros, 0, std=std))


@given(picks=st.lists(st.tuples(st.slices(4), st.slices(6), st.booleans()), max_size=4))
def test_inplace_refuses_exactly_the_views_that_overlap(picks):
    buffer, uses, views = np.zeros((4, 6), np.float32), np.zeros((4, 6)), []
    for rows, columns, transposed in picks:
        uses[rows, columns] += 1
        views.append(buffer[rows, columns].T if transposed else buffer[rows, columns])
    if uses.max() > 1:
        with pytest.raises(ConfigurationError, match="share memory"):
            noised(views, inplace=True)
        assert not buffer.any()
    else:
        noised(views, inplace=True)
        np.testing.assert_array_equal(buffer != 0, uses == 1)


def test_interleaved_views_change_in_place():
    buffer = torch.zeros(4, 6)
    for j, view in enumerate(noised(buffer.chunk(3, dim=1), inplace=True)):
        assert_same_bits(view.numpy(), expected(np.zeros((4, 2), np.float32), j))


@pytest.mark.parametrize("alias", [lambda g: g, torch.from_numpy, lambda g: g[:3:-1]])
def test_one_array_twice_needs_copies(alias):
    g = gradient()
    grads = {"a": g, "between": gradient(), "c": alias(g)}
    with pytest.raises(ConfigurationError, match=r"grads\['a'\] and grads\['c'\] share memory"):
        noised(grads, inplace=True)
    assert_same_bits(g, gradient())
    assert_same_bits(noised(grads)["c"], expected(np.asarray(alias(g)), 2))


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        *[
            ({name: value}, ConfigurationError, f"{name} must be finite")
            for name in ("noise_multiplier", "max_norm")
            for value in (-1, -1e-300, math.inf, math.nan, 10**400)
        ],
        *[
            ({name: value}, InputTypeError, name)
            for name in ("noise_multiplier", "max_norm")
            for value in ("1", True, 1j, [1.0, 2.0])
        ],
        ({"noise_multiplier": None}, InputTypeError, "noise_multiplier"),
        ({"max_norm": 0}, ConfigurationError, "max_norm"),
        ({"noise_multiplier": 1e200, "max_norm": 1e200}, ConfigurationError, "rounds to inf"),
        ({"noise_multiplier": 1e-200, "max_norm": 1e-200}, ConfigurationError, "rounds to 0"),
        ({"key": 3}, InputTypeError, "key"),
        ({"key": RngKey(3, "other")}, ConfigurationError, "key.impl"),
    ],
)
def test_bad_settings_are_refused(options, error, message):
    with pytest.raises(error, match=message):
        gaussian_noise(**{"noise_multiplier": 1, "key": key(3)} | options)


def test_bad_states_and_flags_are_refused():
    noise_fn, state = gaussian_noise(noise_multiplier=1, key=key(3))
    g = np.zeros(3)
    with pytest.raises(InputTypeError, match="state"):
        noise_fn(g, 0)
    with pytest.raises(InputTypeError, match="inplace"):
        noise_fn(g, state, inplace="no")
    with pytest.raises(ConfigurationError, match="step"):
        noise_fn(g, GaussianNoiseState(key(3), 2**63 - 1), inplace=True)
    with pytest.raises(ConfigurationError, match="step"):
        GaussianNoiseState(key(3), -1)
    with pytest.raises(InputTypeError, match="step"):
        GaussianNoiseState(key(3), 1.0)
    assert not g.any()


def test_the_state_is_an_immutable_value_that_does_not_print_its_key():
    state = GaussianNoiseState(key(123456789), np.int64(7))
    with pytest.raises(dataclasses.FrozenInstanceError):
        state.step = 8
    assert {state, copy.deepcopy(state)} == {GaussianNoiseState(key(123456789), 7)}
    assert repr(state) == "GaussianNoiseState(step=7)"


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_the_function_and_its_state_survive_pickling(protocol):
    noise_fn, state = gaussian_noise(noise_multiplier=1.5, key=key(3))
    _, state = noise_fn(gradient(), state)
    noise_fn, state = pickle.loads(pickle.dumps((noise_fn, state), protocol))
    assert_same_bits(noise_fn(gradient(), state)[0], expected(gradient(), 0, step=1))


def test_torch_loads_the_state_once_its_class_is_allowed(tmp_path):
    state = GaussianNoiseState(key(2**64 - 1), 7)
    torch.save(state, tmp_path / "state.pt")
    with torch.serialization.safe_globals([GaussianNoiseState]):
        assert torch.load(tmp_path / "state.pt", weights_only=True) == state


def test_the_stored_function_and_state_load_and_go_on():
    noise_fn, state = pickle.loads((STORED / "gaussian-noise-v1.pickle").read_bytes())
    assert state == GaussianNoiseState(key(2**64 - 42), 1000)
    noisy, _ = noise_fn(gradient(), state)
    assert_same_bits(noisy, expected(gradient(), 0, 1000, 2**64 - 42, std=1.25 * 2))


def test_noise_does_not_depend_on_the_rounding_mode(directed_rounding):
    with directed_rounding():
        noise_fn, state = gaussian_noise(noise_multiplier=1.1, max_norm=0.7, key=key(3))
        noisy, _ = noise_fn(np.zeros(99), state)
    assert_same_bits(noisy, expected(np.zeros(99), 0, std=1.1 * 0.7))


def test_a_state_from_a_later_release_is_refused():
    state = GaussianNoiseState.__new__(GaussianNoiseState)
    with pytest.raises(ConfigurationError, match="version 2"):
        state.__setstate__({"version": 2})


@pytest.mark.parametrize(
    ("max_norm", "joint"),
    [(2, 2), (torch.tensor(0.25), 0.25), ({"b": (np.float32(4), 12), "a": 3}, 13)],
)
def test_a_step_takes_its_own_bound_or_one_for_each_leaf(max_norm, joint):
    g = gradient()
    noise_fn, state = gaussian_noise(noise_multiplier=1.5, max_norm=7, key=key(3))
    noise_fn = pickle.loads(pickle.dumps(noise_fn))
    noisy, state = noise_fn({"a": g, "b": [g, g], "c": None}, state, max_norm=max_norm)
    for j, leaf in enumerate([noisy["a"], *noisy["b"]]):
        assert_same_bits(leaf, expected(g, j, std=1.5 * joint))
    assert_same_bits(noise_fn(g, state)[0], expected(g, 0, step=1, std=1.5 * 7))


@pytest.mark.parametrize(
    ("max_norm", "error", "message"),
    [
        (0, ConfigurationError, "max_norm must be finite and positive"),
        (np.ones(2), InputTypeError, "max_norm must be a single number"),
        ([1], ConfigurationError, r"max_norm has no leaf for grads\[1\]"),
        ([1, None], ConfigurationError, r"max_norm has no leaf for grads\[1\]"),
        ([1, 1, 1], ConfigurationError, r"grads has no leaf for max_norm\[2\]"),
        ([1, -1], ConfigurationError, r"max_norm\[1\] must be finite"),
        ([1, "1"], InputTypeError, r"max_norm\[1\]"),
        ([1e200, 1], ConfigurationError, "rounds to inf"),
        ([1e-200, 1e-200], ConfigurationError, "rounds to 0"),
    ],
)
def test_a_bad_bound_is_refused_before_any_leaf_changes(max_norm, error, message):
    grads = [np.zeros(3), np.zeros(3)]
    with pytest.raises(error, match=message):
        noised(grads, max_norm=max_norm, inplace=True)
    assert not np.any(grads)


def test_a_function_that_was_pickled_without_its_multiplier_takes_no_bound():
    noise_fn, state = pickle.loads((STORED / "gaussian-noise-v1.pickle").read_bytes())
    with pytest.raises(ConfigurationError, match="cannot take max_norm"):
        noise_fn(gradient(), state, max_norm=2)


def test_torch_loads_the_state_dict_as_it_is(tmp_path):
    state = GaussianNoiseState(key(2**64 - 1), 7)
    torch.save(state.state_dict(), tmp_path / "state.pt")
    assert GaussianNoiseState.from_state_dict(torch.load(tmp_path / "state.pt")) == state
    with pytest.raises(ConfigurationError, match="gaussian"):
        GaussianNoiseState.from_state_dict(state.state_dict() | {"mechanism": "other"})


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_low_bits_tell_inputs_apart_as_often_as_the_manual_says(dtype):
    def beyond_an_input_of_one(results):
        nearest = results - 1
        draws = [np.nextafter(nearest, dtype(end)) for end in (-np.inf, np.inf)] + [nearest]
        return np.mean(np.all([1 + draw != results for draw in draws], axis=0))

    noise_fn, state = gaussian_noise(noise_multiplier=1, key=key(3))
    (zeros, ones), _ = noise_fn((np.zeros((4, 10**5), dtype), np.ones(10**5, dtype)), state)
    assert beyond_an_input_of_one(ones) == 0
    assert 0.40 < beyond_an_input_of_one(zeros) < 0.45
    assert 0.30 < beyond_an_input_of_one(zeros.sum(axis=0) / 2) < 0.35
