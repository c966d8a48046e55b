"""The samplers whose steps depend on each other: their values, laws and invariants."""

import itertools
import json
import math
import pickle
import tracemalloc
from collections import Counter, defaultdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from opake.dpftrl.sampling import BallsInBinsSampler, BMinSepSampler, CyclicPoissonSampler
from opake.dpsgd.sampling import KOutOfTSampler
from opake.exceptions import ConfigurationError, InputTypeError
from opake.random import key
from tests.reference import samplers as reference
from tests.support.draw_table import SECRET, key_for, secrets, seeds

CLASSES = {
    "balls_in_bins": BallsInBinsSampler,
    "cyclic_poisson": CyclicPoissonSampler,
    "b_min_sep": BMinSepSampler,
    "k_out_of_t": KOutOfTSampler,
}
CASES = {
    "bins": ("balls_in_bins", {"num_bins": 3}),
    "independent": ("cyclic_poisson", {"sample_rate": 0.6, "bands": 2, "partition": "independent"}),
    "equal": ("cyclic_poisson", {"sample_rate": 0.6, "bands": 2, "partition": "equal"}),
    "separated": ("b_min_sep", {"bands": 3, "sampling_prob": 0.45}),
    "block": ("k_out_of_t", {"k": 2, "t": 5, "allocation": "block"}),
    "total": ("k_out_of_t", {"k": 2, "t": 5, "allocation": "total"}),
}
EVERY_CASE = pytest.mark.parametrize("case", CASES)
sizes, counts, chances = st.sampled_from([9, 40, 700]), st.integers(1, 9), st.floats(0.01, 1)


def made(name, given, n, seed=7, steps=5, **options):
    end = {} if name == "k_out_of_t" else {"n_steps": steps}
    return CLASSES[name](range(n), **given | end | {"key": key_for(seed)} | options)


def steps_of_each(batches, n):
    steps = [[] for _ in range(n)]
    for step, batch in enumerate(batches):
        for example in batch:
            steps[example].append(step)
    return tuple(map(tuple, steps))


