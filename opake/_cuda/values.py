"""Exact device arithmetic, and the only module that uses Numba's low-level hooks.

Numba widens 32-bit integers, promotes float literals and fuses multiplies into adds. So the
stream's arithmetic is written over `Value` instead. Running such a function emits its
instructions: Python's loops unroll, and Python's `if` specialises. Every float step is one PTX
instruction with explicit rounding, which not even a user's `fastmath=True` can change.
"""

import contextlib
import inspect
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np

from opake._optional import require

require("numba_cuda", "cuda")  # without it, `numba.cuda` is an older package of the same name
require("cuda.bindings", "cuda")
cuda = require("numba.cuda", "cuda")
ir = require("llvmlite.ir", "cuda")
_intrinsic = require("numba.cuda.extending", "cuda").intrinsic

_GLOBAL_MEMORY = 1
_FLOATS = {32: ir.FloatType(), 64: ir.DoubleType()}
_REGISTERS = {"i16": "h", "i32": "r", "i64": "l", "float": "f", "double": "d"}

Operand: TypeAlias = "Value | int | float"


def _binary(integer: str, real: str = "") -> Callable[["Value", Operand], "Value"]:
    def operate(self: "Value", other: Operand) -> "Value":
        if self.is_float:
            return _ptx(f"{real}.f{self.width}", self.llvm.type, self, self.like(other))
        return self.new(getattr(self.builder, integer)(self.llvm, self.like(other).llvm))

    return operate


def _comparison(operator: str) -> Callable[["Value", Operand], "Value"]:
    def compare(self: "Value", other: Operand) -> "Value":
        return self.new(self.builder.icmp_unsigned(operator, self.llvm, self.like(other).llvm))

    return compare


