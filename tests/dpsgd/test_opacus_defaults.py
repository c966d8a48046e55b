"""Natural Opacus loops keep the guarantee that their accountant reports."""

import io
import itertools

import dp_accounting
import numpy as np
import pytest
import torch
from accelerate import Accelerator
from opacus.schedulers import ExponentialGradClip
from torch import nn
from torch.utils import data

from opake.exceptions import ConfigurationError, InputTypeError
from opake.random import secret_key
from tests.dpsgd.opacus_loop import Loop, network
from tests.dpsgd.test_opacus import assert_equal_weights, batches, resumed
from tests.reference import grid
from tests.support.draw_table import SECRET, key_for

pytestmark = pytest.mark.filterwarnings("ignore:Secure RNG turned off", "ignore:Full backward hook")

MODES = {
    "flat": {"max_grad_norm": 0.05},
    "ghost": {"max_grad_norm": 0.05, "grad_sample_mode": "ghost"},
    "per_layer": {"max_grad_norm": [0.01, 0.02, 0.02, 0.04], "clipping": "per_layer"},
}


def sums(loop):
    return torch.cat([weight.summed_grad.flatten().double() for weight in loop.optimizer.params])


def are_distinct(seen):
    return len(set(map(tuple, seen))) == len(seen)


def test_a_secret_key_gives_noise_on_the_grid_and_is_the_default():
    loop = Loop(key_for(SECRET)).train(1, stop_after=1)
    for leaf, weight in enumerate(loop.optimizer.params):
        noisy = grid.gaussian(SECRET, 0, leaf, weight.summed_grad.numpy(), 1.1 * 0.7)
        np.testing.assert_array_equal(weight.grad, noisy / 20)
    assert are_distinct(Loop(None).train(1).seen + Loop(None).train(1).seen)


@pytest.mark.parametrize("workers", [0, 1])
def test_zipped_and_nested_loops_share_no_batch(workers):
    loop = Loop(workers=workers)
    for one, other in zip(loop.loader, loop.loader, strict=False):
        loop.step(*one)
        loop.step(*other)
    for batch in loop.loader:
        loop.step(*batch)
        loop.step(*next(iter(loop.loader)))
    assert (loop.seen, loop.loader.epoch) == (batches(24), 2)


def test_an_evaluation_within_a_loop_shortens_neither():
    loop = Loop()
    for number, batch in enumerate(loop.loader):
        loop.step(*batch)
        if number == 2:
            assert len([*loop.loader]) == 6
    assert (loop.seen, loop.loader.epoch) == (batches(3) + batches(12)[9:], 1)


def test_an_iterator_that_is_kept_stops_no_epoch():
    loop = Loop()
    next(kept := iter(loop.loader))
    assert (loop.train(2).seen, loop.loader.epoch) == (batches(13)[1:], 2)
    kept.close()


def test_an_evaluation_pays_for_no_repeated_batch():
    loop = Loop()
    list(loop.loader)
    with pytest.raises(ConfigurationError, match="no new batch"):
        [loop.step(*batch) for batch in itertools.islice(itertools.cycle(loop.loader), 12)]
    assert loop.steps() == 6


@pytest.mark.parametrize("mode", MODES)
def test_one_step_on_two_batches_is_refused(mode):
    loop = Loop(**MODES[mode])
    first, second = itertools.islice(loop.loader, 2)
    loop.optimizer.signal_skip_step()
    loop.step(*first)
    with pytest.raises(ConfigurationError, match=f"{len(first[0]) + len(second[0])} examples"):
        loop.step(*second)


def test_two_models_on_one_engine_share_no_batch():
    first = Loop()
    second = Loop(engine=first.engine, data_loader=data.DataLoader(first.loader.dataset, 20))
    for one, other in zip(first.loader, second.loader, strict=True):
        first.step(*one)
        second.step(*other)
    assert are_distinct(first.seen + second.seen)
    assert first.steps() == len(first.seen + second.seen) >= 6


def test_a_second_step_on_one_batch_is_refused():
    loop = Loop()
    loop.step(*(batch := next(iter(loop.loader))))
    before = loop.weights()
    with pytest.raises(ConfigurationError, match="no new batch"):
        loop.step(*batch)
    torch.testing.assert_close(loop.weights(), before, rtol=0, atol=0)


@pytest.mark.parametrize("mode", MODES)
def test_a_clip_scheduler_moves_the_clipping_with_the_noise(mode):
    loop = Loop(size=400, **MODES[mode])
    ExponentialGradClip(loop.optimizer, gamma=0.1).step()
    loop.step(*[column[:1] for column in next(iter(loop.loader))])
    assert sums(loop).norm() == pytest.approx(0.005, rel=1e-3)
    noisy = torch.cat([weight.grad.flatten() for weight in loop.optimizer.params]) * 20
    assert (noisy - sums(loop)).std() == pytest.approx(1.1 * 0.005, rel=0.1)


def test_a_checkpoint_holds_no_key_and_another_key_goes_on_afresh():
    secret = secret_key()
    stopped, unbroken = Loop(secret).train(2, 8), Loop(secret).train(2)
    torch.save(stopped.optimizer.state_dict(), file := io.BytesIO())
    assert secret.to_bytes() not in file.getvalue()
    assert secret.to_bytes().hex().encode() not in file.getvalue()
    ended = resumed(stopped, Loop(secret_key())).train(2)
    assert (ended.steps(), len(ended.seen)) == (12, 4)
    assert are_distinct(unbroken.seen + ended.seen)


