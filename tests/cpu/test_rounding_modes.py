"""A caller's rounding mode changes no uniform draw and no ONNX result."""

import numpy as np
import pytest

import opake
from opake.onnx import lower
from opake.random import key, uniform
from tests import reference
from tests.onnx import models


@pytest.mark.parametrize("size", [5, 5000])
@pytest.mark.parametrize("low", [0.1, np.array([0.1])], ids=["scalar", "array"])
def test_uniform(directed_rounding, low, size):
    with directed_rounding():
        sequential = opake.default_rng(key(1)).uniform(low, 1700.0, size)
        keyed = uniform(key(1), size, dtype="float64", low=low, high=1700.0)
    expected = reference.uniform(1, 0, range(size), "float64", 0.1, 1700.0)
    assert sequential.tobytes() == keyed.tobytes() == expected.tobytes()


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
