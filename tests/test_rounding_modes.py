"""A caller's rounding mode changes no value, including those that parameters are worked out for."""

import contextlib
import ctypes
import platform

import numpy as np
import pytest
import torch

import opake
from opake.dpsgd.noise import gaussian_noise
from opake.dpsgd.sampling import PoissonSampler
from opake.onnx import lower
from opake.random import key, uniform
from tests import reference
from tests.dpsgd.test_sampling import expected_batch
from tests.onnx import models

DOWNWARD, UPWARD = {"x86_64": (0x400, 0x800), "aarch64": (0x800000, 0x400000)}[platform.machine()]
LIBM = ctypes.CDLL("libm.so.6")


@pytest.fixture(params=[DOWNWARD, UPWARD], ids=["downward", "upward"])
def directed_rounding(request):
    @contextlib.contextmanager
    def mode():
        one, tiny = 1.0, 2.0**-60
        LIBM.fesetround(request.param)
        try:
            yield
            assert one + tiny != one - tiny, "the caller's mode was not put back"
        finally:
            LIBM.fesetround(0)

    return mode


@pytest.mark.parametrize("size", [5, 5000])
@pytest.mark.parametrize("low", [0.1, np.array([0.1])], ids=["scalar", "array"])
def test_uniform(directed_rounding, low, size):
    with directed_rounding():
        sequential = opake.default_rng(key(1)).uniform(low, 1700.0, size)
        keyed = uniform(key(1), size, dtype="float64", low=low, high=1700.0)
    expected = reference.uniform(1, 0, range(size), "float64", 0.1, 1700.0)
    assert sequential.tobytes() == keyed.tobytes() == expected.tobytes()


@pytest.mark.parametrize("high", [1e-310, np.float32(1e-40), np.full(9, 1e-40, "f4")], ids=str)
def test_a_subnormal_span_is_not_flushed(high):
    torch.set_flush_denormal(True)
    try:
        drawn = opake.default_rng(key(1)).uniform(0, high, 9)
    finally:
        torch.set_flush_denormal(False)
    expected = reference.uniform(1, 0, range(9), "float64", 0, np.float64(high))
    assert drawn.tobytes() == expected.tobytes()


def test_private_noise(directed_rounding):
    with directed_rounding():
        noise_fn, state = gaussian_noise(noise_multiplier=1.1, max_norm=0.7, key=key(1))
        noisy, _ = noise_fn(np.zeros(99), state)
    seed = reference.fold_in(reference.fold_in(1, "opake.dpsgd.gaussian"), 0)
    expected = reference.normal(seed, 0, range(99), "float64", std=1.1 * 0.7)
    assert noisy.tobytes() == expected.tobytes()


def test_poisson_batches(directed_rounding):
    size, rate = 2**56, 2e-16  # gaps so long that the quotient's last bit is a whole example
    with directed_rounding():
        batches = list(PoissonSampler(range(size), rate, 3, key=key(3)))
    assert batches == [expected_batch(step, size=size, rate=rate) for step in range(3)]


def test_onnx_uniform(directed_rounding):
    low, high = float(np.float32(0.1)), 1700.0
    model, feeds = models.node_model(
        "RandomUniform", shape=[99], low=low, high=high, seed_int64=5, **models.PHILOX
    )
    with directed_rounding():
        evaluated, lowered = models.evaluate(model, feeds), lower(model)
    expected = [models.expected_draw("uniform", 5, 0, (99,), low=low, high=high)]
    models.assert_same(evaluated, expected)
    models.assert_same(models.run_stock(lowered, feeds), expected)


def test_onnx_dropout(directed_rounding):
    data, ratio = np.linspace(1, 2, 99, dtype="f4"), np.float32(0.3)
    model, feeds = models.node_model(
        "Dropout", [data, ratio, True], ["y", "mask"], seed_int64=5, **models.PHILOX
    )
    with directed_rounding():
        evaluated = models.evaluate(model, feeds)
    models.assert_same(evaluated, models.expected_dropout(5, 0, data, ratio))
