"""The errors that docs/spec/closed-forms.md states. The backends equal the reference."""

import mpmath as mp
import numpy as np
import pytest

from tests.laws.goodness import ulps
from tests.reference import closed_forms

RNG = np.random.default_rng(0)
WORDS = RNG.integers(2**64, size=3000, dtype=np.uint64)
SHORT = WORDS[:500] >> RNG.integers(64, size=500, dtype=np.uint64)
PAIRS = np.concatenate([WORDS, SHORT, ~SHORT, SHORT ^ 2**63])
NEGATIVE = -np.concatenate(
    [RNG.uniform(0, 2, 2000), RNG.uniform(0, 700, 500), 2.0 ** RNG.uniform(-1000, 0, 500)]
)


def uniform(pair):
    return (pair + 0.5) / 2**64


def log_one_minus_exp(x):
    return mp.log1p(-mp.exp(x)) if x < -1 else mp.log(-mp.expm1(x))


@pytest.mark.parametrize(
    ("function", "exact", "points", "most"),
    [
        (closed_forms.expm1, mp.expm1, np.r_[NEGATIVE, -NEGATIVE, -1e300, 5e-324, 709.78], 3),
        (closed_forms.ln1mexp, log_one_minus_exp, NEGATIVE, 5),
        (closed_forms.unit_exponential, lambda w: -mp.log(uniform(w)), PAIRS, 4),
        (closed_forms.tan, lambda w: -mp.cot(mp.pi * uniform(w)), PAIRS, 5),
    ],
    ids=["expm1", "ln1mexp", "E", "tan"],
)
def test_error_in_last_places(function, exact, points, most):
    with mp.workdps(60):
        assert ulps(function(points), [exact(mp.mpf(x)) for x in points.tolist()]) <= most
