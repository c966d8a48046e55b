"""One PoissonSampler among threads and signal handlers."""

import copy
import pickle
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from opake._privacy.samplers import skipping
from opake.dpsgd.sampling import PoissonSampler
from opake.exceptions import ConfigurationError
from opake.random import key


def sampler(n_steps=60, seed=3, **options):
    return PoissonSampler(range(1000), 0.05, n_steps, key=key(seed), **options)


def during_each_batch(monkeypatch, action):
    draw = skipping.exponential
    monkeypatch.setattr(skipping, "exponential", lambda *a, **k: (action(), draw(*a, **k))[1])


@pytest.fixture
def handle():
    previous = signal.getsignal(signal.SIGUSR1)
    yield lambda action: signal.signal(signal.SIGUSR1, lambda *_: action())
    signal.signal(signal.SIGUSR1, previous)


@pytest.mark.filterwarnings("ignore:this PoissonSampler has yielded all")
@pytest.mark.parametrize("share", [lambda batches: batches, iter], ids=["sampler", "iterator"])
def test_threads_get_each_batch_once(monkeypatch, share):
    expected, shared = list(sampler()), sampler()
    during_each_batch(monkeypatch, lambda: time.sleep(1e-4))  # lets the other threads run
    with ThreadPoolExecutor(4) as pool:
        parts = list(pool.map(list, [share(shared)] * 4))
    assert sorted(batch for part in parts for batch in part) == sorted(expected)
    for each in (shared, pickle.loads(pickle.dumps(shared)), copy.deepcopy(shared)):
        assert (len(each), each.step) == (0, 60)


def test_a_handler_can_save_the_step_that_is_being_drawn(monkeypatch, handle):
    batches, saved = sampler(3), []
    handle(lambda: saved.append((batches.state_dict()["step"], len(copy.copy(batches)))))
    during_each_batch(monkeypatch, lambda: signal.raise_signal(signal.SIGUSR1))
    assert len(list(batches)) == 3
    assert saved == [(0, 3), (1, 2), (2, 1)]


def test_a_state_that_a_handler_loads_is_not_overwritten(monkeypatch, handle):
    other = sampler(9, seed=4, start_step=7)
    states, expected, batches = [other.state_dict()], list(other), sampler(9)
    handle(lambda: states and batches.load_state_dict(states.pop()))
    during_each_batch(monkeypatch, lambda: signal.raise_signal(signal.SIGUSR1))
    assert list(batches) == expected


def test_an_interrupted_batch_is_not_skipped(monkeypatch, handle):
    batches = sampler(3)
    handle(sys.exit)
    during_each_batch(monkeypatch, lambda: signal.raise_signal(signal.SIGUSR1))
    with pytest.raises(SystemExit):
        next(iter(batches))
    monkeypatch.undo()
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(list, batches).result() == list(sampler(3))


@pytest.mark.parametrize("limit", [None, 10])
@pytest.mark.parametrize(("size", "rate"), [(10**12, 0.5), (2**38 + 1, 1), (2**56, 2**-17)])
def test_a_batch_that_no_memory_holds_is_refused_at_once(size, rate, limit):
    with pytest.raises(ConfigurationError, match=r"sample_rate .* at most 2\*\*38"):
        PoissonSampler(range(size), rate, 1, limit, key=key(0))
    assert len(PoissonSampler(range(2**39), 0.5, 1, limit, key=key(0))) == 1
