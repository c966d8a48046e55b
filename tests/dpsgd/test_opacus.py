"""make_private, in training loops on real Opacus."""

import io
import itertools
import json
import os
import subprocess
import sys
from pathlib import Path

import dp_accounting
import numpy as np
import opacus
import pytest
import torch
from opacus.schedulers import ExponentialNoise
from opacus.utils.adaptive_clipping.adaptive_clipping_utils import PrivacyEngineAdaptiveClipping
from opacus.utils.batch_memory_manager import BatchMemoryManager, wrap_data_loader
from torch.utils.data import DataLoader

from opake.dpsgd.opacus import make_private
from opake.dpsgd.sampling import KOutOfTSampler, PoissonSampler
from opake.exceptions import ConfigurationError, InputTypeError
from opake.random import key, secret_key
from tests import reference
from tests.dpsgd.opacus_loop import KEY, Loop, network

ROOT = Path(__file__).parents[2]
ALLOCATED = KOutOfTSampler([0], k=1, t=9, allocation="block", key=KEY)

pytestmark = pytest.mark.filterwarnings("ignore:Secure RNG turned off", "ignore:Full backward hook")


def batches(count, size=120, rate=1 / 6):
    return list(PoissonSampler(range(size), rate, count, key=KEY))


def assert_equal_weights(one, other):
    torch.testing.assert_close(one.weights(), other.weights(), rtol=0, atol=0)


def resumed(stopped, new, with_optimizer=True):
    file = io.BytesIO()
    for loop, action in ((stopped, "save_checkpoint"), (new, "load_checkpoint")):
        file.seek(0)
        optimizer = loop.optimizer if with_optimizer else None
        getattr(loop.engine, action)(path=file, module=loop.module, optimizer=optimizer)
    return new


@pytest.mark.parametrize(
    ("arguments", "bound"),
    [
        ({}, 0.7),
        ({"grad_sample_mode": "ghost"}, 0.7),
        ({"grad_sample_mode": "functorch"}, 0.7),
        ({"clipping": "per_layer", "max_grad_norm": [1, 2, 2, 4]}, 5),
    ],
)
def test_each_step_gets_the_specified_batch_and_noise(arguments, bound):
    loop = Loop(**arguments)
    schedule = ExponentialNoise(loop.optimizer, gamma=0.5)
    for step, batch in enumerate(loop.loader):
        loop.step(*batch)
        seed = reference.fold_in(reference.fold_in(5, "opake.dpsgd.gaussian"), step)
        std = 1.1 * 0.5**step * bound
        for offset, weight in enumerate(loop.network.parameters()):
            summed, places = weight.summed_grad.numpy(), reference.indices(weight.shape)
            noisy = reference.normal(seed, offset, places, mean=summed, std=std)
            np.testing.assert_array_equal(weight.grad, noisy / 20)
        schedule.step()
    assert loop.seen == batches(6)


def test_epsilon_agrees_with_dp_accounting_at_the_rate_that_was_sampled():
    loop = Loop(secret_key(), size=1500, batch_size=64).train(6)
    steps, rate = len(loop.seen), 1 / 24
    assert steps == 144
    assert sum(map(len, loop.seen)) == pytest.approx(1500 * rate * steps, rel=0.07)  # 6.8 sigma
    step = dp_accounting.PoissonSampledDpEvent(rate, dp_accounting.GaussianDpEvent(1.1))
    accountant = dp_accounting.pld.PLDAccountant(value_discretization_interval=1e-3)
    expected = accountant.compose(step, steps).get_epsilon(1e-5)
    assert loop.engine.get_epsilon(1e-5) == pytest.approx(expected, rel=0.01)


def test_the_sampled_rate_is_the_accounted_one_where_opacus_rounds_the_epoch():
    loop = Loop(size=93, batch_size=1).train(1, stop_after=20)  # int(1 / (1 / 93)) is 92
    ((_, rate, _),) = loop.engine.accountant.history
    assert loop.loader.sample_rate == rate
    assert loop.seen == batches(20, 93, rate)


@pytest.mark.parametrize("physical", [None, 1])
def test_empty_batches_get_their_noise(physical):
    first_is_empty = next(
        k for k in map(key, range(99)) if not PoissonSampler(range(8), 1 / 8, key=k).batch(0)
    )
    loop = Loop(first_is_empty, size=8, batch_size=1)
    before = loop.weights()
    loop.train(1, stop_after=1, physical=physical)
    assert loop.seen == [[]]
    assert all((old != new).all() for old, new in zip(before, loop.weights(), strict=True))


