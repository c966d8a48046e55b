"""The laws of the closed forms that give floats, against SciPy and mpmath."""

import mpmath as mp
import numpy as np
import pytest
from scipy import special, stats

import opake.random
from opake.exceptions import ConfigurationError
from opake.random import key
from tests.laws.goodness import COUNT, SIGNIFICANCE, assert_follows, fit
from tests.random.test_extreme_words import elements_of

LARGEST, NAN, INF = np.finfo(float).max, np.nan, np.inf
EVERY_SIZE = np.append(2.0 ** np.arange(-1074, 1024), LARGEST)
PLACED = ["laplace", "logistic", "gumbel", "cauchy"]

LAWS = {
    "laplace": stats.laplace,
    "logistic": stats.logistic,
    "gumbel": stats.gumbel_r,
    "cauchy": stats.cauchy,
    "rayleigh": stats.rayleigh,
    "pareto": lambda a: stats.lomax(c=a),
    "weibull": lambda a: stats.weibull_min(c=a),
    "power": stats.powerlaw,
    "lognormal": lambda mean, sigma: stats.lognorm(sigma, scale=np.exp(mean)),
    "wald": lambda mean, scale: stats.invgauss(mean / scale, scale=scale),
    "triangular": lambda left, mode, right: stats.triang(
        (mode - left) / (right - left), left, right - left
    ),
}
SETTINGS = {
    **{name: {"loc": [0, -3, 1e5], "scale": [1e-300, 2.5, 1e280]} for name in PLACED},
    "rayleigh": {"scale": [1e-300, 2.5, 1e300]},
    "pareto": {"a": [0.03, 3, 1e20, 1e290]},
    "weibull": {"a": [0.03, 1, 3.5, 1e9]},
    "power": {"a": [0.03, 1, 3.5, 1e9]},
    "lognormal": {"mean": [0.5, -600, 0], "sigma": [0.7, 1e-6, 100]},
    "wald": {"mean": [1, 3, 1e-200, 1e12, 1e300], "scale": [2, 0.01, 1e-196, 1, 1e290]},
    "triangular": {
        "left": [-1, 2, -5, -8e307, 0],
        "mode": [0, 2, 0, 1e307, 1e-300],
        "right": [3, 3, 0, 8e307, 3e-300],
    },
}
CASES = [
    (name, dict(zip(columns, row, strict=True)))
    for name, columns in SETTINGS.items()
    for row in zip(*columns.values(), strict=True)
]


def draw(name, shape=COUNT, **parameters):
    return getattr(opake.random, name)(key(1), shape, dtype="float64", **parameters)


def cdf_of(name, parameters):
    return LAWS[name](**parameters).cdf


@pytest.mark.parametrize(("name", "parameters"), CASES)
def test_law(name, parameters):
    assert_follows(draw(name, **parameters), cdf_of(name, parameters))


