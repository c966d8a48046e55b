"""A formula as a C function for one element. Its helpers are in _ext/engine/recipes.c."""

import struct
from collections.abc import Iterator, Mapping, Sequence

from opake._core.control import Body, Branch, Loop, Statement, attempt_stride
from opake._core.formula import Value

_TYPES = {"real": "double", "integer": "uint64_t", "truth": "bool"}

#: The operations that vectors spell the same way.
OPERATORS = {
    "add": "{0} + {1}",
    "subtract": "{0} - {1}",
    "multiply": "{0} * {1}",
    "divide": "{0} / {1}",
    "and": "{0} & {1}",
    "or": "{0} | {1}",
    "xor": "{0} ^ {1}",
    "shift_left": "{0} << {detail}",
    "shift_right": "{0} >> {detail}",
}

EXPRESSIONS = OPERATORS | {
    "less": "{signed}{0} < {signed}{1}",
    "at_most": "{signed}{0} <= {signed}{1}",
    "equal": "{0} == {1}",
    "minimum": "{0} < {1} ? {0} : {1}",
    "maximum": "{0} > {1} ? {0} : {1}",
    "not": "!{0}",
    "choose": "{0} ? {1} : {2}",
    "sqrt": "__builtin_sqrt({0})",
    "as_bits": "bits_of({0})",
    "as_real": "real_of({0})",
    "pair": "source_pair(source, origin, index, {detail[0]} + {detail[1]} * attempt)",
}


def literal(constant: Value) -> str:
    if constant.kind != "real":
        return f"(uint64_t){constant.detail:#x}u"
    (number,) = struct.unpack("<d", struct.pack("<Q", constant.detail))
    return f"({number.hex().replace('inf', '__builtin_inf()')})"


def in_order(values: Sequence[Value]) -> list[Value]:
    """The operations that these set-up values need, each after its inputs."""
    ordered: dict[Value, None] = {}
    pending = [(value, False) for value in reversed(values)]
    while pending:
        value, is_ready = pending.pop()
        if is_ready:
            ordered[value] = None
        elif value not in ordered and value.inputs:
            pending += [(value, True), *[(each, False) for each in reversed(value.inputs)]]
    return list(ordered)


def check_function(flags: Value, expressions: Mapping[str, str] = EXPRESSIONS) -> str:
    """Each of these gives a function's definition, with NAME where its name goes."""
    writer = _Writer(expressions)
    lines = [*writer.statements(in_order([flags])), f"return {writer.bits(flags)};"]
    return _function("uint64_t NAME(const uint64_t *operands)", lines)


def setup_function(setup: Sequence[Value], expressions: Mapping[str, str] = EXPRESSIONS) -> str:
    writer = _Writer(expressions)
    lines = [*writer.statements(in_order(setup))]
    lines += [f"setup[{n}] = {writer.bits(value)};" for n, value in enumerate(setup)]
    return _function("void NAME(const uint64_t *operands, uint64_t *setup)", lines)


def draw_function(body: Body, expressions: Mapping[str, str] = EXPRESSIONS) -> str:
    writer = _Writer(expressions)
    lines = [
        "const int attempt = 0;",
        "(void)attempt, (void)operands;",
        *writer.statements(body.statements),
    ]
    lines.append(f"return {writer.bits(body.results[0])};")
    arguments = "const word_source *source, block_counter origin, uint64_t index"
    return _function(f"uint64_t NAME({arguments}, const uint64_t *operands)", lines)


def _function(head: str, lines: list[str]) -> str:
    return "\n    ".join([f"static {head} {{", *lines]) + "\n}"


class _Writer:
    def __init__(self, expressions: Mapping[str, str]) -> None:
        self._expressions = expressions
        self._names: dict[Value, str] = {}

    def name(self, value: Value) -> str:
        if value.operation == "constant":
            return literal(value)
        if value.operation == "operand":
            read = f"operands[{value.detail}]"
            return f"real_of({read})" if value.kind == "real" else read
        return self._names.setdefault(value, f"v{len(self._names)}")

    def bits(self, value: Value) -> str:
        return f"bits_of({self.name(value)})" if value.kind == "real" else self.name(value)

    def statements(self, statements: Sequence[Statement]) -> Iterator[str]:
        for statement in statements:
            if isinstance(statement, Value):
                yield self._operation(statement)
                continue
            yield from [f"{_TYPES[v.kind]} {self.name(v)};" for v in statement.outputs]
            if isinstance(statement, Loop):
                yield from self._loop(statement)
                continue
            if isinstance(statement, Branch):
                yield from self._assign(statement.outputs, statement.otherwise)
            yield (
                f"if ({self.name(statement.condition)}) {{"
                if isinstance(statement, Branch)
                else "{"
            )
            yield from self.statements(statement.body.statements)
            yield from self._assign(statement.outputs, statement.body.results)
            yield "}"

    def _loop(self, loop: Loop) -> Iterator[str]:
        again, *results = loop.body.results
        turn = "attempt" if attempt_stride(loop.body) else "turn"
        yield from self._assign(loop.outputs, loop.initial)
        yield f"for (int {turn} = 0;; {turn}++) {{"
        for state, output in zip(loop.state, loop.outputs, strict=False):
            yield f"const {_TYPES[state.kind]} {self.name(state)} = {self.name(output)};"
        yield from self.statements(loop.body.statements)
        yield from self._assign(loop.outputs, results)
        yield f"if (!{self.name(again)} || {turn} == {loop.turns - 1}) break;"
        yield "}"

    def _assign(self, targets: Sequence[Value], values: Sequence[Value]) -> list[str]:
        return [f"{self.name(a)} = {self.name(b)};" for a, b in zip(targets, values, strict=False)]

    def _operation(self, value: Value) -> str:
        signed = "(int64_t)" if value.inputs and value.inputs[0].kind == "integer" else ""
        names = map(self.name, value.inputs)
        spelled = self._expressions
        template = spelled.get(f"{value.kind} {value.operation}") or spelled[value.operation]
        text = template.format(*names, detail=value.detail, signed=signed)
        return f"const {_TYPES[value.kind]} {self.name(value)} = {text};"
