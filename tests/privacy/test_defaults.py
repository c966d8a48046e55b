"""Natural code that would void the guarantee of a secret key is right, or is refused."""

import itertools
import json
from functools import partial

import numpy as np
import opacus
import pytest
import torch
from accelerate.data_loader import prepare_data_loader
from torch.utils.data import DataLoader

from opake.dpftrl.noise import bsr_strategy, mf_gaussian_noise
from opake.dpftrl.sampling import BallsInBinsSampler, BMinSepSampler, CyclicPoissonSampler
from opake.dpsgd.clipping import adaptive_clipping
from opake.dpsgd.noise import GaussianNoiseState, gaussian_noise, paired_gaussian_noise
from opake.dpsgd.sampling import PoissonSampler
from opake.exceptions import ConfigurationError
from opake.random import key, secret_key

DATA = range(800)
SEPARATING = {
    "bins": partial(BallsInBinsSampler, DATA, 8),
    "cyclic": partial(CyclicPoissonSampler, DATA, 0.5, 8),
    "b-min-sep": partial(BMinSepSampler, DATA, 8, 0.5),
}


def test_max_norm_must_be_given_to_the_factory_or_the_call():
    noise_fn, state = gaussian_noise(noise_multiplier=1, key=secret_key())
    with pytest.raises(ConfigurationError, match=r"^max_norm is needed"):
        noise_fn(np.zeros(3), state)
    assert noise_fn(np.zeros(10**5), state, max_norm=8)[0].std() == pytest.approx(8, rel=0.02)


def test_a_correlated_pair_must_state_its_participation():
    settings = {"noise_multiplier": 1, "max_norm": 1, "key": secret_key()}
    pair = partial(mf_gaussian_noise, bsr_strategy(2), second_moment_strategy=bsr_strategy(2))
    with pytest.raises(ConfigurationError, match=r"^n_steps is needed"):
        pair(**settings)
    once, often = (
        pair(**settings, **pattern)[1].settings["deviations"][0]
        for pattern in ({"max_participations": 1}, {"n_steps": 100, "min_sep": 10})
    )
    assert often / once == pytest.approx(10**0.5)


def test_a_secret_sampler_refuses_the_state_of_an_ordinary_key():
    sampler = PoissonSampler(DATA, 0.1, key=secret_key())
    before = sampler.state_dict()
    with pytest.raises(ConfigurationError, match=r"^state has an RngKey"):
        sampler.load_state_dict(PoissonSampler(DATA, 0.1, key=key(0), start_step=3).state_dict())
    assert sampler.state_dict() == before


def test_a_key_survives_json_that_has_only_doubles():
    def as_javascript_has_it(state):
        return json.loads(json.dumps(state), parse_int=lambda digits: int(float(digits)))

    large = key(2**63 + 12345)
    saved, loaded = (
        PoissonSampler(DATA, 0.1, 3, key=large),
        PoissonSampler(DATA, 0.1, 3, key=key(0)),
    )
    loaded.load_state_dict(as_javascript_has_it(saved.state_dict()))
    assert list(loaded) == list(saved)
    state = GaussianNoiseState(large, 3)
    assert GaussianNoiseState.from_state_dict(as_javascript_has_it(state.state_dict())) == state
    assert as_javascript_has_it(state.__getstate__()) == state.__getstate__()


def correlated_noise(secret):
    return mf_gaussian_noise(bsr_strategy(8), noise_multiplier=1, max_norm=1, key=secret)


@pytest.mark.filterwarnings("ignore:This DataLoader will create")
@pytest.mark.parametrize("name", SEPARATING)
def test_batches_that_workers_drop_stop_the_correlated_noise(name):
    noise_fn, state = correlated_noise(secret := secret_key())
    loader = DataLoader(DATA, batch_sampler=SEPARATING[name](key=secret), num_workers=2)
    for _ in itertools.islice(loader, 4):
        _, state = noise_fn(np.zeros(3), state)
    next(iter(loader))
    with pytest.raises(ConfigurationError, match="start_step=4"):
        noise_fn(np.zeros(3), state)


@pytest.mark.parametrize("workers", [0, 1])
@pytest.mark.parametrize("name", SEPARATING)
def test_whole_loops_and_a_resumed_sampler_keep_pace(name, workers):
    noise_fn, state = correlated_noise(secret := secret_key())
    for end in (5, 20):
        sampler = SEPARATING[name](end, key=secret, start_step=state.step)
        for _ in DataLoader(DATA, batch_sampler=sampler, num_workers=workers):
            _, state = noise_fn(np.zeros(3), state)
    assert state.step == 20
    next(iter(restarted := SEPARATING[name](key=secret)))
    with pytest.raises(ConfigurationError, match="start_step=20"):
        noise_fn(np.zeros(3), state)
    assert restarted.step == 1


