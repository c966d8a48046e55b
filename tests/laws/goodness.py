"""Seeded goodness-of-fit tests. Each gives a p-value, which must exceed `SIGNIFICANCE`."""

import numpy as np
from scipy import stats

SIGNIFICANCE = 1e-4
COUNT = 2**19


def chi_square(observed, expected):
    """Neighbouring cells are joined until each expects at least 10."""
    ends, held = [], 0
    for cell, amount in enumerate(expected, 1):
        if (held := held + amount) >= 10:
            ends.append(cell)
            held = 0
    starts = [0, *ends[:-1]]
    observed, expected = np.add.reduceat(observed, starts), np.add.reduceat(expected, starts)
    assert len(expected) > 1, "the law is all in one cell"
    return stats.chi2.sf(((observed - expected) ** 2 / expected).sum(), len(expected) - 1)


def fit(samples, cdf):
    """For any law, continuous or not. `cdf(x)` is the chance of a value of at most `x`.

    The cells' edges are quantiles of one half of the samples, closer together in both tails, and
    the other half is counted. A coarse and a fine partition each get half the significance.
    """
    samples = np.ravel(samples)
    assert not np.isnan(samples).any()
    pilot, counted = np.sort(samples[::2]), np.sort(samples[1::2])
    tails, chances = 2.0 ** -np.arange(5, np.log2(len(pilot)) - 4), []
    for cells in (8, 128):
        shares = np.concatenate([np.arange(1, cells) / cells, tails, 1 - tails])
        edges = np.unique(pilot[(shares * len(pilot)).astype(int)])
        observed = np.diff([0, *np.searchsorted(counted, edges, "right"), len(counted)])
        below = np.asarray(cdf(edges), float)
        chances.append(chi_square(observed, len(counted) * np.diff([0, *below, 1])))
    return min(1, 2 * min(chances))


def assert_follows(samples, cdf):
    assert fit(samples, cdf) > SIGNIFICANCE


def ulps(actual, exact):
    """The largest error against mpmath's values, in last places of float64."""
    pairs = zip(np.ravel(actual), exact, strict=True)
    return max(float(abs(y - float(x)) / np.spacing(abs(float(y)))) for x, y in pairs)
