"""PoissonSampler against docs/spec/samplers.md, against the binomial law, and in a DataLoader."""

import decimal
import itertools
import json
import math
import pickle
import subprocess
import sys
from collections import Counter
from pathlib import Path

import mpmath
import numpy as np
import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st
from scipy import stats
from torch.utils.data import DataLoader, TensorDataset, default_collate

from opake._privacy.samplers import skipping
from opake.dpsgd.sampling import PoissonSampler
from opake.exceptions import ConfigurationError, InputTypeError
from opake.random import RngKey, key
from tests import reference
from tests.support.draw_table import seeds

STORED = Path(__file__).parents[1] / "data" / "stored"


def expected_batch(step, seed=3, size=1000, rate=0.02, limit=None):
    """The page's recipe, one member at a time, in Python's integers."""
    step_seed = reference.fold_in(reference.fold_in(seed, "opake.dpsgd.poisson"), step)
    with mpmath.workdps(80):
        hazard = float(-mpmath.log1p(-mpmath.mpf(rate)))
    members, last = [], -1
    for wait in reference.exponential(
        step_seed, 0, np.arange(int(2 * size * rate) + 60), "float64"
    ):
        last += 1 + math.floor(min(float(wait) / hazard, 2**56))
        if last >= size:
            break
        members.append(last)
    assert last >= size
    lots = reference.bits(step_seed, 1, np.arange(len(members)), "uint64").tolist()
    return sorted(member for _, member in sorted(zip(lots, members, strict=True))[:limit])


def sampler(n_steps=10, **options):
    settings = {"data_source": range(1000), "sample_rate": 0.02, "key": key(3)}
    return PoissonSampler(n_steps=n_steps, **settings | options)


@given(
    seed=seeds,
    step=st.integers(0, 2**63 - 3),
    size=st.integers(1, 300) | st.integers(1, 2**56),
    mean=st.floats(0.01, 400),
    limit=st.none() | st.integers(1, 100),
)
@example(seed=1, step=0, size=10**9, mean=1000, limit=None)
@example(seed=1, step=0, size=2**56, mean=300, limit=None)
@example(seed=1, step=0, size=10**5, mean=40_000, limit=None)
def test_batches_equal_the_specification(seed, step, size, mean, limit):
    rate = min(mean / size, 1)
    batches = list(
        PoissonSampler(range(size), rate, step + 2, limit, key=key(seed), start_step=step)
    )
    assert batches == [expected_batch(t, seed, size, rate, limit) for t in (step, step + 1)]
    assert all(type(index) is int for batch in batches for index in batch)


@pytest.mark.parametrize("gaps", [1, 2, 7])
def test_batches_do_not_depend_on_how_many_gaps_are_drawn_at_once(monkeypatch, gaps):
    monkeypatch.setattr(skipping, "_GAPS_PER_ROUND", gaps)
    assert list(sampler()) == [expected_batch(t) for t in range(10)]


def test_batches_do_not_depend_on_the_rounding_mode(directed_rounding):
    size, rate = 2**56, 2e-16  # gaps so long that the quotient's last bit is a whole example
    with directed_rounding():
        batches = list(PoissonSampler(range(size), rate, 3, key=key(3)))
    assert batches == [expected_batch(step, size=size, rate=rate) for step in range(3)]


def test_batches_do_not_depend_on_decimal_or_numpy_settings(monkeypatch):
    monkeypatch.setitem(decimal.DefaultContext.traps, decimal.Inexact, True)
    monkeypatch.setattr(decimal.DefaultContext, "Emin", -1)
    strict = decimal.Context(prec=2, traps=[decimal.FloatOperation, decimal.Inexact])
    with decimal.localcontext(strict), np.errstate(all="raise"):
        batches = list(sampler(3)) + list(sampler(1, sample_rate=5e-324))
    assert batches == [*map(expected_batch, range(3)), []]


@pytest.mark.parametrize("rate", [1, 1.0, np.float32(1), 1 - 2**-53])
def test_rate_1_takes_everything(rate):
    assert list(sampler(2, sample_rate=rate)) == [list(range(1000))] * 2


@pytest.mark.parametrize("rate", [5e-324, 1e-300, 1e-30])
@pytest.mark.parametrize("size", [1, 2**56])
def test_empty_batches_are_yielded(rate, size):
    assert list(PoissonSampler(range(size), rate, 20, key=key(3))) == [[]] * 20