def train(noise, batches):
    noise_fn, state = noise
    for _ in batches:
        _, state = noise_fn(np.zeros(3), state)
    return noise_fn, state


@pytest.mark.parametrize("shares_key", [False, True])
@pytest.mark.parametrize("name", SEPARATING)
def test_a_new_key_for_each_epoch_stops_the_correlated_noise(name, shares_key):
    secret = secret_key()
    noise = correlated_noise(secret if shares_key else secret_key())
    noise = train(noise, SEPARATING[name](8, key=secret))
    with pytest.raises(ConfigurationError, match="same key and start_step=8"):
        train(noise, SEPARATING[name](8, key=secret_key()))


def test_two_correlated_steps_on_one_batch_are_refused():
    noise = correlated_noise(secret := secret_key())
    with pytest.raises(ConfigurationError, match="start_step=1"):
        train(noise, (n for _ in BallsInBinsSampler(DATA, 8, key=secret) for n in range(2)))


def test_samplers_that_are_not_its_own_never_stop_the_noise():
    secrets = [secret_key(), secret_key()]
    noises = [correlated_noise(secret) for secret in secrets]
    for _ in zip(*[BallsInBinsSampler(DATA, 8, 20, key=n) for n in secrets], strict=True):
        list(BallsInBinsSampler(range(50), 5, 5, key=secret_key()))
        noises = [train(noise, [0]) for noise in noises]
    assert [state.step for _, state in noises] == [20, 20]


def test_epochs_of_bins_may_start_again_on_one_key():
    noise = correlated_noise(secret := secret_key())
    for _ in range(3):
        noise = train(noise, BallsInBinsSampler(DATA, 8, 8, key=secret))
    assert noise[1].step == 24


def test_a_poisson_sampler_that_starts_again_on_the_noise_s_key_is_refused():
    noise = gaussian_noise(noise_multiplier=1, max_norm=1, key=(secret := secret_key()))
    noise = train(noise, PoissonSampler(DATA, 0.1, 10, key=secret))
    with pytest.raises(ConfigurationError, match="start_step=10"):
        train(noise, PoissonSampler(DATA, 0.1, 10, key=secret))
    assert train(noise, PoissonSampler(DATA, 0.1, 20, key=secret, start_step=10))[1].step == 20


@pytest.mark.parametrize(
    ("factory", "inputs"),
    [
        (partial(gaussian_noise, noise_multiplier=1, max_norm=1), np.ones(3)),
        (partial(paired_gaussian_noise, noise_multiplier=1, max_norm=1), (np.ones(3),) * 2),
        (lambda key: correlated_noise(key), np.ones(3)),
        (partial(adaptive_clipping, initial_norm=1, expected_batch_size=3), np.ones(3)),
    ],
)
def test_a_secret_function_refuses_the_state_of_an_ordinary_key(factory, inputs):
    with pytest.raises(ConfigurationError, match=r"^state has an RngKey"):
        factory(key=secret_key())[0](inputs, factory(key=key(0))[1])


@pytest.mark.parametrize("split", [False, True])
def test_accelerate_may_not_deal_out_the_batches(split):
    def prepared(processes):
        loader = DataLoader(DATA, batch_sampler=PoissonSampler(DATA, 0.1, 6, key=key(0)))
        options = {"split_batches": split, "even_batches": False}
        return prepare_data_loader(loader, num_processes=processes, process_index=0, **options)

    if not split:
        expected = list(PoissonSampler(DATA, 0.1, 6, key=key(0)))
        assert [batch.tolist() for batch in prepared(1)] == expected
    with pytest.raises(
        (ConfigurationError, ValueError, AttributeError), match=r"prepare|batch_size"
    ):
        list(prepared(2))


@pytest.mark.filterwarnings("ignore:Secure RNG turned off")
@pytest.mark.parametrize("poisson_sampling", [False, True])
def test_opacus_may_not_have_a_sampler(poisson_sampling):
    module, data = torch.nn.Linear(1, 1), torch.zeros(800, 1)
    with pytest.raises(ConfigurationError, match=r"opake\.dpsgd\.opacus\.make_private"):
        opacus.PrivacyEngine().make_private(
            module=module,
            optimizer=torch.optim.SGD(module.parameters(), lr=1),
            data_loader=DataLoader(data, batch_sampler=PoissonSampler(data, 0.1, 9, key=key(0))),
            noise_multiplier=1,
            max_grad_norm=1,
            poisson_sampling=poisson_sampling,
        )
