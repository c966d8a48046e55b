"""The two methods that Poisson and binomial counts share (docs/spec/counts.md)."""

from collections.abc import Callable

from opake._core.control import Words, first_accepted, remembered, repeated, replaced_if, tabulated
from opake._core.formula import Value, choose
from opake._distributions._elementary import ROUNDER, fraction_of, open_unit, small_real
from opake._distributions._rounding import with_sign_of

_LEAST_MEAN_TO_REJECT = 32
# Any split of 128 or more steps gives the same values. Each further turn costs a gather.
_TURNS, _STEPS_A_TURN = 8, 16
# An attempt fails at most 21 times in 100.
_ATTEMPTS = 24
_LEVEL_BITS = 11
_LEVELS = 2**_LEVEL_BITS


def by_mean(
    words: Words, mean: Value, search: Callable[[], Value], reject: Callable[[], Value], zero: float
) -> Value:
    """The result of the method that suits the mean. `zero` is of the result's kind."""
    words.pair(0)  # both methods start with it, and it costs less outside a branch
    is_small = mean < _LEAST_MEAN_TO_REJECT
    searched = replaced_if(is_small, [zero], lambda: [search()])
    return replaced_if(~is_small, searched, lambda: [reject()])[0]


def inverted(words: Words, total: Value, growth: Callable[[Value], Value]) -> Value:
    """Invert a law in which ``P(k + 1) / P(k)`` is ``growth(k) / (k + 1)``.

    `total` is ``1 / P(0)``, less enough that rounding cannot keep the search from ending. What is
    left of the uniform is held in units of ``P(0) / k!``, so no step divides.
    """

    def turn(passed: Value, left: Value, term: Value) -> list[Value]:
        k, passed = small_real(passed), passed + _STEPS_A_TURN
        for _ in range(_STEPS_A_TURN):
            term, left = term * growth(k), (left - term) * (k + 1)
            k += 1
            passed -= left.as_bits() >> 63
        return [left < 0, passed, left, term]

    def search() -> Value:
        start = open_unit(pair) * total
        return repeated(turn, [0, start, 1.0], _TURNS)[0]

    pair = words.pair(0)
    return tabulated(pair, search)


def nearest_whole(x: Value) -> Value:
    """Past 2**51, this is only close to `x`."""
    return (x + ROUNDER) - ROUNDER


def accepted_step(
    words: Words,
    fraction: Value,
    sigma: Value,
    p: Value | None,
    chance_of: Callable[[Value], Value],
) -> Value:
    """How far a count lies from a whole number that is `fraction` below its mean.

    This is Hörmann's transformed rejection. `p` is a binomial's, and `chance_of(step)` is the law.
    """
    b = 1.15 + 2.53 * sigma
    a = 0.0248 * b - 0.0873
    if p is not None:
        a += 0.01 * p
    inverse_b = 1 / b
    squeeze = (0.925 * _LEVELS - 1) - (3.8 * _LEVELS) * inverse_b

    def candidate(pair: Value) -> tuple[Value, Value, Value]:
        margin = fraction_of(0.5, pair >> _LEVEL_BITS & 2**52 - 1) - (0.5 - 2.0**-54)
        reach = 1 / margin
        deviation = with_sign_of(pair.as_real(), ((a + a) * reach + b) * (0.5 - margin))
        return nearest_whole(fraction + deviation), reach, small_real(pair & _LEVELS - 1)

    def rejection() -> list[Value]:
        scale = _LEVELS / (1.125 + 1.46 * inverse_b)
        # A table is centred on 0. Moving a step there and back rounds only where its chance is 0.
        middle = nearest_whole(fraction)

        def attempt(own: Words) -> list[Value]:
            step, reach, level = candidate(own.pair(0))
            chance = remembered(step - middle, lambda moved: chance_of(moved + middle))
            room = chance * (a * (reach * reach) + b) * scale - level
            # The uniform's other bits matter one time in 2,048.
            is_close, is_clear = (room > 0) & (room < 1), room >= 1
            accepted = replaced_if(is_close, [is_clear], lambda: [open_unit(own.pair(1)) < room])
            return [*accepted, step]

        return first_accepted(words, attempt, [0.0], pairs=2, attempts=_ATTEMPTS)

    # Most first attempts lie under a squeeze. The others start again, with the same words.
    step, reach, level = candidate(words.pair(0))
    return replaced_if((reach > 14) | (level > squeeze), [step], rejection)[0]


def flushed(mean: Value, value: Value) -> Value:
    """`value`, or 0 where the count is 0 anyway and the search's terms would be subnormal."""
    return choose(mean < 2.0**-60, 0.0, value)
