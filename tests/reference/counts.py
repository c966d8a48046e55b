"""Poisson and binomial counts and their mixtures, as docs/spec/counts.md gives them."""

import math
from fractions import Fraction

import numpy as np

from tests.reference.gammas import raised_gamma, standard_gamma
from tests.reference.planes import draws, first_accepted, ln, ln1p, ln1pmx, unit
from tests.reference.stream import exp, polynomial, u64

K = 0.5 / math.pi


def stirling(x):
    r = 1 / x
    return r * polynomial("STIRLING_N", r * r) / polynomial("STIRLING_D", r * r)


def deviance(x, d):
    return -x * ln1pmx(-d * (1 / x))


def search(pair, total, growth):
    left, term, count = unit(pair) * total, 1.0, np.zeros(len(pair), np.uint64)
    for k in range(128):
        left, term = (left - term) * (k + 1), term * growth(k)
        if not (left >= 0).any():
            break
        count += left >= 0
    return count


def hat(sigma, p):
    """`a`, `b` and the height."""
    b = 1.15 + 2.53 * sigma
    return (0.0248 * b - 0.0873) + 0.01 * p, b, 1.125 + 1.46 * (1 / b)


def reject(pairs, fraction, sigma, p, chance):
    """`chance(step, picked)` is the law of the picked elements."""
    hats = np.array(hat(sigma, p))

    def attempt(n, left):
        (a, b, height), w = hats[:, left], pairs[left](2 * n)
        s = ((w >> 11) % 2**52 + 0.5) * 2.0**-53
        r = 1 / s
        size = (2 * a * r + b) * (0.5 - s)
        step = ((fraction[left] + np.where(w >> 63, -size, size)) + 1.5 * 2**52) - 1.5 * 2**52
        room = chance(step, left) * (a * (r * r) + b) * (2048 / height) - (w % 2048).astype(float)
        return unit(pairs[left](2 * n + 1)) < room, step

    return first_accepted(attempt, np.zeros(len(sigma)), 24)


def poisson_search(pair, lam):
    return search(pair, exp(lam) * (1 - (8 + 4 * lam) * 2.0**-53), lambda k: lam)


def poisson_chance(step, lam):
    whole = np.floor(lam)
    x = whole + (step + 1)
    inside = np.maximum(x, 1)
    power = exp(-(stirling(inside) + deviance(inside, (step + 1) - (lam - whole))))
    return np.where(x >= 1, power * np.sqrt(inside) * (math.sqrt(K) / lam), 0)


def _poisson_terms(pairs, lam):
    """Two reals whose exact sum is the count."""
    small = lam < 32
    whole, step, large = np.where(small, 0, np.floor(lam)), np.zeros(len(lam)), lam[~small]
    step[small] = poisson_search(pairs[small](0), lam[small])
    step[~small] = reject(
        pairs[~small],
        large - np.floor(large),
        np.sqrt(large),
        0,
        lambda step, picked: poisson_chance(step, large[picked]),
    )
    return whole, step


def _exact_sums(wholes, steps):
    pairs = zip(wholes.tolist(), steps.tolist(), strict=True)
    return u64([min(int(whole) + int(step), 2**64 - 1) for whole, step in pairs])


def poisson_count(pairs, lam):
    return _exact_sums(*_poisson_terms(pairs, np.minimum(lam, 2.0**65)))


def real_poisson(pairs, lam):
    return np.add(*_poisson_terms(pairs, lam))


def binomial_search(pair, n, p):
    trials = n.astype(float)
    total = exp(-trials * ln1p(-p)) * (1 - (8 + 24 * (trials * p)) * 2.0**-53)
    return search(pair, total, lambda k: (trials - k) * (p / (1 - p)))


def split_mean(n, p):
    high, low = (n - n % 2048).astype(float), (n % 2048).astype(float)
    factors = list(zip(high.tolist(), p.tolist(), strict=True))
    errors = {(h, c): float(Fraction(h) * Fraction(c) - Fraction(h * c)) for h, c in set(factors)}
    whole = np.floor(high * p)
    return whole, ((high * p - whole) + [errors[each] for each in factors]) + low * p


def binomial_chance(step, n, p, whole, fraction):
    trials, q = n.astype(float), 1 - p
    x, y, d = whole + (step + 1), (trials - whole) - (step - 1), step + ((q - p) - fraction)
    possible, m = (x >= 1) & (y >= 1), trials + 2
    x, y, d = (np.where(possible, each, 1) for each in (x, y, d))
    power = exp((stirling(m) - (stirling(x) + stirling(y))) - (deviance(x, d) + deviance(y, -d)))
    factor = np.sqrt(m * K) / (m * (trials + 1) * (p * q))
    return np.where(possible, power * np.sqrt(x * y) * factor, 0)


def _binomial_by_rejection(pairs, n, p):
    whole, fraction = split_mean(n, p)

    def chance(step, picked):
        return binomial_chance(step, n[picked], p[picked], whole[picked], fraction[picked])

    sigma = np.sqrt(n.astype(float) * p * (1 - p))
    return _exact_sums(whole, reject(pairs, fraction, sigma, p, chance))


def binomial_count(pairs, n, p):
    """`n` is an array of int64 or uint64."""
    rarer, count = np.minimum(p, 1 - p), np.zeros(len(n), np.uint64)
    small = n.astype(float) * rarer < 32
    count[small] = binomial_search(pairs[small](0), n[small], rarer[small])
    count[~small] = _binomial_by_rejection(pairs[~small], n[~small], rarer[~small])
    return np.where(p > 0.5, n.astype(np.uint64) - count, count)


@draws("int64")
def poisson(pairs, dtype, lam):
    return poisson_count(pairs, lam)


@draws("int64", integers=["n"])
def binomial(pairs, dtype, n, p):
    return binomial_count(pairs, n, p)


@draws("int64")
def negative_binomial(pairs, dtype, n, p):
    return poisson_count(pairs.part(1, 2), standard_gamma(pairs.part(0, 2), n) * (1 - p) / p)


@draws("float32")
def noncentral_chisquare(pairs, dtype, df, nonc):
    return 2 * standard_gamma(pairs.part(0, 2), df / 2 + real_poisson(pairs.part(1, 2), nonc / 2))


@draws("float32")
def noncentral_f(pairs, dtype, dfnum, dfden, nonc):
    above, below = pairs.part(0, 3), pairs.part(1, 3)
    a, b = dfnum / 2 + real_poisson(pairs.part(2, 3), nonc / 2), dfden / 2
    x, y, m = raised_gamma(above, a), raised_gamma(below, b), np.minimum(dfnum, dfden)
    s = np.where(a < 1, ln(unit(above(0))) * (m / dfnum), 0)
    t = np.where(b < 1, ln(unit(below(0))) * (m / dfden), 0)
    boosted = exp(((ln(x) - ln(y)) + (ln(dfden) - ln(dfnum))) + 2 * (s - t) / m)
    return np.where((a >= 1) & (b >= 1), (x / dfnum) / (y / dfden), boosted)


DRAWS = {
    draw.__name__: draw
    for draw in (poisson, binomial, negative_binomial, noncentral_chisquare, noncentral_f)
}