def test_the_optimizer_alone_brings_its_steps_to_the_accountant():
    stopped, loop = Loop().train(2, 8), Loop()
    loop.module.load_state_dict(stopped.module.state_dict())
    loop.optimizer.load_state_dict(stopped.optimizer.state_dict())
    assert loop.train(2).engine.accountant.history == [(1.1, 1 / 6, 12)]
    assert_equal_weights(loop, Loop().train(2))


def test_an_accountant_that_lacks_some_of_the_steps_is_refused():
    loop = Loop().train(1, stop_after=2)
    loop.optimizer.load_state_dict(Loop().train(2, 8).optimizer.state_dict())
    with pytest.raises(ConfigurationError, match="after 8 steps, but the accountant has counted 2"):
        loop.train(2)


def test_an_accountant_with_as_many_cheaper_steps_is_refused():
    loop = Loop(noise_multiplier=9).train(1)
    loop.optimizer.load_state_dict(Loop().train(1).optimizer.state_dict())
    with pytest.raises(ConfigurationError, match="do not include them all"):
        loop.train(2)


def test_a_module_is_left_without_hooks():
    module = Loop(grad_sample_mode="ghost").module.to_standard_module()
    assert module(torch.full((1, 64), torch.nan)).isnan().all()


def test_a_sampler_of_one_s_own_may_drop_the_last_batch():
    class Backwards(data.Sampler):
        def __iter__(self):
            return reversed(range(120))

        def __len__(self):
            return 120

    loader = data.DataLoader(Loop().loader.dataset, 50, sampler=Backwards(), drop_last=True)
    assert Loop(data_loader=loader, target_epsilon=None).train(1).seen == batches(2, rate=1 / 2)


def test_one_example_moves_the_sum_of_a_bfloat16_model_by_the_bound_at_most():
    def total(count):
        settings = {"noise_multiplier": 0, "max_grad_norm": 0.1, "loss_reduction": "sum"}
        loop = Loop(size=700, batch_size=700, module=network().bfloat16(), **settings)
        loop.criterion = nn.CrossEntropyLoss(reduction="sum")
        images, labels, examples = loop.loader.dataset[[0] * count]
        next(iter(loop.loader))
        loop.step(images.bfloat16(), labels, examples)
        return sums(loop)

    totals = [total(count) for count in range(600, 606)]
    assert max((b - a).norm() for a, b in itertools.pairwise(totals)) < 0.1 * 1.01
    with pytest.raises(ConfigurationError, match="16 bits"):
        Loop(module=network().bfloat16(), grad_sample_mode="ghost")


def test_rows_that_the_sampler_leaves_out_are_never_trained_on():
    rows = Loop().loader.dataset
    loader = data.DataLoader(rows, 10, sampler=data.SubsetRandomSampler(range(0, 120, 2)))
    loop = Loop(data_loader=loader).train(9)
    assert set(itertools.chain(*loop.seen)) == set(range(0, 120, 2))
    assert loop.engine.accountant.history == [(1.1, 1 / 6, 54)]
    weighted = data.WeightedRandomSampler([1, 0] * 60, 120)
    with pytest.raises(ConfigurationError, match="leaves out or repeats rows"):
        Loop(data_loader=data.DataLoader(rows, 10, sampler=weighted))


def test_a_target_epsilon_chooses_the_multiplier():
    target = {"target_epsilon": 3, "target_delta": 1e-5, "epochs": 4}
    loop = Loop(**target).train(4)
    ((multiplier, rate, steps),) = loop.engine.accountant.history
    step = dp_accounting.PoissonSampledDpEvent(rate, dp_accounting.GaussianDpEvent(multiplier))
    accountant = dp_accounting.pld.PLDAccountant(value_discretization_interval=1e-3)
    assert 2.9 < accountant.compose(step, steps).get_epsilon(1e-5) <= 3
    spent = {"engine": loop.engine, **target}
    for wrong in (
        {"noise_multiplier": 1, **target},
        {"target_epsilon": 3},
        {"target_eps": 3},
        spent,
    ):
        with pytest.raises((ConfigurationError, InputTypeError), match="target_"):
            Loop(**wrong)


def test_49_rows_in_batches_of_one():
    loop = Loop(size=49, batch_size=1).train(1, stop_after=5)
    assert loop.optimizer.expected_batch_size == 1
    assert all(weight.isfinite().all() for weight in loop.weights())


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("value", [float("inf"), float("nan")])
def test_an_example_that_is_not_finite_counts_as_zero(mode, value):
    broken, without = (Loop(module=linear(), **MODES[mode]) for _ in range(2))
    batch, _ = next(iter(broken.loader)), next(iter(without.loader))
    batch[0][0, 3] = value
    broken.step(*batch)
    without.step(*[column[1:] for column in batch])
    torch.testing.assert_close(broken.weights(), without.weights())


def linear():
    first, _, last = network()
    return nn.Sequential(first, last)


def test_an_empty_batch_may_have_a_field_of_strings():
    rows = [{"pixels": torch.ones(3), "name": "a"}] * 8
    loader = Loop(data_loader=data.DataLoader(rows)).loader
    sizes = [(len(batch["pixels"]), len(batch["name"])) for batch in loader]
    assert sizes == [(len(batch),) * 2 for batch in batches(8, 8, 1 / 8)]
    assert (0, 0) in sizes


def test_a_run_under_accelerate_resumes_at_the_next_untrained_batch():
    stopped = Loop()
    for batch in itertools.islice(Accelerator(cpu=True).prepare(stopped.loader), 3):
        stopped.step(*batch)
    assert stopped.seen + resumed(stopped, Loop()).train(1).seen == batches(6)
