"""Binomial counts, by inversion for a small mean and by transformed rejection for a large one."""

import math

from opake._core.control import Words
from opake._core.distribution import INTEGERS, Parameter, distribution, pinned
from opake._core.dtypes import ElementType
from opake._core.formula import Value, choose, require
from opake._distributions._counting import accepted_step, by_mean, flushed, inverted
from opake._distributions._elementary import exp, log1p, small_real
from opake._distributions._rounding import floor, small_integer, to_count, to_real
from opake._distributions._rules import require_probability
from opake._distributions._stirling import deviance, stirling_remainder


@distribution(
    Parameter("n", "The number of trials, from 0 to ``2**63 - 1``.", kind="integer"),
    Parameter("p", "Each trial's chance of success, from 0 to 1."),
    types=INTEGERS,
    pinned=pinned(
        {"n": 20, "p": 0.3},
        {"n": 0, "p": 0.5},
        {"n": 7, "p": 1.0},
        {"n": 63, "p": 0.5},
        {"n": 64, "p": 0.5},
        {"n": 200, "p": 0.9},
        {"n": 1000, "p": 0.3},
        {"n": 10**18, "p": 1e-17},
        {"n": 10**18, "p": 1e-16},
        {"n": 2**61 - 1, "p": 0.7},
        int64="37fe1c3863817cba",
        int8="33de28e471beac55",
    ),
)
def binomial(element: ElementType, words: Words, n: Value, p: Value) -> Value:
    """Draw the number of successes in `n` independent trials.

    A count that the type cannot hold becomes the type's largest value.

    Examples
    --------
    >>> round(float(binomial(key(0), 100_000, n=20, p=0.3).mean()), 1)
    6.0
    """
    require(n >= 0, "n must lie in [0, 2**63)")
    require_probability(p=p)
    return binomial_count(words, n, p)


def binomial_count(words: Words, n: Value, p: Value) -> Value:
    """An integer from 0 to `n`, which is an integer below 2**63. It reads 48 pairs."""
    rarer, trials = p.at_most(1 - p), to_real(n)
    mean = trials * rarer

    def search() -> Value:
        chance = flushed(mean, rarer)
        total = exp(-trials * log1p(-chance)) * (1 - (8 + 24 * mean) * 2.0**-53)
        odds = chance / (1 - chance)
        return inverted(words, total, lambda k: (trials - k) * odds)

    count = by_mean(words, mean, search, lambda: _rejected(words, n, rarer), zero=0)
    return choose(p > 0.5, n - count, count)


def _rejected(words: Words, n: Value, p: Value) -> Value:
    trials, q = to_real(n), 1 - p
    whole, fraction = _split_mean(n, p)
    # By way of one more success and one more failure, so that 0 and n are no special cases.
    more = trials + 2
    factor = (more * (0.5 / math.pi)).sqrt() / (more * (trials + 1) * (p * q))
    remainder, rest, shift = stirling_remainder(more), trials - whole, (q - p) - fraction

    def chance_of(step: Value) -> Value:
        x, y, excess = whole + (step + 1), rest - (step - 1), step + shift
        remainders = remainder - (stirling_remainder(x) + stirling_remainder(y))
        exponent = remainders - (deviance(x, excess) + deviance(y, -excess))
        return choose(x.at_most(y) >= 1, exp(exponent) * (x * y).sqrt() * factor, 0.0)

    step = accepted_step(words, fraction, (trials * p * q).sqrt(), p, chance_of)
    return to_count(whole) + small_integer(step)


def _split_mean(n: Value, p: Value) -> tuple[Value, Value]:
    """``n * p`` as a whole number and a rest below 2**11, which hold it to within 2**-41."""
    high, low = to_real(n & -(2**11)), small_real(n & 2**11 - 1)
    product = high * p
    (h1, h2), (p1, p2) = _halves(high), _halves(p)
    error = (((h1 * p1 - product) + h1 * p2) + h2 * p1) + h2 * p2  # Dekker's: no step rounds
    whole = floor(product)
    return whole, ((product - whole) + error) + low * p


def _halves(x: Value) -> tuple[Value, Value]:
    scaled = x * (2.0**27 + 1)
    top = scaled - (scaled - x)
    return top, x - top
