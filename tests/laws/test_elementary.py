"""The errors that the specification states for its functions. The backends equal the reference."""

import mpmath as mp
import numpy as np
import pytest

from tests import reference
from tests.laws.goodness import ulps
from tests.reference import planes

RNG = np.random.default_rng(0)
WHOLE_RANGE = 2.0 ** np.concatenate([RNG.uniform(-1074, 1023, 1000), RNG.uniform(-2, 2, 2000)])
PAST_MINUS_ONE = np.concatenate(
    [
        RNG.uniform(-1, 2, 2000),
        -(2.0 ** RNG.uniform(-60, 0, 500)),
        2.0 ** RNG.uniform(-60, 900, 500),
    ]
)


@pytest.mark.parametrize(
    ("function", "exact", "points", "most"),
    [
        (reference.exp, mp.exp, RNG.uniform(-745, 709, 3000), 2),
        (planes.ln, mp.log, WHOLE_RANGE, 3),
        (planes.ln1p, mp.log1p, PAST_MINUS_ONE, 4),
        (planes.ln1pmx, lambda x: mp.log1p(x) - x, PAST_MINUS_ONE, 16),
        (
            planes.upper_quantile,
            lambda p: mp.sqrt(2) * mp.erfinv(1 - 2 * p),
            np.concatenate([RNG.uniform(0, 0.5, 400), 2.0 ** RNG.uniform(-54, -5, 200)]),
            8,
        ),
    ],
    ids=["exp", "ln", "ln1p", "ln1pmx", "Q"],
)
def test_error_in_last_places(function, exact, points, most):
    with mp.workdps(50):
        assert ulps(function(points), [exact(mp.mpf(x)) for x in points.tolist()]) <= most
