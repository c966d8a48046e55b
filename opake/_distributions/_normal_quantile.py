"""A standard normal from one pair of words, by inverting the distribution function.

Box-Muller would tie two elements together. The pair's low SPARE_BITS bits are left for the caller.
"""

from opake._core.coefficients import from_hex
from opake._core.control import replaced_if
from opake._core.formula import Value
from opake._distributions._elementary import fraction_of, polynomials, unguarded_log
from opake._distributions._rounding import SIGN

SPARE_BITS = 11
TAIL_CHANCE = 1 / 64

_CENTRE_N = from_hex("""
    0x1.d0f13ec183028p+2 0x1.5c084738f04d6p+13 0x1.b521f1d0c8742p+21 0x1.7955b264fac8fp+28
    0x1.0db74bda18958p+34 0x1.593f09b87ac3bp+38 0x1.928e8e1b78c52p+41 0x1.9ca4ae0f866ap+43
    0x1.4e537a1012cf8p+44 0x1.4c922c933e7edp+43 0x1.6d689095fd789p+39
""")
_CENTRE_D = from_hex("""
    0x1p+0 0x1.cde79d593239p+10 0x1.4d9efe5717205p+19 0x1.48237309f6de8p+26
    0x1.0c54a90654a29p+32 0x1.8e3f3da296b79p+36 0x1.13b9b209499cap+40 0x1.5d4db9f87ca97p+42
    0x1.774a2addfbb37p+43 0x1.1ef21e36b0aaep+43 0x1.8e6199b2d8d89p+40
""")
_TAIL_N = from_hex("""
    0x1.0b803449342fep+1 0x1.9bec545b97bc6p+2 0x1.04e4bd0bea2e2p+3 0x1.5ab10352f3196p+2
    0x1.fbbfb203a0802p+0 0x1.8ccc385f398fdp-2 0x1.26cb7dad19eacp-5 0x1.303e4d952c384p-10
""")
_TAIL_D = from_hex("""
    0x1p+0 0x1.2656df435c2acp+1 0x1.124bd65bc540dp+1 0x1.fa891d1758fcp-1 0x1.d4247828ce054p-3
    0x1.8629f0211c088p-6 0x1.ae34e037416eap-11 0x1.2e49666007d4cp-30
""")


def central_quantile(p: Value) -> Value:
    """The number that a standard normal exceeds with chance `p`, from 1/64 to 63/64."""
    numerator, denominator = polynomials(p * (1 - p), _CENTRE_N, _CENTRE_D)
    return (0.5 - p) * numerator / denominator


def tail_quantile(minus_log_p: Value) -> Value:
    """The same for `p` from 2**-54 to 1/64."""
    numerator, denominator = polynomials(minus_log_p.sqrt() - 2, _TAIL_N, _TAIL_D)
    return numerator / denominator


def central_normal(pair: Value) -> tuple[Value, Value]:
    """`standard_normal` without its branch, and whether that is right, as 31 times in 32."""
    p = _chance(pair)
    return _signed(pair, central_quantile(p)), p >= TAIL_CHANCE


def standard_normal(pair: Value) -> Value:
    """It is never zero, and reaches 8.29."""
    z, is_central = central_normal(pair)

    def in_tail() -> list[Value]:
        return [_signed(pair, tail_quantile(-unguarded_log(_chance(pair))))]

    return replaced_if(~is_central, [z], in_tail)[0]


def _chance(pair: Value) -> Value:
    return fraction_of(0.5, pair >> SPARE_BITS & 2**52 - 1) - (0.5 - 2.0**-54)


def _signed(pair: Value, size: Value) -> Value:
    return (size.as_bits() | pair & SIGN).as_real()
