"""Hypergeometric counts, by the binomial's two methods (docs/spec/hypergeometric.md)."""

import math

from opake._core.control import Words
from opake._core.distribution import INTEGERS, Parameter, distribution, pinned
from opake._core.dtypes import ElementType
from opake._core.formula import Value, choose, require
from opake._distributions._counting import accepted_step, by_mean, inverted, nearest_whole
from opake._distributions._elementary import exp, log1p, small_real
from opake._distributions._rounding import small_integer, to_real
from opake._distributions._stirling import deviance, stirling_remainder


@distribution(
    Parameter("ngood", "The number of good items, from 0 to ``2**52 - 1``.", kind="integer"),
    Parameter("nbad", "The number of bad items, likewise.", kind="integer"),
    Parameter("nsample", "How many are taken, from 0 to ``ngood + nbad``.", kind="integer"),
    types=INTEGERS,
    pinned=pinned(
        {"ngood": 15, "nbad": 25, "nsample": 12},
        {"ngood": 0, "nbad": 0, "nsample": 0},
        {"ngood": 9, "nbad": 0, "nsample": 4},
        {"ngood": 63, "nbad": 63, "nsample": 63},
        {"ngood": 64, "nbad": 64, "nsample": 64},
        {"ngood": 30, "nbad": 8, "nsample": 29},
        {"ngood": 2000, "nbad": 1000, "nsample": 300},
        {"ngood": 10**8, "nbad": 10**9, "nsample": 9},
        {"ngood": 2**49 - 1, "nbad": 10**15, "nsample": 10**15},
        int64="b7d6280875e2fa6b",
        int8="2058ccc30c9ab6dd",
    ),
)
def hypergeometric(
    element: ElementType, words: Words, ngood: Value, nbad: Value, nsample: Value
) -> Value:
    """Draw the number of good items in a sample that is taken without replacement.

    A count that the type cannot hold becomes the type's largest value.

    Examples
    --------
    >>> round(float(hypergeometric(key(0), 100_000, ngood=15, nbad=25, nsample=12).mean()), 1)
    4.5
    """
    require((ngood >> 52).equals(0), "ngood must lie in [0, 2**52)")
    require((nbad >> 52).equals(0), "nbad must lie in [0, 2**52)")
    require((nsample >= 0) & (nsample <= ngood + nbad), "nsample must lie in [0, ngood + nbad]")
    return hypergeometric_count(words, ngood, nbad, nsample)


def hypergeometric_count(words: Words, ngood: Value, nbad: Value, nsample: Value) -> Value:
    """For integers within the draw's limits, any of which may be 0. It reads 48 pairs."""
    items = ngood + nbad
    counts_bad, counts_left = nbad < ngood, items - nsample < nsample
    # Counting the rarer kind in the smaller part gives a law that starts at 0.
    rare, part = choose(counts_bad, nbad, ngood), choose(counts_left, items - nsample, nsample)
    r, n, t = small_real(rare), small_real(part), to_real(items)
    mean = r * n / t.at_least(1)

    def search() -> Value:
        neither = (t - r) - (n - 1)
        total = exp(_minus_log_of_none(r, n, t)) * (1 - (16 + 64 * mean) * 2.0**-53)
        return inverted(words, total, lambda k: (r - k) * (n - k) / (neither + k))

    def reject() -> Value:
        whole = nearest_whole(mean) - 2
        # The products wrap, but their difference is small, and so exact.
        fraction = to_real(rare * part - small_integer(whole) * items) / t
        return small_integer(whole) + small_integer(_step(words, r, n, t, whole, fraction))

    count = by_mean(words, mean, search, reject, zero=0)
    count = choose(counts_left, rare - count, count)
    return choose(counts_bad, nsample - count, count)


def _minus_log_of_none(r: Value, n: Value, t: Value) -> Value:
    """``-ln P(0)`` by Stirling's formula, arranged so that each term is about the mean."""
    every, common, outside, neither = t + 1, (t - r) + 1, (t - n) + 1, (t - r) - (n - 1)
    logs = r * log1p(n / outside) + n * log1p(r / common)
    logs -= (neither - 0.5) * log1p(r * n / (every * neither))
    s = [stirling_remainder(each) for each in (every, common, neither, outside)]
    return logs + ((s[0] - s[1]) + (s[2] - s[3]))


def _step(words: Words, r: Value, n: Value, t: Value, whole: Value, fraction: Value) -> Value:
    """How far the count lies from `whole`, which is `fraction` below the mean."""
    mean, rare_share, part_share = whole + fraction, r / t, n / t
    sigma = (mean * (1 - rare_share) * ((t - n) / (t - 1))).sqrt()
    p = (rare_share + part_share) - 2 * (rare_share * part_share)  # of a binomial with this skew

    # By way of a two-by-two table with one more item in each cell, so that none is empty.
    margins, more = [r + 2, n + 2, (t - r) + 2, (t - n) + 2], t + 4
    remainder = _sum([stirling_remainder(m) for m in margins]) - stirling_remainder(more)
    divisor = _product([m - 1 for m in margins]) * (_product(margins) * more * math.tau).sqrt()
    factor = _product([t + 1, t + 2, t + 3, more]) / divisor
    shift = (1 - fraction) - (2 * ((r + n) + 2) - 4 * mean) / more

    def chance_of(step: Value) -> Value:
        k, excess = whole + step, step + shift
        cells = [k + 1, (r + 1) - k, (n + 1) - k, ((t - r) - (n - 1)) + k]
        signed = zip(cells, [excess, -excess, -excess, excess], strict=True)
        exponent = remainder - _sum([stirling_remainder(x) + deviance(x, d) for x, d in signed])
        chance = exp(exponent) * _product(cells).sqrt() * factor
        return choose((k >= 0) & (k <= r.at_most(n)), chance, 0.0)

    return accepted_step(words, fraction, sigma, p, chance_of)


def _sum(four: list[Value]) -> Value:
    return (four[0] + four[1]) + (four[2] + four[3])


def _product(four: list[Value]) -> Value:
    return (four[0] * four[1]) * (four[2] * four[3])
