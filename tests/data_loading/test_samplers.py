"""The weighted and mixture samplers, and what all of opake.data's have in common."""

import itertools
import json
import math
import pickle
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from accelerate.data_loader import prepare_data_loader
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from torch.utils.data import BatchSampler, DataLoader
from torchdata.stateful_dataloader import StatefulDataLoader

from opake.data import EpochSampler, MixtureSampler, WeightedSampler
from opake.exceptions import ConfigurationError, InputTypeError
from opake.random import key
from tests import reference
from tests.support.draw_table import key_for, secrets, seeds

KEY, STORED = key(42), Path(__file__).parents[1] / "data" / "stored"
WEIGHTS, LENGTHS = [0.1, 0, 0.6, 0.3], [5, 9, 300, 2]
SAMPLERS = {
    "epoch": partial(EpochSampler, range(316), key=KEY),
    "in order": partial(EpochSampler, range(316), shuffle=False),
    "weighted": partial(WeightedSampler, WEIGHTS, 316, key=KEY),
    "mixture": partial(MixtureSampler, LENGTHS, WEIGHTS, 316, key=KEY),
}
each_sampler = pytest.mark.parametrize("make", SAMPLERS.values(), ids=SAMPLERS)


def order(make, epoch, seen=0, **options):
    (sampler := make(**options)).seek(epoch, seen)
    return list(sampler)


def by_weights(epoch, places):
    uniforms = reference.uniform(
        reference.fold_in(42, "opake.data.weighted"), epoch, places, "float64"
    )
    return np.searchsorted(sums := np.cumsum(WEIGHTS), uniforms * sums[-1], "right").tolist()


def test_weighted_values_and_law():
    assert order(SAMPLERS["weighted"], 3) == by_weights(3, np.arange(316))
    (far := WeightedSampler(WEIGHTS, 10**13, key=KEY)).seek(3, 10**12)
    assert list(itertools.islice(far, 9)) == by_weights(3, 10**12 + np.arange(9))
    counts = np.bincount(list(WeightedSampler(WEIGHTS, 10**5, key=KEY)))
    assert (counts[1], stats.chisquare(counts[[0, 2, 3]], [1e4, 6e4, 3e4]).pvalue > 1e-3) == (
        0,
        True,
    )


def test_many_weights_and_few_samples():
    weights = np.random.default_rng(0).pareto(0.7, 10**5) * (np.arange(10**5) % 3 > 0)
    uniforms = reference.uniform(
        reference.fold_in(42, "opake.data.weighted"), 0, range(900), "float64"
    )
    expected = np.searchsorted(sums := weights.cumsum(), uniforms * sums[-1], "right")
    assert list(WeightedSampler(weights, 900, key=KEY)) == expected.tolist()


sources = st.lists(st.tuples(st.integers(1, 400), st.floats(0, 9)), min_size=1, max_size=9).filter(
    lambda pairs: any(weight for _, weight in pairs)
)


@given(seeds | secrets, sources, st.sampled_from([0, 10**12]), st.integers(0, 3))
def test_mixture_values(seed, sources, seen, epoch):
    lengths, weights = zip(*sources, strict=True)
    (sampler := MixtureSampler(lengths, weights, 10**13, key=key_for(seed))).seek(epoch, seen)
    turns = range(epoch * 10**13 + seen, 2**63)[:6]
    assert list(itertools.islice(sampler, 6)) == [
        reference.mixture_index(seed, lengths, weights, turn) for turn in turns
    ]


@given(seeds, sources)
def test_every_prefix_keeps_the_shares_and_no_source_repeats_early(seed, sources):
    lengths, weights = map(np.array, zip(*sources, strict=True))
    make = partial(MixtureSampler, lengths, weights, 700, key=key(seed))
    indices, ends = np.array(order(make, 0) + order(make, 1)), lengths.cumsum()
    owners = np.searchsorted(ends, indices, "right")
    for source, length in enumerate(lengths):
        shares = np.arange(1, 1401) * (weights[source] / weights.sum())
        assert abs((owners == source).cumsum() - shares).max() <= math.ceil(math.log2(len(lengths)))
        own = indices[owners == source]
        assert all(
            len(set(part)) == len(part) for part in np.split(own, range(length, len(own), length))
        )


def test_each_rank_gets_its_share_of_each_source():
    rank = MixtureSampler([100, 100], [1, 1], 4000, key=KEY, world_size=2)
    assert np.mean(np.array(list(rank)) < 100) == pytest.approx(0.5, abs=0.05)


