"""truncated_normal's law and functions, against SciPy and mpmath."""

import itertools

import ml_dtypes
import mpmath as mp
import numpy as np
import pytest
from scipy import special, stats

from opake.exceptions import ConfigurationError
from opake.random import key, truncated_normal
from tests.laws.goodness import COUNT, SIGNIFICANCE, assert_follows, chi_square, fit, ulps
from tests.reference.truncated_normal import tail_chance, wide_quantile

INF, LARGEST = np.inf, np.finfo(float).max
NARROW_TYPES = ["float32", "float16", "bfloat16"]
BOUNDS = [
    *[(-2, 2), (-INF, INF), (0, INF), (-INF, -1), (-5, 0.5)],
    *[(2.999, INF), (3, INF), (-INF, -3), (2.999, 3.125), (3, 3.33), (3, 3.34)],
    *[(0, 0.125), (0, 0.124), (-0.04, 0.08), (-3, -2.9), (40, 41), (-40.02, -40)],
]


def drawn(low, high, mean=0, std=1, dtype="float64", shape=COUNT):
    return truncated_normal(key(1), shape, low=low, high=high, mean=mean, std=std, dtype=dtype)


def exact_cdf(low, high, mean=0, std=1):
    @np.vectorize
    @mp.workdps(80)
    def cdf(x):
        a, z, b = ((mp.mpf(float(each)) - mean) / std for each in (low, x, high))
        a, z, b = (mp.ncdf(-each if a > 0 else each) for each in (a, z, b))
        return float((z - a) / (b - a))

    return cdf


@pytest.mark.parametrize(("a", "b"), BOUNDS)
def test_law(a, b):
    assert_follows(drawn(2 * a + 1, 2 * b + 1, 1, 2), stats.truncnorm(a, b, 1, 2).cdf)


@pytest.mark.parametrize(
    "parameters",
    [
        (1e6, INF, 0, 1),
        (-1e6 - 1e-6, -1e6, 0, 1),
        (1, 1 + 1e-9, 0, 1),
        (-1e-40, 2e-40, 0.5, 1),
        (0, 1, -1e18, 1),
        (-INF, 0, 1e40, 1e10),
        (1e15 - 1e7, 1e15 + 3e6, 1e15, 1e7),
        (-1.7e308, 1.7e308, -1e308, 1e308),
        (-1e308, 1e308, -1.7e308, 2e307),
        (0, 1e-310, 0, 1e-310),
    ],
)
def test_extreme_parameters_keep_the_law(parameters):
    assert_follows(drawn(*parameters), exact_cdf(*parameters))


def test_bounds_that_differ_from_element_to_element():
    a, b = np.random.default_rng(0).choice(BOUNDS, COUNT // 8).T
    assert_follows(stats.truncnorm.cdf(drawn(a, b, shape=None), a, b), lambda u: u)


def test_a_slightly_wrong_std_is_noticed():
    assert fit(drawn(3, INF, std=1.01), stats.truncnorm(3, INF).cdf) < SIGNIFICANCE


@pytest.mark.parametrize("dtype", NARROW_TYPES)
@pytest.mark.parametrize("start", [1, -5, 0])
def test_each_number_within_the_bounds_gets_the_values_nearest_to_it(dtype, start):
    limits = ml_dtypes.finfo(dtype)
    step = {1: limits.eps, -5: 4 * limits.eps, 0: limits.smallest_subnormal}[start]
    points = start + float(step) * np.array([0.2, 1, 2, 3, 4, 4.9])
    low, *numbers, high = points
    values, counts = np.unique(drawn(low, high, dtype=dtype).astype(float), return_counts=True)
    assert values.tolist() == numbers
    below = exact_cdf(low, high)((points[1:-2] + points[2:-1]) / 2)
    assert chi_square(counts, COUNT * np.diff([0, *below, 1])) > SIGNIFICANCE


@pytest.mark.parametrize("dtype", ["float64", *NARROW_TYPES])
def test_every_valid_parameter_stays_finite_and_within_the_bounds(dtype):
    limits = ml_dtypes.finfo(dtype)
    sizes = [5e-324, *10.0 ** np.arange(-300, 301, 60), 0.1, 3, 40, 1e6, LARGEST]
    points = np.array([0, *sizes, *np.negative(sizes)])
    held = np.clip(points, -float(limits.max), float(limits.max)).astype(limits.dtype).astype(float)
    bounds = [
        (low, high)
        for low, high in itertools.product([-INF, *points], [*points, INF])
        if ((low <= held) & (held <= high)).any()
    ]
    low, high = np.transpose(bounds)[..., None, None]
    x = drawn(low, high, points[:, None], [0, *sizes], dtype, None).astype(float)
    assert ((low <= x) & (x <= high) & np.isfinite(x)).all()


def test_no_spread_gives_the_nearest_point():
    assert drawn(1, 2, [0, 1, 1.5, 2, 9], 0, shape=None).tolist() == [1, 1, 1.5, 2, 2]
    assert drawn(3, 3, [0, 3, 1e300], shape=None).tolist() == [3, 3, 3]


def test_attempts_fail_less_than_two_times_in_five():
    near, width = np.meshgrid(np.geomspace(3, 1e4, 50), np.geomspace(1e-6, 10, 2000))
    near, width = np.append(near, near[0]), np.append(width, 1 / near[0])
    ends = special.erfcx(near / 2**0.5), special.erfcx((near + width) / 2**0.5)
    area = (np.pi / 2) ** 0.5 * (ends[0] - np.exp(-width * (near + width / 2)) * ends[1])
    assert (area / np.minimum(width, 1 / near)).min() > 3 / 5


@mp.workdps(60)
def test_errors_in_last_places():
    rng = np.random.default_rng(0)
    for x in [0.0, 13.0, *rng.uniform(0, 13, 500).tolist(), *rng.uniform(0, 1, 300).tolist()]:
        assert ulps(tail_chance(np.array(x)), [mp.ncdf(-x)]) <= 8 + x * x
    p = 2.0 ** rng.uniform(-77, -6, 200)
    exact = [mp.sqrt(2) * mp.erfinv(1 - 2 * mp.mpf(each)) for each in p.tolist()]
    assert ulps(wide_quantile(p), exact) <= 8


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("low", [np.nan, 2, INF, [0, 2]]),
        ("high", [np.nan]),
        ("mean", [np.nan, INF, -INF]),
        ("std", [np.nan, INF, -1e-300, [1, -1]]),
    ],
)
def test_bad_parameters_are_named(name, values):
    for value in values:
        with pytest.raises(ConfigurationError, match=f"^{name} must"):
            truncated_normal(key(0), 2, **{"low": 0, "high": 1, name: value})


@pytest.mark.parametrize(
    ("low", "high", "dtype"),
    [
        (INF, INF, "float64"),
        (-INF, -INF, "float64"),
        (0.1, 0.1, "float32"),
        (1 + 1e-9, 1 + 1e-8, "float32"),
        (1e-60, 1e-50, "float32"),
        (1e308, INF, "float32"),
        (-INF, -65505, "float16"),
        (1.001, 1.007, "bfloat16"),
    ],
)
def test_an_interval_with_no_number_of_the_type_is_refused(low, high, dtype):
    with pytest.raises(ConfigurationError, match=f"^low and high must enclose a finite {dtype}"):
        drawn(low, high, dtype=dtype)