class Value:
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

    def __rsub__(self, other: Operand) -> "Value":
        return self.like(other) - self

    def __invert__(self) -> "Value":
        return self ^ -1

    def __neg__(self) -> "Value":
        return _ptx(f"neg.f{self.width}", self.llvm.type, self)

    def __bool__(self) -> bool:
        raise TypeError("a register has no value while compiling; use `when` or `choose`")

    def new(self, llvm: Any) -> "Value":
        return Value(self.builder, llvm)

    def like(self, other: Operand) -> "Value":
        """`other` in this value's type."""
        if isinstance(other, Value):
            return other
        return self.new(self.llvm.type(other if self.is_float else other % 2**self.width))

    def resized(self, width: int) -> "Value":
        """The low bits of an integer, or the integer with zeros in front."""
        convert = self.builder.zext if width > self.width else self.builder.trunc
        return self.new(convert(self.llvm, ir.IntType(width)))

    def as_bits(self) -> "Value":
        return self.new(self.builder.bitcast(self.llvm, ir.IntType(self.width)))

    def as_float(self) -> "Value":
        return self.new(self.builder.bitcast(self.llvm, _FLOATS[self.width]))

    def converted(self) -> "Value":
        """The float nearest to this integer, read as signed, and as wide."""
        return _ptx(f"cvt.rn.f{self.width}.s{self.width}", _FLOATS[self.width], self)

    def to_float16(self) -> "Value":
        return _ptx("cvt.rn.f16.f32", ir.IntType(16), self)

    def from_float16(self) -> "Value":
        return _ptx("cvt.f32.f16", _FLOATS[32], self)

    def sqrt(self) -> "Value":
        return _ptx(f"sqrt.rn.f{self.width}", self.llvm.type, self)

    def high_product(self, other: Operand) -> "Value":
        return _ptx(f"mul.hi.u{self.width}", self.llvm.type, self, self.like(other))

    def wide_product(self, other: Operand) -> tuple["Value", "Value"]:
        """The low and high words of a product of two words."""
        return _ptx("mul.wide.u32", ir.IntType(64), self, self.like(other)).halves()

    def halves(self) -> tuple["Value", "Value"]:
        """The low half and the high half."""
        half = ir.IntType(self.width // 2)
        both = _assembly("mov.b%d {$0, $1}, $2;" % self.width, [half, half], [self])  # noqa: UP031
        low, high = (self.new(self.builder.extract_value(both, i)) for i in (0, 1))
        return low, high

    def below(self, high: "Value") -> "Value":
        """The integer of twice the width whose low half this is."""
        width = 2 * self.width
        if width == 16:  # PTX has no 8-bit registers
            return self.resized(16) | high.resized(16) << 8
        text = "mov.b%d $0, {$1, $2};" % width  # noqa: UP031
        return self.new(_assembly(text, [ir.IntType(width)], [self, high]))


def _assembly(text: str, results: list[Any], operands: Sequence[Value]) -> Any:
    inputs = [operand.llvm for operand in operands]
    registers = [f"={_REGISTERS[str(result)]}" for result in results]
    registers += [_REGISTERS[str(each.type)] for each in inputs]
    result = results[0] if len(results) == 1 else ir.LiteralStructType(results)
    function = ir.FunctionType(result, [each.type for each in inputs])
    code = ir.InlineAsm(function, text, ",".join(registers))
    return operands[0].builder.call(code, inputs, attrs=("readnone",))


def _ptx(instruction: str, result: Any, *operands: Value) -> Value:
    places = ", ".join(f"${n}" for n in range(len(operands) + 1))
    return operands[0].new(_assembly(f"{instruction} {places};", [result], operands))


def choose(condition: Value, chosen: Value, otherwise: Operand) -> Value:
    """Both sides are computed."""
    select = condition.builder.select
    return chosen.new(select(condition.llvm, chosen.llvm, chosen.like(otherwise).llvm))


@contextlib.contextmanager
def when(condition: Value) -> Iterator[None]:
    with condition.builder.if_then(condition.llvm):
        yield


def _merged(builder: Any, block: Any, values: Sequence[Value]) -> list[Value]:
    """Registers that hold `values` if control came from `block`."""
    merged = [Value(builder, builder.phi(value.llvm.type)) for value in values]
    _merge_into(merged, block, values)
    return merged


def _merge_into(merged: Sequence[Value], block: Any, values: Sequence[Value]) -> None:
    for register, value in zip(merged, values, strict=True):
        register.llvm.add_incoming(value.llvm, block)


def replaced_if(
    condition: Value, values: Sequence[Value], compute: Callable[[], Sequence[Value]]
) -> list[Value]:
    """`compute()`, which runs only if `condition` holds, or else `values`."""
    builder, before = condition.builder, condition.builder.block
    with when(condition):
        computed, after = compute(), builder.block
    merged = _merged(builder, before, values)
    _merge_into(merged, after, computed)
    return merged


def repeated_while(
    condition: Callable[[list[Value]], Value],
    values: list[Value],
    step: Callable[[list[Value]], list[Value]],
) -> list[Value]:
    """Replace `values` by `step(values)` for as long as `condition(values)` holds."""
    builder = values[0].builder
    before, (test, body, done) = builder.block, (builder.append_basic_block() for _ in range(3))
    builder.branch(test)
    builder.position_at_end(test)
    current = _merged(builder, before, values)
    builder.cbranch(condition(current).llvm, body, done)
    builder.position_at_end(body)
    following = step(current)
    _merge_into(current, builder.block, following)
    builder.branch(test)
    builder.position_at_end(done)
    return current


def _pointer(address: Value, width: int, count: int) -> Any:
    vector = ir.VectorType(ir.IntType(width), count)
    return address.builder.inttoptr(address.llvm, vector.as_pointer(_GLOBAL_MEMORY))


def load(address: Value, width: int, count: int = 1) -> list[Value]:
    """One access, which must be aligned to its whole size."""
    builder = address.builder
    vector = builder.load(_pointer(address, width, count), align=width * count // 8)
    return [address.new(builder.extract_element(vector, ir.IntType(32)(k))) for k in range(count)]


def store(address: Value, values: Sequence[Value]) -> None:
    """One access, which must be aligned to its whole size."""
    builder, width = address.builder, values[0].width
    pointer = _pointer(address, width, len(values))
    vector = pointer.type.pointee(ir.Undefined)
    for k, value in enumerate(values):
        vector = builder.insert_element(vector, value.llvm, ir.IntType(32)(k))
    builder.store(vector, pointer, align=width * len(values) // 8)


def device_function(result: Any) -> Callable[[Callable[..., Any]], Any]:
    """Let Numba kernels call a function of Values. It returns the Numba type `result`.

    An integer argument arrives as 64 bits, and a tuple of uint64 as a list.
    """

    def decorate(function: Callable[..., Any]) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: list[Any]) -> Any:
            returned = function(*[_from_numba(builder, argument) for argument in arguments])
            if returned is None:
                return context.get_dummy_value()
            if isinstance(returned, Value):
                return returned.llvm
            return context.make_tuple(builder, result, [value.llvm for value in returned])

        def define(context: Any, *arguments: Any, **named: Any) -> Any:
            given = inspect.signature(function).bind(*arguments, **named).args
            taken = [_taken_as(argument) for argument in given]
            return None if None in taken else (result(*taken), emit)

        parameters = ["context", *inspect.signature(function).parameters]
        define.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
            [inspect.Parameter(p, inspect.Parameter.POSITIONAL_OR_KEYWORD) for p in parameters]
        )
        define.__name__, define.__doc__ = function.__name__, function.__doc__
        return _intrinsic(define)

    return decorate


def _taken_as(given: Any) -> Any:
    if isinstance(given, cuda.types.Integer):
        return cuda.types.uint64
    is_job = isinstance(given, cuda.types.UniTuple) and given.dtype == cuda.types.uint64
    return given if is_job else None


def _from_numba(builder: Any, argument: Any) -> Value | list[Value]:
    if isinstance(argument.type, ir.IntType):
        return Value(builder, argument)
    return [Value(builder, builder.extract_value(argument, k)) for k in range(argument.type.count)]


def _load_numba_array_support() -> None:
    """numba-cuda 0.30 cannot compile anything on NumPy 2.5, which has dropped `row_stack`.

    One of its modules needs the name while it is imported, so NumPy has it for just that long.
    """
    if not hasattr(np, "row_stack"):
        vars(np)["row_stack"] = lambda arrays: np.vstack(arrays)
        try:
            require("numba.cuda.np.arrayobj", "cuda")
        finally:
            del vars(np)["row_stack"]


_load_numba_array_support()
