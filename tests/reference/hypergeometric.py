"""hypergeometric, as docs/spec/hypergeometric.md gives it."""

import math

import numpy as np

from tests.reference.counts import deviance, reject, search, stirling
from tests.reference.planes import draws, ln1p
from tests.reference.stream import exp


def _sum(a, b, c, d):
    return (a + b) + (c + d)


def _product(a, b, c, d):
    return (a * b) * (c * d)


def search_total(r, n, t):
    a, b, c = t - r + 1, t - n + 1, t - r - n + 1
    logs = r * ln1p(n / b) + n * ln1p(r / a) - (c - 0.5) * ln1p(r * n / ((t + 1) * c))
    remainders = (stirling(t + 1) - stirling(a)) + (stirling(c) - stirling(b))
    return exp(logs + remainders) * (1 - (16 + 64 * (r * n / np.maximum(t, 1))) * 2.0**-53)


def searched(pair, r, n, t):
    return search(pair, search_total(r, n, t), lambda k: (r - k) * (n - k) / (t - r - n + 1 + k))


def split_mean(r, n, t):
    whole = np.rint(r * n / t) - 2
    rows = np.array([r, n, whole, t]).T.astype(np.int64).tolist()
    return whole, np.array([a * b - c * d for a, b, c, d in rows], float) / t


def sigma_and_p(r, n, t, mean):
    return np.sqrt(mean * (1 - r / t) * ((t - n) / (t - 1))), r / t + n / t - 2 * (r / t * (n / t))


def chance(step, r, n, t, whole, fraction):
    k, margins = whole + step, np.array([r, n, t - r, t - n]) + 2
    d = step + ((1 - fraction) - (2 * (r + n + 2) - 4 * (whole + fraction)) / (t + 4))
    possible = (k >= 0) & (k <= np.minimum(r, n))
    cells = np.where(possible, np.array([k, r - k, n - k, t - r - n + k]) + 1, 1)
    terms = stirling(cells) + deviance(cells, np.where(possible, [d, -d, -d, d], 0))
    power = exp((_sum(*stirling(margins)) - stirling(t + 4)) - _sum(*terms))
    divisor = _product(*(margins - 1)) * np.sqrt(_product(*margins) * (t + 4) * math.tau)
    factor = _product(t + 1, t + 2, t + 3, t + 4) / divisor
    return np.where(possible, power * np.sqrt(_product(*cells)) * factor, 0)


def _rejected(pairs, r, n, t):
    whole, fraction = split_mean(r, n, t)
    law = np.array([r, n, t, whole, fraction])
    sigma, p = sigma_and_p(r, n, t, whole + fraction)
    return whole + reject(pairs, fraction, sigma, p, lambda step, at: chance(step, *law[:, at]))


def hypergeometric_count(pairs, ngood, nbad, nsample):
    """The arguments are flat arrays of int64 or uint64."""
    ngood, nbad, nsample = (each.astype(float) for each in (ngood, nbad, nsample))
    t = ngood + nbad
    r, n = np.minimum(ngood, nbad), np.minimum(nsample, t - nsample)
    small, k = r * n / np.maximum(t, 1) < 32, np.zeros(len(t))
    k[small] = searched(pairs[small](0), r[small], n[small], t[small])
    k[~small] = _rejected(pairs[~small], r[~small], n[~small], t[~small])
    k = np.where(n < nsample, r - k, k)
    return np.where(r < ngood, nsample - k, k).astype(np.uint64)


@draws("int64", integers=["ngood", "nbad", "nsample"])
def hypergeometric(pairs, dtype, ngood, nbad, nsample):
    return hypergeometric_count(pairs, ngood, nbad, nsample)


DRAWS = {"hypergeometric": hypergeometric}
