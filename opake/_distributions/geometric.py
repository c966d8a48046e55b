"""Geometric counts by inversion, and logarithmic-series counts as a mixture of them."""

from opake._core.control import Words, replaced_if
from opake._core.distribution import INTEGERS, Parameter, distribution, pinned
from opake._core.dtypes import ElementType
from opake._core.formula import Value, choose, require
from opake._distributions._elementary import log1p
from opake._distributions._expm1 import log_one_minus_exp
from opake._distributions._long_counts import whole_part
from opake._distributions._two_sided import Uniform, log_uniform


@distribution(
    Parameter("p", "Each trial's chance of success: above 0, and at most 1."),
    types=INTEGERS,
    pinned=pinned(
        {"p": 0.1},
        {"p": 1.0},
        {"p": 3e-10},
        {"p": 1e-19},
        int64="9f8642a5c121e2c0",
        uint8="c04b50c409b57e71",
        uint64="f8542d7581ef649c",
    ),
)
def geometric(element: ElementType, words: Words, p: Value) -> Value:
    """Draw the number of trials up to and including the first success.

    A count that the type cannot hold becomes the type's largest value.

    Examples
    --------
    >>> round(float(geometric(key(0), 100_000, p=0.25).mean()), 1)
    4.0
    """
    require((p > 0) & (p <= 1), "p must lie in (0, 1]")
    trials_per_log = choose(p < 1, 1 / log1p(-p), 0.0)
    return whole_part(1 + log_uniform(words.pair(0)) * trials_per_log, words.after(1))


@distribution(
    Parameter("p", "At least 0, which gives 1, and below 1."),
    types=INTEGERS,
    pinned=pinned(
        {"p": 0.6},
        {"p": 0.0},
        {"p": 1 - 2.0**-53},
        int64="d4aa674e3773e236",
        uint8="8cff13d55ed170b8",
    ),
)
def logseries(element: ElementType, words: Words, p: Value) -> Value:
    """Draw counts from 1 upwards, where the chance of `k` is proportional to ``p**k / k``.

    A count that the type cannot hold becomes the type's largest value.

    Examples
    --------
    >>> round(float(logseries(key(0), 100_000, p=0.6).mean()), 1)
    1.6
    """
    require((p >= 0) & (p < 1), "p must lie in [0, 1)")
    first = words.pair(0)

    def mixed_geometric() -> list[Value]:
        log_failure = log_one_minus_exp(Uniform.of(words.pair(1)).value * log1p(-p))
        return [whole_part(1 + log_uniform(first) / log_failure, words.after(2))]

    # The geometric's trials fail with a chance below p, so any larger uniform gives 1.
    return replaced_if(Uniform.of(first).value <= p, [1], mixed_geometric)[0]
