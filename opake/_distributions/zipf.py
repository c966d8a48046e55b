"""Zipf counts, by rejection from the whole part of a Pareto variate."""

from opake._core.coefficients import HALF_LN2_64
from opake._core.control import Words, first_accepted, replaced_if
from opake._core.distribution import INTEGERS, Parameter, distribution, pinned
from opake._core.dtypes import ElementType
from opake._core.formula import Value, require
from opake._distributions._elementary import log1p
from opake._distributions._expm1 import expm1, unguarded_expm1
from opake._distributions._long_counts import whole_part
from opake._distributions._rounding import floor
from opake._distributions._two_sided import Uniform, log_uniform

# An attempt succeeds with a chance above ln 2.
_ATTEMPTS = 32
# Candidates stop just past 2**64, where they saturate and the chance of acceptance has settled.
_LARGEST_LOG = 45


@distribution(
    Parameter("a", "The exponent. It is above 1, and infinity gives 1."),
    types=INTEGERS,
    pinned=pinned(
        {"a": 2.0},
        {"a": 1.03},
        {"a": 7.0},
        int64="8d2f90d0b898dd2c",
        uint8="921f51d62299c4b9",
        uint64="f15dfcd414e60d7c",
    ),
)
def zipf(element: ElementType, words: Words, a: Value) -> Value:
    """Draw counts from 1 upwards, where the chance of `k` is proportional to ``k**-a``.

    A count that the type cannot hold becomes the type's largest value, whereas NumPy draws again.
    In int64 that is one count in 80 at ``a=1.1``, and two in three at ``a=1.01``.

    Examples
    --------
    >>> round(float((zipf(key(0), 100_000, a=2) == 1).mean()), 1)
    0.6
    """
    require(a > 1, "a must be above 1")

    def attempt(own: Words) -> list[Value]:
        x = 1 + unguarded_expm1((log_uniform(own.pair(0)) * (1 / (1 - a))).at_most(_LARGEST_LOG))

        def test() -> list[Value]:
            k, u = floor(x), Uniform.of(own.pair(1)).value
            return [
                u * k * unguarded_expm1((1 - a) * log1p(1 / k))
                >= expm1((1 - a) * (2 * HALF_LN2_64))
            ]

        return [*replaced_if(x >= 2, [True], test), x]

    (accepted,) = first_accepted(words.after(1), attempt, [1.0], pairs=2, attempts=_ATTEMPTS)
    return whole_part(accepted, words)