def test_an_empty_first_batch_keeps_the_structure_of_the_examples():
    data = [{"pixels": np.ones(3, np.float32), "label": 1}] * 4
    for seed in range(12):
        batch = next(iter(Loop(key(seed), data_loader=DataLoader(data)).loader))
        count = len(PoissonSampler(data, 1 / 4, key=key(seed)).batch(0))
        assert (batch["pixels"].shape, batch["label"].shape) == ((count, 3), (count,))


@pytest.mark.parametrize("mode", ["hooks", "ghost"])
def test_a_memory_manager_changes_only_the_order_of_the_sums(mode):
    whole, split = Loop(grad_sample_mode=mode).train(2), Loop(grad_sample_mode=mode)
    for _ in range(2):
        with BatchMemoryManager(
            data_loader=split.loader, max_physical_batch_size=7, optimizer=split.optimizer
        ) as loader:
            for batch in loader:
                split.step(*batch)
    assert max(map(len, split.seen)) == 7
    assert split.engine.accountant.history == whole.engine.accountant.history
    torch.testing.assert_close(split.weights(), whole.weights())


@pytest.mark.parametrize(
    ("stop", "workers", "physical"), [(8, 0, None), (6, 0, None), (7, 2, None), (8, 1, 7)]
)
def test_a_resumed_run_ends_with_the_weights_of_an_unbroken_one(stop, workers, physical):
    secret = secret_key()
    unbroken = Loop(secret).train(3, physical=physical)
    stopped = Loop(secret, workers=workers).train(3, stop, physical)
    ended = resumed(stopped, Loop(secret, workers=workers)).train(3, physical=physical)
    assert stopped.seen + ended.seen == unbroken.seen
    assert ended.engine.accountant.history == unbroken.engine.accountant.history
    assert_equal_weights(ended, unbroken)


def test_no_step_repeats_after_a_checkpoint_without_the_optimizer():
    def plain():
        module = network()
        return Loop(module=module, optimizer=torch.optim.SGD(module.parameters(), lr=0.5))

    ended = resumed(plain().train(2, 8), plain(), with_optimizer=False).train(2)
    assert_equal_weights(ended, plain().train(2))


def test_a_second_phase_on_one_engine_has_whole_epochs_and_new_steps():
    first = Loop().train(1, stop_after=4)
    second = Loop(engine=first.engine, data_loader=DataLoader(first.loader.dataset, 20)).train(1)
    assert first.seen + second.seen == batches(10)


def test_a_look_spends_no_batch_and_one_that_is_passed_over_never_returns():
    loop = Loop()
    next(iter(loop.loader))
    for _ in range(2):
        for number, batch in enumerate(loop.loader):
            if number not in (2, 5):
                loop.step(*batch)
    assert loop.seen == [batch for n, batch in enumerate(batches(12)) if n % 3 != 2]


def managed(loop, most=7):
    return wrap_data_loader(data_loader=loop.loader, max_batch_size=most, optimizer=loop.optimizer)


@pytest.mark.parametrize(
    ("mode", "workers", "then"), [("hooks", 0, 7), ("ghost", 0, None), ("hooks", 1, 7)]
)
@pytest.mark.parametrize("pieces", [2, 4])
def test_a_break_within_a_managed_batch_counts_no_example_twice(mode, workers, then, pieces):
    loop = Loop(workers=workers, grad_sample_mode=mode)
    for batch in itertools.islice(managed(loop), pieces):
        loop.step(*batch)
    loop.train(1, physical=then)
    assert loop.steps() == 6
    torch.testing.assert_close(loop.weights(), Loop(grad_sample_mode=mode).train(1).weights())


def test_a_break_after_workers_fetched_the_last_batch_adds_no_epoch():
    loop = Loop(workers=1).train(2, stop_after=5, physical=99).train(2, physical=99)
    assert loop.seen == batches(5) + batches(12)[6:]


def test_a_look_within_a_managed_batch_loses_none_of_it():
    loop = Loop()
    loader = managed(loop)
    assert len(loader) == 18  # 120 examples, 7 at a time
    for number, batch in enumerate(loader):
        if number == 1:
            looked_at = next(iter(loop.loader))[2].tolist()
        loop.step(*batch)
    first, second, *rest = batches(7)
    assert (looked_at, loop.steps()) == (second, 6)
    assert list(itertools.chain(*loop.seen)) == list(itertools.chain(first, *rest))


