"""Libraries that take a NumPy generator."""

import dask.array
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import opake
from opake.random import key
from tests import reference
from tests.reference.generator import Reader
from tests.support.draw_table import assert_same_bits


def twins():
    return opake.default_rng(key(3)), np.random.Generator(opake.Philox4x32(key(3)))


def test_scipy_rvs():
    drawn = stats.norm.rvs(size=50, random_state=opake.default_rng(key(3)))
    assert_same_bits(drawn, reference.normal(3, 0, range(50), "float64"))
    drawn = stats.beta.rvs(2, 3, size=50, random_state=opake.default_rng(key(3)))
    assert_same_bits(drawn, reference.beta(3, 0, np.arange(50), "float64", a=2.0, b=3.0))


@pytest.mark.parametrize("engine", [stats.qmc.Sobol, stats.qmc.Halton, stats.qmc.LatinHypercube])
def test_scipy_qmc(engine):
    ours, numpys = (engine(3, rng=rng).random(64) for rng in twins())
    assert_same_bits(ours, numpys)
    assert stats.qmc.discrepancy(ours) < 0.01


def test_pandas_sample():
    frame = pd.DataFrame({"n": range(100)})
    sample = frame.sample(9, random_state=opake.default_rng(key(3)))
    assert sample.n.tolist() == Reader(3).choice(100, 9, False).tolist()


def test_dask_permutes():
    drawn = dask.array.random.default_rng(opake.Philox4x32(5)).permutation(6).compute()
    assert sorted(drawn) == list(range(6))


def test_random_state():
    legacy = np.random.RandomState(opake.Philox4x32(key(3)))
    assert_same_bits(legacy.random_sample(5), reference.uniform(3, 0, range(5), "float64"))
    legacy.standard_normal()
    state = legacy.get_state(legacy=False)
    expected = legacy.standard_normal(3)
    legacy.set_state(state)
    assert_same_bits(legacy.standard_normal(3), expected)


@pytest.mark.parametrize("seed", [lambda: opake.Philox4x32(3), lambda: opake.default_rng(3)])
def test_dask(seed):
    drawn = dask.array.random.default_rng(seed()).standard_normal(20, chunks=10).compute()
    expected = [child.standard_normal(10) for child in opake.default_rng(3).spawn(2)]
    assert_same_bits(drawn, np.hstack(expected))
