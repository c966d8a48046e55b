"""Nothing cuts a secret key short, and nothing shows it."""

import pickle
import re
import struct
import traceback

import numpy as np
import onnx.parser
import pytest

import opake.onnx
import opake.torch
from opake import auditing, data, dpftrl, dpsgd, random
from opake.distributed import dask_array
from opake.exceptions import OpakeError
from tests import reference
from tests.privacy.test_reserved_tags import MODEL
from tests.support.draw_table import SECRET, assert_same_bits

KEY, DATA, X = random.SecretKey(SECRET), range(300), np.zeros(3)
NOISE = {"noise_multiplier": 1, "max_norm": 1}

SAMPLERS = [
    lambda key: data.EpochSampler(DATA, key=key),
    lambda key: dpsgd.sampling.PoissonSampler(DATA, 0.5, 2, key=key),
    lambda key: dpsgd.sampling.PoissonSampler(DATA, 0.5, 2, key=key).restarted(1),
    lambda key: dpsgd.sampling.KOutOfTSampler(DATA, k=1, t=2, allocation="total", key=key),
    lambda key: dpftrl.sampling.BallsInBinsSampler(DATA, 2, 2, key=key),
    lambda key: dpftrl.sampling.CyclicPoissonSampler(DATA, 0.5, 2, 2, key=key),
    lambda key: dpftrl.sampling.BMinSepSampler(DATA, 2, 0.5, 2, key=key),
]
STEPPERS = [
    lambda key: dpsgd.noise.gaussian_noise(**NOISE, key=key),
    lambda key: dpftrl.noise.mf_gaussian_noise(dpftrl.noise.bsr_strategy(2), **NOISE, key=key),
    lambda key: dpsgd.clipping.adaptive_clipping(initial_norm=1, expected_batch_size=3, key=key),
]


def saved(value):
    return pickle.loads(pickle.dumps(value))


def stepped(make):
    def step(key):
        function, state = saved(make(key))
        result = function(X, type(state).from_state_dict(state.state_dict()))
        return result[0].tolist() if isinstance(result, tuple) else result.max_norm

    return step


def assert_hidden(text):
    words = [*struct.unpack("<4Q", SECRET), *struct.unpack("<8I", SECRET)]
    pieces = [SECRET[n : n + 4] for n in range(29)]
    forms = [*map(str, words), *[f"{word:x}" for word in words], *map(bytes.hex, pieces)]
    assert not re.search(
        "|".join(map(re.escape, forms + [p.decode("latin") for p in pieces])), text
    )


@pytest.mark.parametrize(
    "use",
    [
        lambda key: random.normal(key, 3).tolist(),
        lambda key: random.gamma(key, 5000, a=2, region=slice(3)).tolist(),
        lambda key: dask_array(random.normal, key, 3).compute().tolist(),
        lambda key: dask_array(random.normal, key, 3).name,
        lambda key: auditing.coin_flip(DATA, num_canaries=9, key=key).canary_indices.tolist(),
        *[lambda key, make=make: list(saved(make(key))) for make in SAMPLERS],
        *map(stepped, STEPPERS),
    ],
)
def test_every_byte_of_the_key_counts(use):
    keys = [KEY, *[random.SecretKey(SECRET[:n] + b"\0" + SECRET[n + 1 :]) for n in range(32)]]
    assert len({repr(use(key)) for key in keys}) == 33


def test_dask_draws_under_it_and_names_no_task_after_it():
    lazy = dask_array(random.normal, KEY, 10, chunks=4)
    assert_same_bits(lazy.compute(), reference.normal(SECRET, 0, range(10)))
    assert lazy.name == dask_array(random.normal, saved(KEY), 10, chunks=4).name
    assert_hidden(repr(lazy) + repr(dict(lazy.__dask_graph__())))


def test_no_repr_shows_it():
    assert_hidden(f"{KEY} {KEY!r} {[make(KEY) for make in SAMPLERS + STEPPERS]}")
    with pytest.raises(AssertionError):
        assert_hidden(repr(SAMPLERS[0](KEY).state_dict()))


def damaged(state):
    return state | {"key": state["key"][:-1]}


@pytest.mark.parametrize(
    ("call", "text"),
    [
        (lambda: random.generator_from_key(KEY), "SecretKey"),
        (lambda: random.set_reproducible_pytorch_seed(KEY), "SecretKey"),
        (lambda: opake.onnx.make_deterministic(onnx.parser.parse_model(MODEL), KEY), "SecretKey"),
        (lambda: opake.torch.uniform(KEY, 3), "SecretKey"),
        (lambda: random.key(KEY), "SecretKey"),
        (lambda: random.fold_in(random.key(0), KEY), "SecretKey"),
        (lambda: random.normal(KEY, 3, std=-1), "std"),
        (lambda: random.normal(SECRET, 3), "key"),
        (lambda: SAMPLERS[1](KEY).load_state_dict(damaged(SAMPLERS[1](KEY).state_dict())), "key"),
        (
            lambda: dpsgd.noise.GaussianNoiseState.from_state_dict(
                damaged(STEPPERS[0](KEY)[1].state_dict())
            ),
            "key",
        ),
    ],
)
def test_no_error_shows_it(call, text):
    with pytest.raises(OpakeError, match=text) as caught:
        call()
    assert_hidden("".join(traceback.format_exception(caught.value)))