@pytest.mark.parametrize("rate", [0.2, 0.5, 0.8])
def test_every_subset_comes_at_the_rate_that_independence_gives(rate):
    counts = Counter(map(tuple, PoissonSampler(range(4), rate, 10_000, key=key(4))))
    subsets = [s for size in range(5) for s in itertools.combinations(range(4), size)]
    chances = np.array([rate ** len(s) * (1 - rate) ** (4 - len(s)) for s in subsets])
    assert stats.chisquare([counts[s] for s in subsets], 10_000 * chances).pvalue > 1e-4


@pytest.mark.parametrize(("size", "rate"), [(10**3, 0.1), (10**9, 1e-7), (10**15, 1e-13)])
def test_sizes_are_binomial_and_members_uniform(size, rate):
    batches = list(PoissonSampler(range(size), rate, 3000, key=key(5)))
    sizes, members = np.array([len(batch) for batch in batches]), np.concatenate(batches)
    edges = [-1, *range(80, 121, 4), size]
    chances = np.diff(stats.binom.cdf(edges, size, rate))
    counts = np.histogram(sizes, np.add(edges, 0.5))[0]
    assert stats.chisquare(counts, 3000 * chances).pvalue > 1e-4
    assert abs(np.corrcoef(sizes[1:], sizes[:-1])[0, 1]) < 4 / math.sqrt(3000)
    for bins in (members // (size // 100), members % 100):
        assert stats.chisquare(np.bincount(bins, minlength=100)).pvalue > 1e-4


def test_truncation_keeps_a_uniformly_random_subset():
    counts = Counter(map(tuple, PoissonSampler(range(6), 1, 6000, 3, key=key(6))))
    assert set(counts) == set(itertools.combinations(range(6), 3))
    assert stats.chisquare(list(counts.values())).pvalue > 1e-4


def test_a_second_loop_goes_on_and_len_counts_what_is_left():
    batches = sampler(start_step=2)
    assert len(batches) == 8
    first = list(itertools.islice(batches, 3))
    assert len(batches) == 5
    assert first + list(batches) == [expected_batch(t) for t in range(2, 10)]
    with pytest.warns(UserWarning, match="whole run"):
        assert (len(batches), list(batches)) == (0, [])


def test_without_n_steps_there_is_no_end_and_no_length():
    endless = sampler(None, start_step=10**15)
    assert endless
    assert next(iter(endless)) == expected_batch(10**15)
    with pytest.raises(TypeError, match="n_steps"):
        len(endless)


def test_a_state_restores_the_key_and_the_step_and_lets_the_run_grow():
    stopped = sampler(4)
    list(stopped)
    resumed = sampler(7, key=key(99))
    resumed.load_state_dict(json.loads(json.dumps(stopped.state_dict())))
    assert list(resumed) == [expected_batch(t) for t in range(4, 7)]


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_a_pickle_goes_on_from_the_same_step(protocol):
    original = sampler(4, truncated_batch_size=5)
    next(iter(original))
    restored = pickle.loads(pickle.dumps(original, protocol))
    assert list(restored) == [expected_batch(t, limit=5) for t in range(1, 4)]


def test_the_stored_state_and_pickle_load_and_go_on():
    expected = [expected_batch(t, 2**64 - 42, 50_000, 0.001, 48) for t in range(1000, 1003)]
    state = json.loads((STORED / "poisson-sampler-v1.json").read_text())
    resumed = PoissonSampler(range(50_000), 0.001, 1003, 48, key=key(0))
    resumed.load_state_dict(state)
    state["key"] = f"philox:{state.pop('seed'):016x}"
    assert resumed.state_dict() == state
    assert list(resumed) == expected
    assert list(pickle.loads((STORED / "poisson-sampler-v1.pickle").read_bytes())) == expected


@pytest.mark.parametrize(
    ("change", "error"),
    [
        ({"data_size": 1001}, ConfigurationError),
        ({"data_size": [1000, 1000]}, ConfigurationError),
        ({"sample_rate": math.nextafter(0.02, 1)}, ConfigurationError),
        ({"sample_rate": "0.02"}, ConfigurationError),
        ({"truncated_batch_size": 5}, ConfigurationError),
        ({"version": 2}, ConfigurationError),
        ({"version": "1"}, InputTypeError),
        ({"step": -1}, ConfigurationError),
        ({"step": 11}, ConfigurationError),
        ({"step": 1.0}, InputTypeError),
        ({"seed": -1}, ConfigurationError),
        ({"seed": 1e19}, InputTypeError),
    ],
)
def test_a_foreign_state_is_refused_and_moves_nothing(change, error):
    batches = sampler()
    with pytest.raises(error, match=next(iter(change))):
        batches.load_state_dict(sampler(key=key(9), start_step=5).state_dict() | change)
    assert next(iter(batches)) == expected_batch(0)


def test_an_incomplete_state_is_refused():
    state = sampler().state_dict()
    for name in state:
        with pytest.raises(ConfigurationError, match=f"lacks .*{name}"):
            sampler().load_state_dict({k: v for k, v in state.items() if k != name})
    with pytest.raises(InputTypeError, match="state"):
        sampler().load_state_dict(None)


@pytest.mark.parametrize(
    ("name", "values", "error"),
    [
        ("sample_rate", [0, -0.1, 1 + 2**-52, math.nan, math.inf, 10**400], ConfigurationError),
        ("sample_rate", ["0.1", None, True, [0.1]], InputTypeError),
        ("data_source", [[], range(2**56 + 1), range(2**70)], ConfigurationError),
        ("data_source", [1000, None, iter([1]), np.zeros(())], InputTypeError),
        ("n_steps", [-1, 2**63], ConfigurationError),
        ("n_steps", [1.0, True], InputTypeError),
        ("truncated_batch_size", [0, -1], ConfigurationError),
        ("truncated_batch_size", [1.5], InputTypeError),
        ("start_step", [-1, 11], ConfigurationError),
        ("start_step", [None], InputTypeError),
        ("key", [3], InputTypeError),
        ("key", [RngKey(3, "other")], ConfigurationError),
    ],
)
def test_bad_arguments_are_refused_by_name(name, values, error):
    for value in values:
        with pytest.raises(error, match=name):
            sampler(**{name: value})


def collate(samples):
    return default_collate(samples) if samples else [torch.zeros(0, dtype=torch.int64)]


@pytest.mark.parametrize("workers", [0, 2])
def test_a_data_loader_yields_every_batch_and_prefetches_only_with_workers(workers):
    batches = sampler(20, sample_rate=0.001)
    loader = DataLoader(
        TensorDataset(torch.arange(1000)),
        batch_sampler=batches,
        collate_fn=collate,
        num_workers=workers,
        multiprocessing_context="fork" if workers else None,
    )
    assert len(loader) == 20
    loaded = iter(loader)
    first = next(loaded)
    assert batches.state_dict()["step"] == 1 + 2 * workers
    expected = [expected_batch(t, rate=0.001) for t in range(20)]
    assert [] in expected
    assert [indices.tolist() for (indices,) in [first, *loaded]] == expected


def test_sampling_imports_neither_torch_nor_optree():
    program = (
        "import sys, opake.distributed; from opake.dpsgd.sampling import PoissonSampler;"
        "print(*PoissonSampler(range(1000), 0.02, 1, key=opake.random.key(3)));"
        "print({'torch', 'optree', 'dask'} & set(sys.modules))"
    )
    printed = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert printed.splitlines() == [str(expected_batch(0)), "set()"]


def test_ranks_deal_out_one_batch_and_resume_on_any_number_of_ranks():
    stopped = sampler(rank=1, world_size=3, truncated_batch_size=17)
    assert next(iter(stopped)) == expected_batch(0, limit=17)[1::3]
    assert next(iter(pickle.loads(pickle.dumps(stopped)))) == expected_batch(1, limit=17)[1::3]
    for rank in range(2):
        resumed = sampler(key=key(0), rank=rank, world_size=2, truncated_batch_size=17)
        resumed.load_state_dict(stopped.state_dict())
        assert list(resumed) == [expected_batch(t, limit=17)[rank::2] for t in range(1, 10)]
        assert (resumed.sample_rate, resumed.expected_batch_size) == (0.02, 20)


def test_a_restarted_sampler_keeps_its_settings_and_ends_with_the_run():
    original = sampler(rank=1, world_size=2, truncated_batch_size=17)
    seed = reference.fold_in(reference.fold_in(3, "opake.transformers.ignore_data_skip"), 6)
    expected = [expected_batch(t, seed, limit=17)[1::2] for t in range(6, 10)]
    assert (list(original.restarted(6)), original.step) == (expected, 0)
    with pytest.raises(ConfigurationError, match="step is 11"):
        original.restarted(11)
