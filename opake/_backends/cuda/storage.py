"""Between a working type and the bits that are stored."""

from opake._backends.cuda.instructions import from_float16, to_float16
from opake._backends.llvm.registers import Register, choose
from opake._core.dtypes import ElementType


def narrowed(value: Register, element: ElementType) -> Register:
    """The bits that stand for a value of the working type. bfloat16 does not keep a NaN."""
    if element.name == "float16":
        return to_float16(value.as_float())
    bits = value.as_bits()
    if element.name == "bfloat16":
        # The instruction for this needs compute capability 8.0.
        return (bits + 0x7FFF + (bits >> 16 & 1)).halves()[1]
    return bits.resized(8 * element.size)


def keeping_nan(x: Register) -> Register:
    """A GPU's NaN may be all ones after the sign, which rounding to bfloat16 would lose."""
    return choose(x.equals(x), x, float("nan"))


def widened(bits: Register, element: ElementType) -> Register:
    if element.name == "float16":
        return from_float16(bits)
    return (bits.like(0).below(bits) if element.name == "bfloat16" else bits).as_float()
