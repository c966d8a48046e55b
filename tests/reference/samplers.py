"""docs/spec/samplers.md. Each function lists every example's place, and gives a run's batches."""

import functools
import math
from collections import defaultdict

import mpmath
import numpy as np

from tests import reference
from tests.reference import stream


def folded(seed, *data):
    return functools.reduce(stream.fold_in, data, seed)


def order(seed, n):
    return stream.permutation(folded(seed, "order"), 0, n, np.arange(n)).tolist()


def skipped(seed, n, rate):
    with mpmath.workdps(80):
        hazard = float(-mpmath.log1p(-mpmath.mpf(rate)))
    waits = stream.exponential(seed, 0, np.arange(n + 1), "float64")
    members = np.cumsum(np.floor(waits / hazard) + 1) - 1
    return members[members < n].astype(int).tolist()


def bins(seed, n, count):
    def halved(examples, first, end):
        if end - first == 1:
            return [examples]
        middle, place = (first + end) // 2, stream.indices(1)
        chances = {"n": len(examples), "p": (middle - first) / (end - first)}
        (left,) = reference.binomial(folded(seed, "counts"), middle, place, "int64", **chances)
        return halved(examples[:left], first, middle) + halved(examples[left:], middle, end)

    return halved(order(seed, n), 0, count)


def balls_in_bins(seed, n, steps, num_bins):
    dealt = bins(folded(seed, "opake.dpftrl.balls_in_bins"), n, num_bins)
    return [sorted(dealt[step % num_bins]) for step in range(steps)]


def cyclic_poisson(seed, n, steps, sample_rate, bands, partition):
    seed = folded(seed, "opake.dpftrl.cyclic_poisson")
    equal = np.reshape(order(seed, n)[: n - n % bands], (bands, -1)).tolist()
    groups = (equal if partition == "equal" else bins(seed, n, bands)) * steps
    return [
        sorted(group[i] for i in skipped(folded(seed, "step", step), len(group), sample_rate))
        for step, group in enumerate(groups[:steps])
    ]


def b_min_sep(seed, n, steps, bands, sampling_prob):
    seed, p = folded(seed, "opake.dpftrl.b_min_sep"), sampling_prob
    lots = stream.uniform(folded(seed, "wait"), np.arange(n), 0, "float64")
    waits = np.floor(lots / (p / (1 + (bands - 1) * p))) + 1
    free_from, batches = np.where(waits < bands, waits, 0), []
    for step in range(steps):
        batches.append(
            [i for i in skipped(folded(seed, "step", step), n, p) if free_from[i] <= step]
        )
        free_from[batches[-1]] = step + bands
    return batches


def k_out_of_t(seed, n, steps, k, t, allocation):
    seed = folded(seed, "opake.dpsgd.k_out_of_t", allocation)
    if allocation == "total":
        return _halved(seed, {k: list(range(n))}, 0, t)
    lengths = [t // k + (block >= k - t % k) for block in range(k)]
    return [
        sorted(each)
        for j, length in enumerate(lengths)
        for each in bins(folded(seed, j), n, length)
    ]


def _halved(seed, groups, first, end):
    if end - first == 1:
        return [sorted(groups.get(1, []))]
    middle, halves = (first + end) // 2, [defaultdict(list), defaultdict(list)]
    left, right = middle - first, end - middle
    for c, examples in sorted(groups.items()):
        own, numbers = folded(seed, middle, c), range(max(0, c - right), min(c, left) + 1)
        chances = [
            math.comb(left, j) * math.comb(right, c - j) / math.comb(end - first, c)
            for j in numbers
        ]
        given = {"n": len(examples), "pvals": chances}
        (sizes,) = reference.multinomial(
            folded(own, "counts"), 0, stream.indices(1), "int64", **given
        )
        shuffled = [examples[i] for i in order(own, len(examples))]
        for j, size in zip(numbers, sizes, strict=True):
            for half, count in zip(halves, (j, c - j), strict=True):
                if count and size:
                    half[count] += shuffled[:size]
            del shuffled[:size]
    return _halved(seed, halves[0], first, middle) + _halved(seed, halves[1], middle, end)
