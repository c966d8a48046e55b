"""The parts of a count's probability in Loader's form, in which no log-factorials cancel.

For a whole `x` of at least 1, a Poisson of mean `m` equals `x` with chance
``exp(-stirling_remainder(x) - deviance(x, x - m)) / sqrt(2 * pi * x)``.
"""

from opake._core.coefficients import from_hex
from opake._core.formula import Value
from opake._distributions._elementary import log1p_minus_x, polynomials

_STIRLING_N = from_hex("""
    0x1.5555555555552p-4 0x1.362dd945b54aap-1 0x1.0ffe8f82d6727p+0 0x1.ce76e98b8f429p-2
    0x1.87c51919cb246p-6
""")
_STIRLING_D = from_hex("""
    0x1p+0 0x1.d366e80ab1ba9p+2 0x1.9f7a11fdf7742p+3 0x1.728d722d52af7p+2 0x1.97e9543272cd9p-2
""")


def stirling_remainder(x: Value) -> Value:
    """``ln(x!) - ln(sqrt(2 * pi * x) * (x / e)**x)``, for a whole `x` of at least 1."""
    inverse = 1 / x
    square = inverse * inverse
    numerator, denominator = polynomials(square, _STIRLING_N, _STIRLING_D)
    return inverse * numerator / denominator


def deviance(x: Value, excess: Value) -> Value:
    """``x * ln(x / m) + m - x``, for ``m = x - excess``. `x` and `m` are positive.

    Taking the excess lets a caller keep digits that `x` and `m` are too large to hold.
    """
    return -x * log1p_minus_x(-excess * (1 / x))