@pytest.mark.parametrize("workers", [0, 1])
def test_passing_over_a_managed_batch_repeats_no_other(workers):
    loop = Loop(size=8, batch_size=1, workers=workers)
    for _ in range(3):
        for batch in managed(loop):
            if len(batch[0]):
                loop.step(*batch)
    assert loop.seen == [batch for batch in batches(24, 8, 1 / 8) if batch]


def test_a_trainer_that_reads_ahead_gets_whole_epochs():
    loop = Loop()
    for _ in range(2):
        for batch in list(loop.loader):
            loop.step(*batch)
    assert (loop.seen, loop.loader.epoch) == (batches(12), 2)


def test_a_step_without_zero_grad_is_still_refused():
    loop = Loop(grad_sample_mode="ghost").train(1, stop_after=1)
    with pytest.raises(ValueError, match="haven't been cleared"):
        loop.optimizer.step()


def test_the_stored_state_loads_and_a_damaged_one_moves_nothing():
    loop = Loop(key(0))
    plain = loop.optimizer.original_optimizer.state_dict()
    stored = json.loads((ROOT / "tests/data/stored/opacus-run-v1.json").read_text())
    for damage in ({"step": -1}, {"key": "philox:5"}, {"version": 3}):
        with pytest.raises(ConfigurationError, match="state"):
            loop.optimizer.load_state_dict(plain | {"opake": stored | damage})
    loop.optimizer.load_state_dict(plain)
    assert loop.loader.epoch == 0
    loop.optimizer.load_state_dict(plain | {"opake": stored})
    loop.engine.accountant.history = [(1.1, 1 / 6, 8)]
    newer = json.loads((ROOT / "tests/data/stored/opacus-run-v2.json").read_text())
    assert loop.optimizer.state_dict()["opake"] == newer
    assert loop.train(2).seen == batches(12)[9:]
    loop = Loop()
    loop.optimizer.load_state_dict(plain | {"opake": newer})
    assert (loop.train(2).seen, loop.steps()) == (batches(12)[9:], 11)


@pytest.mark.parametrize(
    "wrong",
    [
        {"poisson_sampling": False},
        {"noise_generator": torch.Generator()},
        {"clipping": "adaptive"},
        {"grad_sample_mode": "ghost_fsdp"},
        {"key": 5},
        {"data_loader": [1, 2]},
        {"data_loader": DataLoader([0], batch_sampler=PoissonSampler([0], 0.1, 9, key=KEY))},
        {"data_loader": DataLoader([0], batch_sampler=ALLOCATED)},
        {"data_loader": DataLoader([0], sampler=ALLOCATED)},
        {"noise_multiplier": -1},
        {"max_grad_norm": float("inf")},
        {"max_grad_norm": 1, "clipping": "per_layer"},
        {"max_grad_norm": [1, 1, 0, 1], "clipping": "per_layer"},
    ],
    ids=lambda wrong: next(iter(wrong)),
)
def test_what_would_bypass_the_key_is_refused_before_the_module_changes(wrong):
    module = network()
    with pytest.raises((ConfigurationError, InputTypeError), match=f"^{next(iter(wrong))} "):
        Loop(module=module, **wrong)
    assert not hasattr(module, "autograd_grad_sample_hooks")


def test_other_engines_are_refused():
    for engine in (opacus.PrivacyEngine, PrivacyEngineAdaptiveClipping()):
        with pytest.raises((ConfigurationError, InputTypeError), match=r"^privacy_engine "):
            make_private(engine, key=KEY)


def test_two_ranks_train_as_one_process_does_under_the_first_rank_s_key(tmp_path):
    command = [sys.executable, "-m", "tests.dpsgd.opacus_loop", tmp_path]
    env = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
    group = [subprocess.Popen([*command, rank], cwd=ROOT, env=env) for rank in "01"]
    try:
        assert [process.wait(timeout=300) for process in group] == [0, 0]
    finally:
        for process in group:
            process.kill()
    (first, weights), (second, _) = (torch.load(tmp_path / f"{rank}.pt") for rank in "01")
    alone = Loop().train(1)
    assert [sorted(a + b) for a, b in zip(first, second, strict=True)] == alone.seen
    torch.testing.assert_close(weights, alone.weights())