def checked_run(name, given, n, seed, steps):
    """It equals the reference whether it is iterated, sought or shared between ranks."""
    batches = list(made(name, given, n, seed, steps))
    assert batches == getattr(reference, name)(seed, n, steps, **given)
    sampler, backwards = made(name, given, n, seed, steps), range(steps)[::-3]
    assert [sampler.batch(step) for step in backwards] == batches[::-3]
    later = made(name, given, n, seed, steps, start_step=steps // 2, rank=1, world_size=2)
    assert list(later) == [batch[1::2] for batch in batches[steps // 2 :]]
    return steps_of_each(batches, n)


@given(seed=seeds | secrets, n=sizes, bins=counts)
def test_bins_are_a_partition_that_repeats(seed, n, bins):
    for first, second in checked_run("balls_in_bins", {"num_bins": bins}, n, seed, 2 * bins):
        assert second == first + bins


@given(seed=seeds | secrets, n=sizes, bands=counts, rate=chances, equal=st.booleans())
def test_cyclic_groups_keep_their_turns(seed, n, bands, rate, equal):
    given_ = {"sample_rate": rate, "bands": bands, "partition": "equal" if equal else "independent"}
    steps = checked_run("cyclic_poisson", given_, n, seed, 12)
    assert all(len({step % bands for step in own}) <= 1 for own in steps)
    assert rate < 1 or steps.count(()) == equal * (n % bands)


@given(seed=seeds | secrets, n=sizes, bands=counts, chance=chances)
def test_the_minimum_separation(seed, n, bands, chance):
    for own in checked_run("b_min_sep", {"bands": bands, "sampling_prob": chance}, n, seed, 30):
        assert all(b - a >= bands for a, b in itertools.pairwise(own))


@given(seed=seeds | secrets, n=sizes, k=counts, extra=st.integers(0, 9), block=st.booleans())
def test_exactly_k_participations(seed, n, k, extra, block):
    given_ = {"k": k, "t": k + extra, "allocation": "block" if block else "total"}
    assert {len(own) for own in checked_run("k_out_of_t", given_, n, seed, k + extra)} == {k}


@pytest.mark.parametrize(("bands", "chance"), [(2, 0.5), (4, 0.3), (12, 0.02)])
def test_a_far_jump_walks_back_only_a_little(bands, chance):
    given_ = {"bands": bands, "sampling_prob": chance}
    expected = reference.b_min_sep(7, 300, 600, **given_)
    for step in range(400, 600, 7):
        assert made("b_min_sep", given_, 300, steps=None).batch(step) == expected[step]
    far = made("b_min_sep", given_, 300, steps=None, start_step=10**15 - 30)
    assert list(itertools.islice(far, 31))[-1] == made("b_min_sep", given_, 300, steps=None).batch(
        10**15
    )


def test_a_jump_never_draws_more_than_a_replay(monkeypatch):
    sampler, drawn = made("b_min_sep", {"bands": 30, "sampling_prob": 0.9}, 50, steps=None), []
    candidates = sampler._candidates
    monkeypatch.setattr(
        sampler, "_candidates", lambda *place: drawn.append(place) or candidates(*place)
    )
    sampler.batch(500)
    assert len(drawn) == 501


def subsets(steps, chance):
    return {
        own: chance ** len(own) * (1 - chance) ** (len(steps) - len(own))
        for size in range(len(steps) + 1)
        for own in itertools.combinations(steps, size)
    }


def mixture(laws):
    total = defaultdict(float)
    for weight, law in laws:
        for outcome, chance in law.items():
            total[outcome] += weight * chance
    return total


def joint(*laws):
    outcomes = itertools.product(*[law.items() for law in laws])
    return {tuple(own for own, _ in each): math.prod(p for _, p in each) for each in outcomes}


def separated(step, p=0.45):
    if step >= 5:
        return {(): 1}
    joins = {(step, *rest): chance for rest, chance in separated(step + 3).items()}
    return mixture([(p, joins), (1 - p, separated(step + 1))])


TURNS = [subsets([0, 2, 4], 0.6), subsets([1, 3], 0.6)]
ALONE = {
    "bins": dict.fromkeys([(0, 3), (1, 4), (2,)], 1 / 3),
    "independent": mixture((0.5, law) for law in TURNS),
    "separated": mixture(
        (chance / 1.9, separated(wait)) for wait, chance in enumerate([1, 0.45, 0.45])
    ),
    "block": dict.fromkeys(itertools.product([0, 1], [2, 3, 4]), 1 / 6),
    "total": dict.fromkeys(itertools.combinations(range(5), 2), 1 / 10),
}


def assert_follows(outcomes, law):
    seen = Counter(outcomes)
    assert seen.keys() <= law.keys()
    expected = np.array(list(law.values())) * seen.total()
    assert stats.chisquare([seen[outcome] for outcome in law], expected).pvalue > 1e-3


@EVERY_CASE
@pytest.mark.parametrize("is_secret", [False, True])
def test_the_joint_law_of_all_examples_and_steps(case, is_secret):
    if case == "equal":
        n, law = (
            3,
            mixture((1 / 6, joint(*laws)) for laws in itertools.permutations([*TURNS, {(): 1}])),
        )
    else:
        n, law = 2, joint(ALONE[case], ALONE[case])
    keys = [number.to_bytes(32) if is_secret else number for number in range(1500)]
    assert_follows([steps_of_each(made(*CASES[case], n, seed), n) for seed in keys], law)


@pytest.mark.parametrize("case", ALONE)
def test_neighbours_in_a_large_data_set_are_independent_and_the_mean_size_is_right(case):
    sampler = made(*CASES[case], 100_000)
    steps = steps_of_each(sampler, 100_000)
    assert_follows(zip(steps[::2], steps[1::2], strict=True), joint(ALONE[case], ALONE[case]))
    assert sum(map(len, steps)) / 5 == pytest.approx(sampler.expected_batch_size, rel=0.01)


@pytest.mark.parametrize(
    ("name", "given_"),
    [
        ("balls_in_bins", {"num_bins": 10**9}),
        ("cyclic_poisson", {"sample_rate": 1e-8, "bands": 10}),
        ("b_min_sep", {"bands": 10, "sampling_prob": 1e-9}),
        ("k_out_of_t", {"k": 4, "t": 4 * 10**9, "allocation": "block"}),
        ("k_out_of_t", {"k": 4, "t": 4 * 10**9, "allocation": "total"}),
    ],
)
def test_memory_follows_the_batch(name, given_):
    tracemalloc.start()
    try:
        batch = made(name, given_, 10**12, steps=None).batch(10**9)
        assert tracemalloc.get_traced_memory()[1] < 2**22
    finally:
        tracemalloc.stop()
    assert 850 < len(set(batch)) < 1150


@EVERY_CASE
@pytest.mark.parametrize("seed", [7, SECRET], ids=["plain", "secret"])
def test_a_state_resumes_and_any_other_is_refused(case, seed):
    first, second = made(*CASES[case], 50, seed), made(*CASES[case], 50, 0)
    next(iter(first)), next(iter(second))
    state = json.loads(json.dumps(first.state_dict()))
    for name in [*CASES[case][1], "data_size", "mechanism"]:
        with pytest.raises(ConfigurationError, match=name):
            second.load_state_dict(state | {name: 17})
    second.load_state_dict(state)
    assert list(pickle.loads(pickle.dumps(first))) == list(second) == list(first)
    with pytest.raises(ConfigurationError, match="cannot be restarted"):
        first.restarted(1)


@pytest.mark.parametrize(
    ("case", "name", "value"),
    [
        ("bins", "num_bins", 0),
        ("bins", "num_bins", 1.5),
        ("equal", "bands", 11),
        ("equal", "partition", "even"),
        ("equal", "sample_rate", 0),
        ("separated", "bands", 0),
        ("separated", "sampling_prob", 1.1),
        ("block", "k", 6),
        ("total", "k", 0),
        ("total", "t", None),
        ("total", "allocation", None),
    ],
)
def test_bad_settings(case, name, value):
    with pytest.raises((ConfigurationError, InputTypeError), match=f"^{name} must"):
        made(*CASES[case], 10, **{name: value})


def test_a_secret_key_limits_the_size_at_once():
    assert len(BallsInBinsSampler(range(2**33), 2**33, key=key(0)).batch(0)) < 20
    with pytest.raises(ConfigurationError, match=r"data_source.*2\*\*32"):
        BallsInBinsSampler(range(2**33), 2**33, key=key_for(SECRET))
