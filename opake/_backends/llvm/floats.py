"""Words to uniforms, normals and exponentials, step for step as in docs/spec.

Each function takes one block's words, and gives its elements in the working type. Uniforms and
exponentials also take the words of a single element.
"""

from collections.abc import Sequence

from opake._backends.llvm.registers import Register, choose
from opake._backends.llvm.words import pairs
from opake._core import coefficients
from opake._core.dtypes import ElementType

_PRECISION = {"float32": 24, "float16": 11, "bfloat16": 8}
_ROOT_HALF_BITS_32 = 0x3F3504F3
_ROOT_HALF_BITS_64 = 0x3FE6A09E667F3BCD


def uniforms(words: list[Register], element: ElementType) -> list[Register]:
    if element.size == 8:
        coarse = [_fraction_of(2.0**20, (a >> 5 << 5).resized(64)) for a in words[::2]]
        fine = [_fraction_of(0.5, (b >> 6).resized(64)) for b in words[1::2]]
        # Taking both bases from the coarse part is exact, and so is the sum.
        return [(c - (2.0**20 + 0.5)) + f for c, f in zip(coarse, fine, strict=True)]
    bits = _PRECISION[element.name]
    return [(word >> 32 - bits).converted() * 2.0**-bits for word in words]


def normals(words: list[Register], element: ElementType) -> list[Register]:
    if element.size == 8:
        return normal_pair64(_open_unit64(words[0], words[1]), pairs(words)[1])
    return [*normal_pair32(words[0], words[1]), *normal_pair32(words[2], words[3])]


def normal_pair32(a: Register, b: Register) -> list[Register]:
    fine = _fraction_of(2.0**15, b & 255) - (2.0**15 - 2.0**-9)
    return _polar(_half_minus_log32((a >> 1).converted() + fine).sqrt(), b)


def normal_pair64(u: Register, angle: Register) -> list[Register]:
    return _polar(_half_minus_log64(u).sqrt(), angle)


def deep_unit(a: Register, c: Register, d: Register) -> Register:
    """The 76-bit uniform of docs/spec/grid.md."""
    rest = c.resized(64) << 12 | (d & 0xFFF).resized(64)
    fine = _fraction_of(2.0**-24, rest) - (2.0**-24 - 2.0**-77)
    return (_fraction_of(2.0**20, a.resized(64)) - 2.0**20) + fine


def exponentials(words: list[Register], element: ElementType) -> list[Register]:
    if element.size == 8:
        halves = [_half_minus_log64(u) for u in map(_open_unit64, words[::2], words[1::2])]
    else:
        halves = [_half_minus_log32((word >> 1).converted() + 0.5) for word in words]
    return [half + half for half in halves]


def stochastically_rounded(word: Register, x: Register, dropped: Register) -> Register:
    """To bfloat16 if 16 bits are dropped, and to float16 if 13 are (docs/spec/torch.md)."""
    bits, spare = x.as_bits(), word.like(32) - dropped
    size = bits & 2**31 - 1
    rounded = (size + (~word >> spare)) >> dropped << dropped
    # Below 2**-14, float16 has steps of 2**-24.
    steps = size.as_float() * 2.0**24
    nearest = (steps + 2.0**23) - 2.0**23
    whole = choose(nearest > steps, nearest - 1.0, nearest)
    goes_up = (word >> 8).converted() * 2.0**-24 < steps - whole
    tiny = (choose(goes_up, whole + 1.0, whole) * 2.0**-24).as_bits()
    rounded = choose(dropped.equals(13) & (size < 113 << 23), tiny, rounded)
    return choose(size > 255 << 23, bits, rounded | bits & 2**31).as_float()


def _fraction_of(base: float, bits: Register) -> Register:
    """OR-ing an integer into the fraction of a constant converts and scales it in one step."""
    return (bits | bits.as_float().like(base).as_bits()).as_float()


def _polynomial(name: str, z: Register) -> Register:
    terms: Sequence[float] = getattr(coefficients, f"{name}_{z.width}")
    total = z.like(terms[-1])
    for coefficient in reversed(terms[:-1]):
        total = total * z + coefficient
    return total


def _half_minus_log32(scaled: Register) -> Register:
    """Takes u * 2**31, which saves a multiply and changes no rounding."""
    bits = scaled.at_most(2.0**31 - 2.0**7).as_bits()
    exponent = bits - (_ROOT_HALF_BITS_32 + (31 << 23)) & -(2**23)  # e * 2**23
    m = (bits - exponent - (31 << 23)).as_float()
    return _half_minus_log(m, exponent.converted() * (coefficients.HALF_LN2_32 * 2.0**-23))


def _open_unit64(a: Register, b: Register) -> Register:
    coarse = _fraction_of(2.0**20, a.resized(64)) - 2.0**20
    fine = _fraction_of(2.0**-12, b.resized(64)) - (2.0**-12 - 2.0**-65)
    return coarse + fine


def _half_minus_log64(u: Register) -> Register:
    # The bias keeps the exponent positive.
    shifted = u.at_most(1 - 2.0**-53).as_bits() + ((1023 << 52) - _ROOT_HALF_BITS_64)
    m = ((shifted & 2**52 - 1) + _ROOT_HALF_BITS_64).as_float()
    exponent = _fraction_of(2.0**52, shifted >> 52) - (2.0**52 + 1023)
    return _half_minus_log(m, exponent * coefficients.HALF_LN2_64)


def _half_minus_log(m: Register, whole: Register) -> Register:
    s = (1.0 - m) / (1.0 + m)
    z = s * s
    return (s + s * z * _polynomial("ATANH", z)) - whole


def _polar(radius: Register, angle: Register) -> list[Register]:
    """2 cos t and 2 sin t, times `radius`, for the angle in the top 24 or 52 bits of `angle`."""
    sign = 1 << angle.width - 1
    turned = angle + (sign >> 2)  # the top two bits are now the nearest quarter turn
    if angle.width == 32:
        x = _fraction_of(1 + 2.0**-23, turned >> 7 & 2**23 - 2) - 1.5
    else:
        x = _fraction_of(2 + 2.0**-51, turned >> 11 & 2**51 - 2) - 2.5
    z = x * x
    r = (radius.as_bits() ^ turned & sign).as_float()
    along, across = r * _polynomial("COSINE", z), r * (x * _polynomial("SINE", z))
    even = (turned & sign >> 1).equals(0)
    return [choose(even, along, -across), choose(even, across, along)]
