import itertools
import json
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from torch.utils.data import DistributedSampler
from torchdata.stateful_dataloader import StatefulDataLoader

from opake.data import EpochSampler
from opake.exceptions import ConfigurationError, InputTypeError
from opake.random import key
from tests import reference
from tests.support.draw_table import SECRET, key_for
from tests.support.fresh_interpreter import run


def order(n, epoch, seed=7, positions=None):
    positions = np.arange(n) if positions is None else np.array(positions)
    return reference.permutation(
        reference.fold_in(seed, "opake.data.epoch"), epoch, n, positions
    ).tolist()


def ranks(n, count, seed=7, **options):
    return [
        EpochSampler(range(n), key=key_for(seed), rank=rank, world_size=count, **options)
        for rank in range(count)
    ]


def in_turns(samplers):
    return [index for turn in zip(*samplers, strict=True) for index in turn]


@given(
    n=st.integers(1, 40) | st.just(9001),
    before=st.integers(1, 5),
    after=st.integers(1, 5),
    taken=st.integers(0, 12),
    drop_last=st.booleans(),
    seed=st.sampled_from([7, SECRET]),
)
def test_an_epoch_resumes_on_other_ranks(n, before, after, taken, drop_last, seed):
    whole, first = order(n, 3, seed) * 6, ranks(n, before, seed, drop_last=drop_last)
    for sampler in first:
        sampler.set_epoch(3)
    length = len(DistributedSampler(range(n), before, 0, drop_last=drop_last))
    assert {len(sampler) for sampler in first} == {length}
    assert in_turns(first) == whole[: length * before]

    done = min(len(in_turns([itertools.islice(each, taken) for each in first])), n)
    (saved,) = {json.dumps(sampler.state_dict()) for sampler in first}
    second = ranks(n, after, seed=0, drop_last=drop_last)
    for sampler in second:
        sampler.load_state_dict(json.loads(saved))
        sampler.set_epoch(3)
    left = (n - done + (0 if drop_last else after - 1)) // after * after
    assert in_turns(pickle.loads(pickle.dumps(second))) == whole[done : done + left]
    assert in_turns(second) == whole[done : done + left]
    assert in_turns(second) == whole[: len(second[0]) * after]


def test_a_trillion_items_resume_at_once():
    sampler = EpochSampler(range(10**12), key=key(7))
    sampler.load_state_dict(sampler.state_dict() | {"epoch": 2, "position": 10**12 - 2})
    assert list(sampler) == order(10**12, 2, positions=[10**12 - 2, 10**12 - 1])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize(("taken", "next_epoch"), [(3, 1), (6, 1), (None, 2)])
def test_a_stateful_loader_resumes_exactly(workers, taken, next_epoch):
    def loader():
        sampler = EpochSampler(range(23), key=key(7))
        return StatefulDataLoader(
            range(23), 4, sampler=sampler, num_workers=workers, collate_fn=list
        )

    first, second = loader(), loader()
    first.sampler.set_epoch(1)
    seen = list(itertools.islice(first, taken))
    second.load_state_dict(first.state_dict())
    for epoch in range(next_epoch, 3):
        second.sampler.set_epoch(epoch)
        seen += second
    assert list(itertools.chain(*seen)) == order(23, 1) + order(23, 2)


def test_it_imports_no_torch():
    assert run("import sys, opake.data; print('torch' in sys.modules)") == "False"


def test_bad_input_moves_nothing():
    for given_, error in [
        ({"rank": 1}, ConfigurationError),
        ({"world_size": 0}, ConfigurationError),
        ({"key": 1}, InputTypeError),
        ({"drop_last": "no"}, InputTypeError),
        ({"data_source": 5}, InputTypeError),
    ]:
        with pytest.raises(error, match=next(iter(given_))):
            EpochSampler(**{"data_source": range(5), "key": key(0)} | given_)
    sampler = EpochSampler(range(5), key=key(0))
    state, other = sampler.state_dict(), EpochSampler(range(5), key=key(1)).state_dict()
    for name, value in {
        "data_size": 6,
        "position": 6,
        "epoch": -1,
        "key": "x",
        "version": 2,
    }.items():
        with pytest.raises(ConfigurationError, match=name):
            sampler.load_state_dict(other | {name: value})
    assert sampler.state_dict() == state
