"""Counts that come from a real, and may have more digits than it does."""

from opake._core.control import Words, replaced_if
from opake._core.formula import Value, bits_of, choose
from opake._distributions._rounding import floor, small_integer, to_count

_TRUSTED_BITS = 32


def whole_part(x: Value, spare: Words) -> Value:
    """For `x` that is not negative. It saturates, and its bits below the top 32 are drawn afresh.

    The law of `x` must be smooth, so that it is flat across the counts that share their top bits.
    """

    def long_count() -> list[Value]:
        binade = (x.as_bits() & 0x7FF << 52).as_real()
        low_bits = small_integer(binade * 2.0 ** (1 - _TRUSTED_BITS)) - 1
        return [to_count(floor(x)) ^ choose(x < 2.0**64, spare.pair() & low_bits, 0)]

    shifted = x + 2.0**52
    short_count = shifted.as_bits() - choose(
        shifted - 2.0**52 > x, bits_of(2.0**52) + 1, bits_of(2.0**52)
    )
    return replaced_if(x >= 2.0**_TRUSTED_BITS, [short_count], long_count)[0]
