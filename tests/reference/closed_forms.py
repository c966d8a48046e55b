"""The draws of docs/spec/closed-forms.md."""

import numpy as np

from tests.reference.planes import (
    _logarithm,
    _split,
    draws,
    first_accepted,
    inverted_normal,
    ln,
    ln1p,
)
from tests.reference.stream import COEFFICIENTS, exp, polynomial


def _parts(w):
    return (w >> 32) * 2.0**-32, (w % 2**32 + 0.5) * 2.0**-64


def from_zero(w):
    return np.add(*_parts(w))


def from_one(w):
    coarse, fine = _parts(w)
    return (1 - coarse) - fine


def lnd(x, d):
    m, e = _split(x)
    f = np.where(e == 0, d, m - 1)
    return _logarithm(f / (f + 2), e)


def unit_exponential(w):
    return -lnd(from_zero(w), -from_one(w))


def tan(w):
    (coarse, fine), t = _parts(w), from_zero(w) * from_one(w)
    return ((coarse - 0.5) + fine) * polynomial("TANGENT", t) / t


def _g_and_h(x):
    x = np.clip(x, -700, 710)
    n = np.rint(x * COEFFICIENTS["LOG2_E"][0])
    r = (x - n * COEFFICIENTS["LN2_PARTS"][0]) - n * COEFFICIENTS["LN2_PARTS"][1]
    h = np.ldexp(0.5, n.astype(int))
    return h * (r + (r * r) * (polynomial("COSH", r * r) + r * polynomial("SINH", r * r))), h


def expm1(x):
    g, h = _g_and_h(x)
    return 2 * (g + (h - 0.5))


def ln1mexp(x):
    g, h = _g_and_h(x)
    return lnd(-expm1(x), -2 * (g + h))


def count(x, w):
    fits = x < 2.0**64
    whole = np.floor(np.where(fits, x, 0))
    fresh = np.maximum(np.frexp(whole)[1] - 32, 0).astype(np.uint64)
    return np.where(fits, whole.astype(np.uint64) ^ w % 2**fresh, np.uint64(2**64 - 1))


@draws("float32", loc=0, scale=1)
def laplace(pairs, dtype, loc, scale):
    size = unit_exponential(2 * pairs(0))
    return loc + scale * np.where(pairs(0) < 2**63, -size, size)


@draws("float32", loc=0, scale=1)
def logistic(pairs, dtype, loc, scale):
    return loc + scale * ln(from_zero(pairs(0)) / from_one(pairs(0)))


def standard_gumbel(w):
    return -ln(unit_exponential(w))


@draws("float32", loc=0, scale=1)
def gumbel(pairs, dtype, loc, scale):
    return loc + scale * standard_gumbel(pairs(0))


@draws("float32", loc=0, scale=1)
def cauchy(pairs, dtype, loc, scale):
    return loc + scale * tan(pairs(0))


@draws("float32", scale=1)
def rayleigh(pairs, dtype, scale):
    return scale * np.sqrt(2 * unit_exponential(pairs(0)))


@draws("float32")
def pareto(pairs, dtype, a):
    return expm1(unit_exponential(pairs(0)) * (1 / a))


@draws("float32")
def weibull(pairs, dtype, a):
    exponent = np.minimum(1 / a, np.finfo(float).max)
    return np.where(a == 0, 0, exp(ln(unit_exponential(pairs(0))) * exponent))


@draws("float32")
def power(pairs, dtype, a):
    return np.minimum(exp(-unit_exponential(pairs(0)) * (1 / a)), 1)


@draws("float32", mean=0, sigma=1)
def lognormal(pairs, dtype, mean, sigma):
    return exp(mean + sigma * inverted_normal(pairs(0)))


@draws("float32")
def triangular(pairs, dtype, left, mode, right):
    w, width = pairs(0), right - left
    below, above = (mode - left) / width, (right - mode) / width
    rising = left + width * np.sqrt(from_zero(w) * below)
    falling = right - width * np.sqrt(from_one(w) * above)
    rises = from_zero(w) <= below
    return np.select([rises & (rising < mode), ~rises & (falling > mode)], [rising, falling], mode)


@draws("float32")
def wald(pairs, dtype, mean, scale):
    c, z = np.minimum(mean, scale * 2.0**400), inverted_normal(pairs(0))
    y = (z * z) * (0.5 * (c / scale))
    q = 1 + (y + np.sqrt(y * (y + 2)))
    return np.where(from_zero(pairs(1)) * (1 + q) < 1, c * q, c / q)


@draws("int64")
def rademacher(pairs, dtype):
    return np.where(pairs(0) >= 2**63, 1, -1).astype(float if "float" in dtype else int)


@draws("int64")
def geometric(pairs, dtype, p):
    rate = np.where(p == 1, 0, 1 / ln1p(-p))
    return count(1 - unit_exponential(pairs(0)) * rate, pairs(1))


@draws("int64")
def logseries(pairs, dtype, p):
    x = 1 - unit_exponential(pairs(0)) / ln1mexp(from_zero(pairs(1)) * ln1p(-p))
    return count(np.where(from_zero(pairs(0)) > p, 1, x), pairs(2))


@draws("int64")
def zipf(pairs, dtype, a):
    bound = expm1((1 - a) * (2 * COEFFICIENTS["HALF_LN2_64"][0]))

    def attempt(n, left):
        own, exponent = pairs[left], a[left]
        x = 1 + expm1(np.minimum(unit_exponential(own(2 * n + 1)) * (1 / (exponent - 1)), 45))
        k = np.floor(x)
        level = from_zero(own(2 * n + 2)) * k * expm1((1 - exponent) * ln1p(1 / k))
        return (k == 1) | (level >= bound[left]), x

    return count(first_accepted(attempt, np.ones_like(a), 32), pairs(0))


_FLOATS = laplace, logistic, gumbel, cauchy, rayleigh, pareto, weibull, power, lognormal, triangular
DRAWS = {draw.__name__: draw for draw in (*_FLOATS, wald, rademacher, geometric, logseries, zipf)}
