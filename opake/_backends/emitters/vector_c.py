"""A stretch of a formula as a stage: C over the macros of _ext/kernels/stages.h."""

from collections.abc import Sequence

from opake._backends.emitters.scalar_c import OPERATORS, literal
from opake._core.formula import Value

_TYPES = {"real": "f64v", "integer": "u64v", "truth": "truthv"}
_FROM_LANES = {"real": "(f64v){}", "integer": "{}", "truth": "truth_of({})"}

_EXPRESSIONS = OPERATORS | {
    "less": "less_{compared}({0}, {1})",
    "at_most": "at_most_{compared}({0}, {1})",
    "equal": "equal_{compared}({0}, {1})",
    "minimum": "min64({0}, {1})",
    "maximum": "max64({0}, {1})",
    "not": "~{0}",
    "choose": "({type})choose_lanes({0}, (u64v){1}, (u64v){2})",
    "sqrt": "sqrt64({0})",
    "as_bits": "(u64v){0}",
    "as_real": "(f64v){0}",
    "copy": "{0}",
    "marks": "{0}",
}
#: From here on, more vectors at once gain more than their spilt registers cost. Measured on AVX2.
_LONG_CHAIN = 40
#: A division ends a stage if the chains before it and after it are both this long.
_CHAIN_BESIDE_A_CUT = 12


def passes(operations: list[Value]) -> list[list[Value]]:
    """A processor overlaps the steps of several short loops better than those of one long one."""
    for end, value in enumerate(operations, 1):
        if value.operation == "divide":
            head, tail = operations[:end], operations[end:]
            if min(_longest_chain(head), _longest_chain(tail)) >= _CHAIN_BESIDE_A_CUT:
                return [head, *passes(tail)]
    return [operations]


def stage(reads: Sequence[Value], operations: Sequence[Value], writes: Sequence[Value]) -> str:
    """The body of a stage's function. Stages that do the same work get the same text."""
    names: dict[Value, str] = {}
    head, lines = [], []

    def define(value: Value, expression: str) -> None:
        names[value] = f"v{len(names)}"
        lines.append(f"LET({_TYPES[value.kind]}, {names[value]}, {expression});")

    def name(value: Value) -> str:
        if value.operation == "constant":
            if value.kind == "truth":
                return f"truth_of(SPLAT(u64v, -{literal(value)}))"
            return f"SPLAT({_TYPES[value.kind]}, {literal(value)})"
        if value not in names:
            n = reads.index(value)
            head.append(f"const column in{n} = in[{n}];")
            form = "swap_halves({})" if value.operation == "pair" else _FROM_LANES[value.kind]
            define(value, form.format(f"READ(in{n})"))
        return f"{names[value]}[k]"

    for value in operations:
        details = {"detail": value.detail, "type": _TYPES[value.kind]}
        inputs = [name(each) for each in value.inputs]
        form = _EXPRESSIONS[value.operation]
        define(value, form.format(*inputs, compared=value.inputs[0].kind, **details))
    written = [name(value) for value in writes]
    for n, (value, lanes) in enumerate(zip(writes, written, strict=True)):
        head.append(f"uint64_t *const out{n} = out[{n}];")
        if value.operation == "marks":
            lines.append(f"MARK(out{n}, {lanes});")
        else:
            lines.append(
                f"WRITE(out{n}, {f'lanes_of({lanes})' if value.kind == 'truth' else lanes});"
            )
    ways = "LONG_WAYS" if _longest_chain(operations) >= _LONG_CHAIN else "WAYS"
    loop = "\n        ".join([f"FOR_EACH_STEP({ways}) {{", *lines])
    return "\n    ".join(["{", *head, loop, "}"]) + "\n}"


def _longest_chain(operations: Sequence[Value]) -> int:
    """The most instructions that must each wait for the one before."""
    lengths: dict[Value, int] = {}
    for value in operations:
        is_free = value.operation in ("as_bits", "as_real", "copy", "marks")
        lengths[value] = max(lengths.get(each, 0) for each in value.inputs) + (not is_free)
    return max(lengths.values(), default=0)
