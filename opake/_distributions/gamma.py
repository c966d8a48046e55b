"""Gamma variates, by Marsaglia and Tsang's method (ACM TOMS 26(3), 2000) with a tighter squeeze."""

from opake._core.control import Words, first_accepted, replaced_if
from opake._core.distribution import FLOATS, Parameter, distribution, pinned
from opake._core.dtypes import ElementType
from opake._core.formula import Value, choose
from opake._distributions._elementary import (
    SMALLEST_NORMAL,
    exp,
    fraction_of,
    log1p_minus_x,
    open_unit,
    small_real,
    standard_exponential,
    unguarded_log,
)
from opake._distributions._normal_quantile import SPARE_BITS, central_normal, standard_normal
from opake._distributions._rules import require_not_negative

# An attempt fails less than one time in 20.
_ATTEMPTS = 16
_LEVELS = 2**SPARE_BITS


@distribution(
    Parameter("a", "The shape. It is not negative, and 0 gives 0."),
    Parameter("scale", "Not negative. It multiplies the variate.", default=1),
    types=FLOATS,
    pinned=pinned(
        {"a": 2.5, "scale": 1.7},
        {"a": 0.3, "scale": 1.0},
        {"a": 1.0, "scale": 0.1},
        {"a": 0.001, "scale": 3.0},
        {"a": 1e20, "scale": 1e-20},
        float32="267835f0685a8ddb",
        float64="47f1c6bc8c141670",
        float16="0759449efb730a16",
        bfloat16="58c890a974f03d09",
    ),
)
def gamma(element: ElementType, words: Words, a: Value, scale: Value) -> Value:
    """Draw gamma variates, whose density is proportional to ``x**(a - 1) * exp(-x / scale)``.

    Every type gets the float64 value, rounded. With a small `a`, that is often 0.

    Examples
    --------
    >>> round(float(gamma(key(0), 100_000, a=2.5, scale=2).mean()), 1)
    5.0
    """
    require_not_negative(a=a, scale=scale)
    raised = raised_gamma(words, a)

    def boosted() -> list[Value]:
        boost = log_boost(words, a)
        standard = raised * exp(boost)
        # Underflow has taken bits that a large scale would bring back into range.
        is_lost = (standard < SMALLEST_NORMAL) & (scale > 4)
        return replaced_if(
            is_lost, [standard * scale], lambda: [raised * exp(boost + unguarded_log(scale))]
        )

    return replaced_if(a < 1, [raised * scale], boosted)[0]


def standard_gamma(words: Words, a: Value) -> Value:
    raised = raised_gamma(words, a)
    return replaced_if(a < 1, [raised], lambda: [raised * exp(log_boost(words, a))])[0]


def log_boost(words: Words, a: Value) -> Value:
    """The logarithm of the factor that turns a gamma of shape ``a + 1`` into one of shape `a`."""
    return standard_exponential(words.pair(0)) * (-1 / abs(a))


def raised_gamma(words: Words, a: Value) -> Value:
    """A gamma of shape `a`, or of ``a + 1`` if `a` is below 1. It is positive and finite."""
    first, is_exponential = words.pair(1), a.equals(1)
    (value,) = replaced_if(~is_exponential, [a], lambda: [_marsaglia_tsang(words, first, a)])
    return replaced_if(is_exponential, [value], lambda: [standard_exponential(first)])[0]


def _marsaglia_tsang(words: Words, first: Value, a: Value) -> Value:
    d = choose(a < 1, a + 1, a) - 1 / 3
    c = (1 / 3) / d.sqrt()

    def candidate(pair: Value, z: Value, squeeze: Value) -> tuple[Value, Value]:
        """Whether the top bits of the uniform are enough to accept `z`, and what it gives."""
        v, square = 1 + c * z, z * z
        levels_above = (2.0**52 + _LEVELS - 1) - fraction_of(2.0**52, pair & _LEVELS - 1)
        return levels_above * v.at_most(1) > square * square * squeeze, d * (v * v * v)

    def attempt(own: Words) -> list[Value]:
        pair = own.pair(0)
        z = standard_normal(pair)
        squeezed, value = candidate(pair, z, (_LEVELS / 108) / d)

        def exact_test() -> list[Value]:
            t = c * z
            u = (small_real(pair & _LEVELS - 1) + open_unit(own.pair(1))) * (1 / _LEVELS)
            return [(t > -1) & (unguarded_log(u) < d * (3 * log1p_minus_x(t) + t * t * (1.5 - t)))]

        return [*replaced_if(~squeezed, [squeezed], exact_test), value]

    def rejection() -> list[Value]:
        return first_accepted(words.after(1), attempt, [d], pairs=2, attempts=_ATTEMPTS)

    # Nineteen in twenty first attempts need no branch. The others start again, with the same words.
    # So this squeeze may be a little stricter than theirs, which spares each shape a division.
    z, is_central = central_normal(first)
    squeezed, value = candidate(first, z, c * (_LEVELS / 12 * (1 + 2.0**-40)) * c)
    return replaced_if(~(is_central & squeezed), [value], rejection)[0]
