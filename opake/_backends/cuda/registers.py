"""Exact device arithmetic.

Numba widens 32-bit integers, promotes float literals and fuses multiplies into adds. So the
stream's arithmetic is written over `Register` instead. Running such a function emits its
instructions: Python's loops unroll, and Python's `if` specialises. Every float step is one PTX
instruction with explicit rounding, which not even a user's `fastmath=True` can change.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from opake._core.optional import require

ir = require("llvmlite.ir", "cuda")

_FLOATS = {32: ir.FloatType(), 64: ir.DoubleType()}
_REGISTERS = {"i16": "h", "i32": "r", "i64": "l", "float": "f", "double": "d"}

Operand: TypeAlias = "Register | int | float"


def _binary(integer: str, real: str = "") -> Callable[["Register", Operand], "Register"]:
    def operate(self: "Register", other: Operand) -> "Register":
        if self.is_float:
            return _ptx(f"{real}.f{self.width}", self.llvm.type, self, self.like(other))
        return self.new(getattr(self.builder, integer)(self.llvm, self.like(other).llvm))

    return operate


def _comparison(operator: str) -> Callable[["Register", Operand], "Register"]:
    def compare(self: "Register", other: Operand) -> "Register":
        kind = self.builder.fcmp_ordered if self.is_float else self.builder.icmp_unsigned
        return self.new(kind(operator, self.llvm, self.like(other).llvm))

    return compare


class Register:
    """A register: a float, or an unsigned integer that wraps. Operands share one type."""

    def __init__(self, builder: Any, llvm: Any) -> None:
        self.builder, self.llvm = builder, llvm
        self.is_float = not isinstance(llvm.type, ir.IntType)
        self.width: int = (
            (64 if llvm.type == _FLOATS[64] else 32) if self.is_float else llvm.type.width
        )

    __add__ = __radd__ = _binary("add", "add.rn")
    __sub__ = _binary("sub", "sub.rn")
    __mul__ = __rmul__ = _binary("mul", "mul.rn")
    __truediv__ = _binary("", "div.rn")
    __floordiv__ = _binary("udiv")
    __mod__ = _binary("urem")
    __and__ = _binary("and_")
    __or__ = _binary("or_")
    __xor__ = _binary("xor")
    __lshift__ = _binary("shl")
    __rshift__ = _binary("lshr")
    at_most = _binary("", "min")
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
        return _ptx(f"neg.f{self.width}", self.llvm.type, self)

    def __bool__(self) -> bool:
        raise TypeError("a register has no value while compiling; use `when` or `choose`")

    def new(self, llvm: Any) -> "Register":
        return Register(self.builder, llvm)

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
        return self.new(self.builder.bitcast(self.llvm, _FLOATS[self.width]))

    def converted(self) -> "Register":
        """The float nearest to this integer, read as signed, and as wide."""
        return _ptx(f"cvt.rn.f{self.width}.s{self.width}", _FLOATS[self.width], self)

    def to_float32(self) -> "Register":
        return _ptx("cvt.rn.f32.f64", _FLOATS[32], self)

    def to_float16(self) -> "Register":
        return _ptx("cvt.rn.f16.f32", ir.IntType(16), self)

    def from_float16(self) -> "Register":
        return _ptx("cvt.f32.f16", _FLOATS[32], self)

    def sqrt(self) -> "Register":
        return _ptx(f"sqrt.rn.f{self.width}", self.llvm.type, self)

    def high_product(self, other: Operand) -> "Register":
        return _ptx(f"mul.hi.u{self.width}", self.llvm.type, self, self.like(other))

    def wide_product(self, other: Operand) -> tuple["Register", "Register"]:
        """The low and high words of a product of two words."""
        return _ptx("mul.wide.u32", ir.IntType(64), self, self.like(other)).halves()

    def halves(self) -> tuple["Register", "Register"]:
        """The low half and the high half."""
        half = ir.IntType(self.width // 2)
        both = _assembly("mov.b%d {$0, $1}, $2;" % self.width, [half, half], [self])  # noqa: UP031
        low, high = (self.new(self.builder.extract_value(both, i)) for i in (0, 1))
        return low, high

    def below(self, high: "Register") -> "Register":
        """The integer of twice the width whose low half this is."""
        width = 2 * self.width
        if width == 16:  # PTX has no 8-bit registers
            return self.resized(16) | high.resized(16) << 8
        text = "mov.b%d $0, {$1, $2};" % width  # noqa: UP031
        return self.new(_assembly(text, [ir.IntType(width)], [self, high]))


def _assembly(text: str, results: list[Any], operands: Sequence[Register]) -> Any:
    inputs = [operand.llvm for operand in operands]
    registers = [f"={_REGISTERS[str(result)]}" for result in results]
    registers += [_REGISTERS[str(each.type)] for each in inputs]
    result = results[0] if len(results) == 1 else ir.LiteralStructType(results)
    function = ir.FunctionType(result, [each.type for each in inputs])
    code = ir.InlineAsm(function, text, ",".join(registers))
    return operands[0].builder.call(code, inputs, attrs=("readnone",))


def _ptx(instruction: str, result: Any, *operands: Register) -> Register:
    places = ", ".join(f"${n}" for n in range(len(operands) + 1))
    return operands[0].new(_assembly(f"{instruction} {places};", [result], operands))


def choose(condition: Register, chosen: Register, otherwise: Operand) -> Register:
    """Both sides are computed."""
    select = condition.builder.select
    return chosen.new(select(condition.llvm, chosen.llvm, chosen.like(otherwise).llvm))