@each_sampler
@pytest.mark.parametrize("seen", [0, 7, 315])
def test_the_ranks_make_up_one_order(make, seen):
    whole = order(make, 2)
    padded, dropped = (whole * 2)[seen : seen + -(-(316 - seen) // 5) * 5], 316 - (316 - seen) % 5
    for options, wanted in [
        ({}, padded),
        ({"drop_last": True}, whole[seen:dropped]),
        ({"pad": False}, whole[seen:]),
    ]:
        for rank in range(5):
            (sampler := make(rank=rank, world_size=5, **options)).seek(2, seen)
            assert (len(sampler), list(sampler)) == (len(wanted[rank::5]), wanted[rank::5])


def test_evaluation_counts_each_item_once_and_in_order():
    assert order(SAMPLERS["in order"], 5, pad=False, rank=2, world_size=7) == list(range(2, 316, 7))


@each_sampler
def test_states_and_pickles_resume_on_other_ranks(make):
    (stopped := make(rank=1, world_size=3)).set_epoch(2)
    list(itertools.islice(stopped, 4))
    (alone := make()).load_state_dict(json.loads(json.dumps(stopped.state_dict())))
    assert list(alone) == order(make, 2)[12:]
    assert list(pickle.loads(pickle.dumps(stopped))) == order(make, 2)[13::3] + order(make, 2)[:1]
    for other in SAMPLERS.values():
        if other is not make:
            with pytest.raises(ConfigurationError, match=r"^state"):
                other().load_state_dict(stopped.state_dict())


def test_the_stored_forms_load():
    stored = pickle.loads((STORED / "data-samplers-v1.pickle").read_bytes())
    expected = {
        "in order": list(range(300, 316)),
        "weighted": by_weights(2, np.arange(300, 316)),
        "mixture": [reference.mixture_index(42, LENGTHS, WEIGHTS, t) for t in range(932, 948)],
    }
    for name, (sampler, state) in stored.items():
        (fresh := SAMPLERS[name]()).load_state_dict(state)
        assert list(sampler) == list(fresh) == expected.pop(name)
    assert not expected


def flat(batches):
    return [int(item) for batch in batches for item in batch]


@each_sampler
def test_seek_resumes_accelerate_s_two_processes_as_one(make):
    def prepared(sampler, processes, index):
        options = {"num_processes": processes, "process_index": index}
        loader = DataLoader(range(316), 3, sampler=sampler)
        loader = prepare_data_loader(loader, use_stateful_dataloader=True, **options)
        loader.set_epoch(2)
        return loader

    steps = zip(*[itertools.islice(prepared(make(), 2, n), 4) for n in (0, 1)], strict=True)
    seen = flat(itertools.chain(*steps))
    (sampler := make()).seek(2, len(seen))
    assert seen + flat(prepared(sampler, 1, 0)) == order(make, 2)


def test_seek_must_come_before_a_loader_reads_ahead():
    def prepared(sampler):
        loader = DataLoader(range(20), 4, sampler=sampler, num_workers=1)
        return prepare_data_loader(loader, use_stateful_dataloader=True)

    early, late = EpochSampler(range(20), key=KEY), EpochSampler(range(20), key=KEY)
    whole = list(late)
    early.seek(0, 8)
    assert flat(prepared(early)) == whole[8:]
    loader = prepared(late)
    late.seek(0, 8)
    with pytest.raises(ConfigurationError, match="before the loader"):
        flat(loader)


def test_a_source_is_not_its_name():
    with pytest.raises(InputTypeError, match=r"sources\[0\]"):
        MixtureSampler(["web", "code"], [1, 1], 8, key=KEY)


@each_sampler
def test_seek_resumes_behind_a_batch_sampler_of_another_size(make):
    def loader(size, seen):
        (sampler := make()).seek(2, seen)
        return StatefulDataLoader(range(316), batch_sampler=BatchSampler(sampler, size, False))

    assert flat(itertools.islice(loader(3, 0), 3)) + flat(loader(7, 9)) == order(make, 2)


class Echo:
    def __getitem__(self, epoch_and_index):
        return epoch_and_index


def test_the_epoch_reaches_persistent_workers():
    sampler = SAMPLERS["mixture"](with_epoch=True)
    loader = DataLoader(Echo(), 316, sampler=sampler, num_workers=1, persistent_workers=True)
    for epoch in range(3):
        sampler.set_epoch(epoch)
        ((epochs, indices),) = loader
        assert (set(epochs.tolist()), indices.tolist()) == (
            {epoch},
            order(SAMPLERS["mixture"], epoch),
        )


@pytest.mark.parametrize(
    ("call", "name"),
    [
        (lambda: EpochSampler(range(3)), "key"),
        (lambda: SAMPLERS["epoch"]().seek(0, 317), "samples_seen"),
        (lambda: SAMPLERS["mixture"]().set_epoch(2**62), "epoch"),
        (lambda: WeightedSampler([1, -1], 3, key=KEY), r"weights\[1\]"),
        (lambda: WeightedSampler([1], 0, key=KEY), "num_samples"),
        (lambda: MixtureSampler([3, []], [1, 1], 3, key=KEY), r"sources\[1\]"),
        (lambda: MixtureSampler([3, 4], [1], 3, key=KEY), "weights"),
        (lambda: MixtureSampler(range(3), [1, 1, 1], 3, key=KEY), "sources"),
    ],
)
def test_bad_arguments_are_named(call, name):
    with pytest.raises((ConfigurationError, InputTypeError), match=name):
        call()