@pytest.mark.parametrize("name", SETTINGS)
def test_parameters_that_differ_from_element_to_element(name):
    rng, columns = np.random.default_rng(0), SETTINGS[name]
    picks = rng.integers(min(map(len, columns.values())), size=COUNT // 4)
    parameters = {each: np.array(values, float)[picks] for each, values in columns.items()}
    assert_follows(cdf_of(name, parameters)(draw(name, None, **parameters)), lambda u: u)


def test_a_slightly_wrong_scale_is_noticed():
    assert fit(draw("gumbel", scale=1.015), stats.gumbel_r.cdf) < SIGNIFICANCE


@pytest.mark.parametrize("mean", [1e30, 2.0**399, 2.0**401, LARGEST])
def test_wald_with_a_huge_mean_is_levy(mean):
    assert_follows(draw("wald", mean=mean, scale=1), stats.levy.cdf)


def test_wald_with_a_huge_scale_is_normal():
    assert_follows((draw("wald", mean=1, scale=1e20) - 1) * 1e10, special.ndtr)


@pytest.mark.parametrize("distance", [0, 1, 12345, 2**30 + 1, 2**45 + 1, 2**62 + 1])
@pytest.mark.parametrize(
    ("name", "parameters", "quantile"),
    [
        ("logistic", {}, lambda u: mp.log(u / (1 - u))),
        ("gumbel", {}, lambda u: -mp.log(-mp.log(u))),
        ("cauchy", {}, lambda u: -mp.cot(mp.pi * u)),
        ("rayleigh", {}, lambda u: mp.sqrt(-2 * mp.log(u))),
        ("pareto", {"a": 2}, lambda u: 1 / mp.sqrt(u) - 1),
        ("weibull", {"a": 0.5}, lambda u: mp.log(u) ** 2),
        ("power", {"a": 2}, mp.sqrt),
        (
            "triangular",
            {"left": -1, "mode": -1, "right": 0},
            lambda u: -mp.sqrt(1 - u),
        ),
    ],
)
def test_both_tails_resolve_every_pair(name, parameters, quantile, distance):
    pairs = distance, 2**64 - 1 - distance
    words = tuple(word for pair in pairs for word in divmod(pair, 2**32))
    drawn = elements_of(words, getattr(opake.random, name), "float64", **parameters)
    with mp.workdps(50):
        exact = [float(quantile((pair + mp.mpf(0.5)) / 2**64)) for pair in pairs]
    np.testing.assert_allclose(drawn, exact, rtol=3e-14)


def test_laplace_reaches_equally_far_on_both_sides():
    drawn = elements_of((0, 0, 2**31, 0), opake.random.laplace, "float64")
    np.testing.assert_allclose(drawn, np.array([-65, 65]) * np.log(2), rtol=1e-15)


def swept(name, **parameters):
    return draw(name, (20, *np.broadcast(*parameters.values()).shape), **parameters)


@pytest.mark.parametrize("name", [*PLACED, "rayleigh"])
def test_every_scale_multiplies_the_standard_variate(name):
    scale = np.append(EVERY_SIZE, 0)
    with np.errstate(over="ignore"):
        expected = draw(name, (20, scale.size)) * scale
    np.testing.assert_array_equal(swept(name, scale=scale), expected)


@pytest.mark.parametrize("name", PLACED)
def test_every_location_is_added_to_the_standard_variate(name):
    loc = np.append(EVERY_SIZE, -EVERY_SIZE)
    np.testing.assert_array_equal(swept(name, loc=loc), draw(name, (20, loc.size)) + loc)


@pytest.mark.parametrize(
    ("name", "from_standard"),
    [
        ("pareto", lambda x, a: np.expm1(np.log1p(x) / a)),
        ("weibull", lambda x, a: np.exp(np.log(x) / a)),
        ("power", lambda x, a: np.exp(np.log(x) / a)),
    ],
)
def test_every_shape_gives_a_power_of_the_variate_of_shape_one(name, from_standard):
    a = np.append(EVERY_SIZE, INF)
    with np.errstate(over="ignore"):
        expected = from_standard(swept(name, a=np.ones_like(a)), a)
    samples = swept(name, a=a)
    np.testing.assert_allclose(samples, expected, rtol=1e-10, atol=1e-320, equal_nan=False)
    assert ((samples >= 0) & (samples <= (1 if name == "power" else INF))).all()


def test_weibull_of_shape_zero_is_zero():
    assert (swept("weibull", a=[0.0, -0.0]) == 0).all()


@pytest.mark.parametrize(
    ("mean", "sigma"), [(0, np.append(EVERY_SIZE, 0)), (EVERY_SIZE, 1), (-EVERY_SIZE, 1)]
)
def test_every_lognormal_is_infinite_only_where_it_overflows(mean, sigma):
    samples = swept("lognormal", mean=mean, sigma=sigma)
    with np.errstate(over="ignore"):
        expected = np.exp(mean + sigma * np.log(draw("lognormal", samples.shape)))
    np.testing.assert_allclose(samples, expected, rtol=1e-10, atol=1e-320, equal_nan=False)


def test_every_wald_is_near_the_smaller_of_its_parameters():
    mean, scale = EVERY_SIZE[::19, None], np.append(EVERY_SIZE[::17], [LARGEST, INF])
    samples = swept("wald", mean=mean, scale=scale)
    smaller = np.broadcast_to(np.minimum(mean, scale), samples.shape)
    assert (samples >= smaller / 100).all()
    assert (samples / 2.0**60 <= smaller)[smaller < 2.0**960].all()
    assert (samples[..., -1] == mean[:, 0]).all()


@pytest.mark.parametrize("share", [0, 1e-20, 0.3, 1])
def test_every_triangle_holds_its_variates(share):
    sizes = EVERY_SIZE[:-1]
    for left, right in [(0, EVERY_SIZE), (-0.7 * sizes, sizes), (sizes, np.nextafter(sizes, INF))]:
        mode = np.minimum(left + share * (right - left), right)
        samples = swept("triangular", left=left, mode=mode, right=right)
        assert ((left <= samples) & (samples <= right)).all()


@pytest.mark.parametrize(
    ("name", "parameter", "values"),
    [
        *[(name, "loc", [INF, -INF]) for name in PLACED],
        *[(name, "scale", [-1e-300, INF]) for name in [*PLACED, "rayleigh"]],
        ("pareto", "a", [0, -1]),
        ("power", "a", [0, -1]),
        ("weibull", "a", [-1e-300]),
        ("lognormal", "mean", [INF, -INF]),
        ("lognormal", "sigma", [-1e-300, INF]),
        ("wald", "mean", [0, -1, INF]),
        ("wald", "scale", [0, -1]),
        ("triangular", "left", [-INF, 3, 4]),
        ("triangular", "mode", [-2, 4]),
        ("triangular", "right", [INF]),
    ],
)
def test_bad_parameters_are_named(name, parameter, values):
    valid = {each: column[0] for each, column in SETTINGS[name].items()}
    for value in [*values, NAN, [valid[parameter], values[0]]]:
        with pytest.raises(ConfigurationError, match=f"^{parameter} must"):
            draw(name, 2, **valid | {parameter: value})


def test_a_triangle_too_wide_for_float64_is_refused():
    with pytest.raises(ConfigurationError, match=r"^right - left must"):
        draw("triangular", 2, left=-1e308, mode=0, right=1e308)
