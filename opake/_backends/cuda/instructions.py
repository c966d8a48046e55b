"""Registers on a GPU.

Every float step is one PTX instruction with explicit rounding, which not even a user's
`fastmath=True` can change.
"""

from collections.abc import Sequence
from typing import Any

from opake._backends.llvm.registers import FLOAT_TYPES, Operand, Register, ir

_CONSTRAINTS = {"i16": "h", "i32": "r", "i64": "l", "float": "f", "double": "d"}


class PtxRegister(Register):
    def __neg__(self) -> Register:
        return _ptx(f"neg.f{self.width}", self.llvm.type, self)

    def real_operation(self, name: str, other: Register) -> Register:
        return _ptx(f"{name}.rn.f{self.width}", self.llvm.type, self, other)

    def at_most(self, other: Operand) -> Register:
        return _ptx(f"min.f{self.width}", self.llvm.type, self, self.like(other))

    def sqrt(self) -> Register:
        return _ptx(f"sqrt.rn.f{self.width}", self.llvm.type, self)

    def converted(self) -> Register:
        return _ptx(f"cvt.rn.f{self.width}.s{self.width}", FLOAT_TYPES[self.width], self)

    def to_float32(self) -> Register:
        return _ptx("cvt.rn.f32.f64", FLOAT_TYPES[32], self)

    def rotated_left(self, bits: int) -> Register:
        return _ptx("shf.l.wrap.b32", self.llvm.type, self, self, self.like(bits))

    def high_product(self, other: Operand) -> Register:
        return _ptx(f"mul.hi.u{self.width}", self.llvm.type, self, self.like(other))

    def wide_product(self, other: Operand) -> tuple[Register, Register]:
        return _ptx("mul.wide.u32", ir.IntType(64), self, self.like(other)).halves()

    def halves(self) -> tuple[Register, Register]:
        half = ir.IntType(self.width // 2)
        both = _assembly("mov.b%d {$0, $1}, $2;" % self.width, [half, half], [self])  # noqa: UP031
        low, high = (self.new(self.builder.extract_value(both, i)) for i in (0, 1))
        return low, high

    def below(self, high: Register) -> Register:
        width = 2 * self.width
        if width == 16:  # PTX has no 8-bit registers
            return super().below(high)
        text = "mov.b%d $0, {$1, $2};" % width  # noqa: UP031
        return self.new(_assembly(text, [ir.IntType(width)], [self, high]))


def to_float16(value: Register) -> Register:
    return _ptx("cvt.rn.f16.f32", ir.IntType(16), value)


def to_float64(value: Register) -> Register:
    return _ptx("cvt.f64.f32", FLOAT_TYPES[64], value)


def from_unsigned(value: Register) -> Register:
    return _ptx("cvt.rn.f64.u64", FLOAT_TYPES[64], value)


def from_float16(bits: Register) -> Register:
    return _ptx("cvt.f32.f16", FLOAT_TYPES[32], bits)


def _assembly(text: str, results: list[Any], operands: Sequence[Register]) -> Any:
    inputs = [operand.llvm for operand in operands]
    registers = [f"={_CONSTRAINTS[str(result)]}" for result in results]
    registers += [_CONSTRAINTS[str(each.type)] for each in inputs]
    result = results[0] if len(results) == 1 else ir.LiteralStructType(results)
    function = ir.FunctionType(result, [each.type for each in inputs])
    code = ir.InlineAsm(function, text, ",".join(registers))
    return operands[0].builder.call(code, inputs, attrs=("readnone",))


def _ptx(instruction: str, result: Any, *operands: Register) -> Register:
    places = ", ".join(f"${n}" for n in range(len(operands) + 1))
    return operands[0].new(_assembly(f"{instruction} {places};", [result], operands))
