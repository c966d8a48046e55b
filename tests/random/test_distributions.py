"""The draws against the mathematics. Keys are fixed, so these never flake."""

import mpmath
import numpy as np
import pytest
from scipy import stats

from opake.random import bernoulli, exponential, integers, key, normal, uniform
from tests import reference

SIGNIFICANCE = 1e-3
WIDE_FLOATS = ["float32", "float64"]


@pytest.mark.parametrize("dtype", WIDE_FLOATS)
@pytest.mark.parametrize(
    ("draw", "parameters", "expected"),
    [
        (uniform, {"low": -2, "high": 3}, stats.uniform(-2, 5)),
        (normal, {"mean": 1, "std": 3}, stats.norm(1, 3)),
        (exponential, {"scale": 2}, stats.expon(0, 2)),
    ],
)
def test_kolmogorov_smirnov(draw, parameters, expected, dtype):
    drawn = draw(key(1), 10**6, dtype=dtype, **parameters).astype(float)
    assert stats.kstest(drawn, expected.cdf).pvalue > SIGNIFICANCE


@pytest.mark.parametrize("span", [6, 999, 3 * 2**30, 3 * 2**62])
def test_integers_have_no_bias(span):
    # Without rejection, a span of 3 * 2**30 would favour one residue modulo 3.
    drawn = integers(key(2), 10**6, high=span, dtype="uint64")
    for thirds in (drawn % 3, drawn // (span // 3)):
        assert stats.chisquare(np.bincount(thirds.astype(int))).pvalue > SIGNIFICANCE


@pytest.mark.parametrize("p", [1e-5, 0.3, 0.999])
def test_coins_come_at_their_rate(p):
    assert stats.binomtest(int(bernoulli(key(3), 10**7, p=p).sum()), 10**7, p).pvalue > SIGNIFICANCE


@pytest.mark.parametrize("dtype", WIDE_FLOATS)
@pytest.mark.parametrize(
    ("draw", "expected"), [(normal, stats.halfnorm), (exponential, stats.expon)]
)
def test_tail_counts(draw, expected, dtype):
    sizes = abs(draw(key(4), 2 * 10**7, dtype=dtype))
    for rate in (1e-3, 1e-5, 1e-6):
        beyond = int((sizes > expected.isf(rate)).sum())
        assert stats.binomtest(beyond, sizes.size, rate).pvalue > SIGNIFICANCE


def test_the_two_normals_of_a_pair_are_independent():
    cells = (stats.norm.cdf(normal(key(5), (10**6, 2), dtype="float64")) * 16).astype(int)
    assert stats.chisquare(np.bincount(cells @ [16, 1])).pvalue > SIGNIFICANCE


@pytest.mark.parametrize("dtype", WIDE_FLOATS)
def test_values_are_within_5_ulp_of_the_real_formulas(dtype):
    index, turn = np.arange(2000), 2**24 if dtype == "float32" else 2**52
    u, angle = reference.normal_inputs(6, 0, index, dtype)
    with mpmath.workprec(120):
        normals = [
            mpmath.sqrt(-2 * mpmath.log(float(u[i])))
            * (mpmath.sinpi if i % 2 else mpmath.cospi)(mpmath.mpf(2 * int(angle[i]) + 1) / turn)
            for i in index
        ]
        logs = [-mpmath.log(float(x)) for x in reference.exponential_input(6, 0, index, dtype)]
        for draw, exact in ((normal, normals), (exponential, logs)):
            drawn = draw(key(6), index.size, dtype=dtype)
            errors = [float(abs(float(x) - y)) for x, y in zip(drawn, exact, strict=True)]
            assert (errors <= 5 * np.spacing(abs(drawn))).all()
