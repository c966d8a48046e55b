"""The normal's tail chance, and its inverse further out than `_normal_quantile` goes."""

from opake._core.coefficients import from_hex
from opake._core.formula import Value
from opake._distributions._elementary import exp, polynomials, unguarded_log

_MILLS_N = from_hex("""
    0x1p-1 0x1.5582560358e8fp-1 0x1.c611fbd6cff0ap-2 0x1.7b34445bc4389p-3 0x1.ad72421f1278fp-5
    0x1.4fd179d63881fp-7 0x1.6208e08f0ebdep-10 0x1.cdf1c9cb792ffp-14 0x1.205941ef9fe7ap-18
    -0x1.a66e3a970b518p-50
""")
_MILLS_D = from_hex("""
    0x1p+0 0x1.10e23fd0fd4e8p+1 0x1.0b3f508205d7bp+1 0x1.3c77eaffb95b3p+0 0x1.f5018e7c4b03bp-2
    0x1.1401018a14ebp-3 0x1.a968c09d8ab13p-6 0x1.bd20d5784a307p-9 0x1.217b15aff62a4p-12
    0x1.6964357e847ffp-17
""")
_FAR_N = from_hex("""
    0x1.0b803449342fcp+1 0x1.5806d234e5248p+2 0x1.654a6eee03115p+2 0x1.89c39bdd245eep+1
    0x1.f77417e065af3p-1 0x1.7b7f9a38d6129p-3 0x1.43a65ebb34df5p-6 0x1.142fab00d5da7p-10
    0x1.55808233f17cep-16
""")
_FAR_D = from_hex("""
    0x1p+0 0x1.cab94fbe256a5p+0 0x1.4f24c07eb7684p+0 0x1.00cdb2884eccp-1 0x1.b8101f7284bcbp-4
    0x1.9c297db5e7318p-7 0x1.778ba0538dd1fp-11 0x1.e2ee73e16d934p-17 0x1.59466dc752998p-38
""")


def tail_chance(x: Value) -> Value:
    """The chance that a standard normal exceeds ``|x|``. Past 13, it stays at 6e-39."""
    x = abs(x).at_most(13)
    numerator, denominator = polynomials(x, _MILLS_N, _MILLS_D)
    return exp(-0.5 * (x * x)) * (numerator / denominator)


def far_quantile(p: Value) -> Value:
    """The number that a standard normal exceeds with chance `p`, from 2**-77 to 1/64."""
    x = (-unguarded_log(p)).sqrt() - 2
    numerator, denominator = polynomials(x, _FAR_N, _FAR_D)
    return numerator / denominator
