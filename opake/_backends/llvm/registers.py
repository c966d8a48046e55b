"""Exact scalar arithmetic.

Numba widens 32-bit integers, promotes float literals and fuses multiplies into adds. So the
stream's arithmetic is written over `Register` instead. Running such a function emits its
instructions: Python's loops unroll, and Python's `if` specialises.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

from opake._core.optional import require

ir = require("llvmlite.ir", "numba")

FLOAT_TYPES = {32: ir.FloatType(), 64: ir.DoubleType()}

Operand: TypeAlias = "Register | int | float"


def _binary(integer: str, real: str = "") -> Callable[["Register", Operand], "Register"]:
    def operate(self: "Register", other: Operand) -> "Register":
        if self.is_float:
            return self.real_operation(real, self.like(other))
        return self.new(getattr(self.builder, integer)(self.llvm, self.like(other).llvm))

    return operate


def _comparison(operator: str) -> Callable[["Register", Operand], "Register"]:
    def compare(self: "Register", other: Operand) -> "Register":
        kind = self.builder.fcmp_ordered if self.is_float else self.builder.icmp_unsigned
        return self.new(kind(operator, self.llvm, self.like(other).llvm))

    return compare


class Register:
    """A register: a float, or an unsigned integer that wraps. Operands share one type.

    These are LLVM's own instructions, which it can vectorise. They are exact only in a function
    that is compiled without fast math.
    """

    def __init__(self, builder: Any, llvm: Any) -> None:
        self.builder, self.llvm = builder, llvm
        self.is_float = not isinstance(llvm.type, ir.IntType)
        self.width: int = (
            (64 if llvm.type == FLOAT_TYPES[64] else 32) if self.is_float else llvm.type.width
        )

    __add__ = __radd__ = _binary("add", "add")
    __sub__ = _binary("sub", "sub")
    __mul__ = __rmul__ = _binary("mul", "mul")
    __truediv__ = _binary("", "div")
    __floordiv__ = _binary("udiv")
    __mod__ = _binary("urem")
    __and__ = _binary("and_")
    __or__ = _binary("or_")
    __xor__ = _binary("xor")
    __lshift__ = _binary("shl")
    __rshift__ = _binary("lshr")
    __lt__ = _comparison("<")
    __le__ = _comparison("<=")
    __gt__ = _comparison(">")
    equals = _comparison("==")

    def compare_signed(self, operator: str, other: "Register") -> "Register":
        return self.new(self.builder.icmp_signed(operator, self.llvm, other.llvm))

    def __rsub__(self, other: Operand) -> "Register":
        return self.like(other) - self

    def __invert__(self) -> "Register":
        return self ^ -1

    def __neg__(self) -> "Register":
        return (self.as_bits() ^ 1 << self.width - 1).as_float()

    def __bool__(self) -> bool:
        raise TypeError("a register has no value while compiling; use `when` or `choose`")

    def new(self, llvm: Any) -> "Register":
        return type(self)(self.builder, llvm)

    def like(self, other: Operand) -> "Register":
        """`other` in this value's type."""
        if isinstance(other, Register):
            return other
        return self.new(self.llvm.type(other if self.is_float else other % 2**self.width))

    def resized(self, width: int) -> "Register":
        """The low bits of an integer, or the integer with zeros in front."""
        convert = self.builder.zext if width > self.width else self.builder.trunc
        return self.new(convert(self.llvm, ir.IntType(width)))

    def as_bits(self) -> "Register":
        return self.new(self.builder.bitcast(self.llvm, ir.IntType(self.width)))

    def as_float(self) -> "Register":
        return self.new(self.builder.bitcast(self.llvm, FLOAT_TYPES[self.width]))

    def real_operation(self, name: str, other: "Register") -> "Register":
        return self.new(getattr(self.builder, f"f{name}")(self.llvm, other.llvm))

    def at_most(self, other: Operand) -> "Register":
        return choose(self < other, self, other)

    def sqrt(self) -> "Register":
        root = self.builder.module.declare_intrinsic("llvm.sqrt", [self.llvm.type])
        return self.new(self.builder.call(root, [self.llvm]))

    def converted(self) -> "Register":
        """The float nearest to this integer, read as signed, and as wide."""
        return self.new(self.builder.sitofp(self.llvm, FLOAT_TYPES[self.width]))

    def to_float32(self) -> "Register":
        return self.new(self.builder.fptrunc(self.llvm, FLOAT_TYPES[32]))

    def rotated_left(self, bits: int) -> "Register":
        return self << bits | self >> self.width - bits

    def high_product(self, other: Operand) -> "Register":
        return self.wide_product(other)[1]

    def wide_product(self, other: Operand) -> tuple["Register", "Register"]:
        """The low and high halves of a product."""
        width = 2 * self.width
        return (self.resized(width) * self.like(other).resized(width)).halves()

    def halves(self) -> tuple["Register", "Register"]:
        """The low half and the high half."""
        half = self.width // 2
        return self.resized(half), (self >> half).resized(half)

    def below(self, high: "Register") -> "Register":
        """The integer of twice the width whose low half this is."""
        return self.resized(2 * self.width) | high.resized(2 * self.width) << self.width


def choose(condition: Register, chosen: Register, otherwise: Operand) -> Register:
    """Both sides are computed."""
    select = condition.builder.select
    return chosen.new(select(condition.llvm, chosen.llvm, chosen.like(otherwise).llvm))
