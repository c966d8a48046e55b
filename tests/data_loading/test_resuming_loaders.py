"""A run that is saved and resumed gives what the unbroken run gives."""

import copy
import pickle

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from torchdata.stateful_dataloader import StatefulDataLoader

from opake.data import EpochSampler
from opake.random import key

pytestmark = pytest.mark.filterwarnings("ignore:.*(worker processes|set_vital|fork)")

EPOCHS = 3


def loader_for(size, batch, drop_last, workers, ranks):
    sampler = EpochSampler(range(size), key=key(0), rank=ranks - 1, world_size=ranks)
    options = {"batch_size": batch, "drop_last": drop_last, "num_workers": workers}
    return StatefulDataLoader(range(size), sampler=sampler, **options)


def run(loader, first_epoch):
    """Each batch, and then None at the end of each epoch."""
    for epoch in range(first_epoch, EPOCHS):
        loader.sampler.set_epoch(epoch)
        for batch in loader:
            yield epoch, batch.tolist()
        yield epoch, None


@settings(max_examples=40, deadline=None)
@given(
    st.tuples(
        st.integers(1, 14), st.integers(1, 5), st.booleans(), st.integers(0, 2), st.integers(1, 3)
    ),
    st.integers(0, 40),
    st.booleans(),
)
@example((10, 4, True, 1, 1), 2, True)
@example((10, 4, False, 1, 1), 3, False)
@example((10, 4, False, 0, 1), 3, False)
@example((10, 4, True, 0, 1), 1, True)
def test_any_loader_resumes_from_any_point(layout, stop, moves_on):
    unbroken = list(run(loader_for(*layout), 0))
    stop %= len(unbroken)
    loader = loader_for(*layout)
    steps = run(loader, 0)
    seen = [next(steps) for _ in range(stop + 1)]
    state = pickle.loads(pickle.dumps(loader.state_dict()))

    epoch, last = seen[-1]
    is_finished = last is None or unbroken[stop + 1][1] is None
    resumed = loader_for(*layout)
    resumed.load_state_dict(state)
    seen += run(resumed, epoch + (is_finished and moves_on))
    assert [step for step in seen if step[1]] == [step for step in unbroken if step[1]]


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_goes_on_from_the_position(duplicate):
    sampler = EpochSampler(range(10), key=key(0))
    order = iter(sampler)
    first = [next(order) for _ in range(4)]
    twin = duplicate(sampler)
    rest = list(order)
    assert list(twin) == rest
    assert list(duplicate(sampler)) == list(sampler) == first + rest
