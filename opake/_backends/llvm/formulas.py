"""A formula as the instructions for one element."""

import operator
from collections.abc import Callable, Mapping, Sequence

from opake._backends.emitters.scalar_c import in_order
from opake._backends.llvm import flow
from opake._backends.llvm.registers import Register, choose
from opake._backends.llvm.words import Block
from opake._core.control import Body, Branch, Loop, Statement, attempt_stride
from opake._core.formula import Value


def _ordered(sign: str) -> Callable[[Register, Register], Register]:
    def compare(a: Register, b: Register) -> Register:
        if a.is_float:
            return a < b if sign == "<" else a <= b
        return a.compare_signed(sign, b)

    return compare


_OPERATIONS: dict[str, Callable[..., Register]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "shift_left": operator.lshift,
    "shift_right": operator.rshift,
    "less": _ordered("<"),
    "at_most": _ordered("<="),
    "equal": Register.equals,
    "minimum": lambda a, b: choose(a < b, a, b),
    "maximum": lambda a, b: choose(a > b, a, b),
    "not": operator.invert,
    "choose": choose,
    "sqrt": Register.sqrt,
    "as_bits": Register.as_bits,
    "as_real": Register.as_float,
}


def element(
    body: Body, given: Mapping[Value, Register], origin: Block, index: Register
) -> Register:
    """`given` has the bits of all the operands, or else of all the set-up."""
    return _Thread(given, origin, index).run(body, index.like(0))[0]


def of_operands(
    values: Sequence[Value], operands: Mapping[Value, Register], origin: Block
) -> list[Register]:
    """Values that the operands alone decide, such as the flags and the set-up."""
    index = origin.number
    return _Thread(operands, origin, index).run(Body([*in_order(values)], [*values]), index.like(0))


class _Thread:
    def __init__(self, given: Mapping[Value, Register], origin: Block, index: Register) -> None:
        self._origin, self._index = origin, index
        self._held = {value: _from_bits(value, bits) for value, bits in given.items()}
        self._sets_up = all(value.operation == "operand" for value in given)

    def run(self, body: Body, attempt: Register) -> list[Register]:
        for statement in body.statements:
            if not isinstance(statement, Value):
                self._hold(statement.outputs, self._control(statement, attempt))
            elif statement.depends is None or self._sets_up:
                self._held[statement] = self._operation(statement, attempt)
        return self._read(body.results)

    def _hold(self, values: Sequence[Value], registers: Sequence[Register]) -> None:
        self._held.update(zip(values, registers, strict=True))

    def _read(self, values: Sequence[Value]) -> list[Register]:
        return [
            _from_bits(v, self._index.like(v.detail))
            if v.operation == "constant"
            else self._held[v]
            for v in values
        ]

    def _operation(self, value: Value, attempt: Register) -> Register:
        if value.operation == "pair":
            plane, stride = value.detail
            return self._origin.pair(self._index, attempt * stride + plane)
        details = [] if value.detail is None else [value.detail]
        return _OPERATIONS[value.operation](*self._read(value.inputs), *details)

    def _control(self, statement: Statement, attempt: Register) -> list[Register]:
        assert not isinstance(statement, Value)
        body = statement.body
        if isinstance(statement, Branch):
            condition, *otherwise = self._read([statement.condition, *statement.otherwise])
            return flow.replaced_if(condition, otherwise, lambda: self.run(body, attempt))
        if not isinstance(statement, Loop):
            return self.run(body, attempt)

        def step(current: list[Register]) -> list[Register]:
            turn, *state = current
            self._hold(statement.state, state)
            again, *results = self.run(body, turn if attempt_stride(body) else attempt)
            return [again & (turn < statement.turns - 1), turn + 1, *results]

        return flow.repeated([attempt.like(0), *self._read(statement.initial)], step)[1:]


def _from_bits(value: Value, bits: Register) -> Register:
    if value.kind == "truth":
        return bits > 0
    return bits.as_float() if value.kind == "real" else bits
