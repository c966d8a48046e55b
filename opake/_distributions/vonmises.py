"""Von Mises angles, by rejection from a uniform or a normal (docs/spec/vonmises.md)."""

import math

from opake._core.coefficients import COSINE_64, SINE_64
from opake._core.control import Words, first_accepted, replaced_if
from opake._core.distribution import FLOATS, Parameter, distribution, pinned
from opake._core.dtypes import ElementType
from opake._core.formula import Value, choose, require
from opake._distributions._angles import principal_angle
from opake._distributions._elementary import exp, fraction_of, open_unit, polynomials, small_real
from opake._distributions._normal_quantile import SPARE_BITS, standard_normal
from opake._distributions._rules import require_finite

# An attempt fails less than 3 times in 8.
_ATTEMPTS = 40
_LEVELS = 2**SPARE_BITS
# The float32 nearest to pi is above it.
_NARROW_PI = float.fromhex("0x1.921fb4p+1")


@distribution(
    Parameter("mu", "The mode, in radians. Any finite angle."),
    Parameter("kappa", "The concentration, from 0 for a uniform angle to infinity for `mu`."),
    types=FLOATS,
    pinned=pinned(
        {"mu": 1.0, "kappa": 4.0},
        {"mu": -3.0, "kappa": 0.3},
        {"mu": 0.0, "kappa": 0.0},
        {"mu": -7.0, "kappa": 0.5},
        {"mu": 2.0, "kappa": 30.0},
        {"mu": 1e300, "kappa": 1e6},
        {"mu": math.pi, "kappa": 1e14},
        {"mu": 0.0, "kappa": 1e300},
        float32="70f91b350358a851",
        float64="da5bfbf10619661e",
        float16="f6b25b1dba0f1fde",
    ),
)
def vonmises(element: ElementType, words: Words, mu: Value, kappa: Value) -> Value:
    """Draw angles from -pi to pi, whose density is proportional to ``exp(kappa * cos(x - mu))``.

    Examples
    --------
    >>> round(float(vonmises(key(0), 100_000, mu=1, kappa=50).mean()), 2)
    1.0
    """
    require_finite(mu=mu)
    require(kappa >= 0, "kappa must not be negative or NaN")
    # With kappa = 0, the first attempt is always accepted.
    first = _uniform_turns(words.pair())
    (turns,) = replaced_if(kappa > 0, [first], lambda: [_turns_from_mode(words, kappa)])
    (mode,) = replaced_if(abs(mu) > math.pi, [mu], lambda: [principal_angle(mu)])
    x = mode + math.tau * turns
    x = choose(x > math.pi, x - math.tau, choose(x < -math.pi, x + math.tau, x))
    return x if element.size == 8 else x.at_least(-_NARROW_PI).at_most(_NARROW_PI)


def _uniform_turns(pair: Value) -> Value:
    return (fraction_of(1.0, pair >> 12) - 1.5) + 2.0**-53


def _turns_from_mode(words: Words, kappa: Value) -> Value:
    """At `x` turns, the density is ``exp(-kappa * chord**2 / 2)``, and ``chord >= 4 * |x|``."""
    is_peaked = kappa > math.pi / 8  # where the two proposals are accepted equally often
    # The normal need only lie above the density as far out as `standard_normal` reaches.
    width = ((1 + 10 / kappa) * (1 / math.tau)).at_most(0.25)
    spread = choose(is_peaked, width / kappa.sqrt(), 1.0)
    weight, envelope = 0.5 * choose(is_peaked, width * width, kappa), choose(is_peaked, 0.5, 0.0)

    def attempt(own: Words) -> list[Value]:
        pair = own.pair(0)
        (v,) = replaced_if(is_peaked, [_uniform_turns(pair)], lambda: [standard_normal(pair)])
        x = v * spread
        square = (x * x).at_most(0.25)
        sine, cosine = polynomials(square, SINE_64, COSINE_64)
        chord_per_turn = sine * cosine
        chance = exp((v * v) * (envelope - weight * (chord_per_turn * chord_per_turn)))
        # The pair's spare bits are the top of the uniform, and nearly always settle the test.
        room = choose(abs(x) <= 0.5, _LEVELS * chance - small_real(pair & _LEVELS - 1), 0.0)
        is_close = (room > 0) & (room < 1)
        return [*replaced_if(is_close, [room >= 1], lambda: [open_unit(own.pair(1)) < room]), x]

    return first_accepted(words, attempt, [0.0], pairs=2, attempts=_ATTEMPTS)[0]
