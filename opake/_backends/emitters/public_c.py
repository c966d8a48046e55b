"""Writes the header and the .pxd that `opake.get_include` leads to."""

import re
from collections.abc import Iterable
from pathlib import Path

from opake._backends.emitters import scalar_c
from opake._backends.emitters.c_sources import write_if_changed
from opake._core import coefficients
from opake._core.control import Body
from opake._core.distribution import RULE_FLAGS, Distribution, Transformed
from opake._core.scalar_functions import PLACE, ScalarFunction, scalar_functions

_RESULTS = {"float32": "float", "float64": "double", "bool": "bool"}
_MARKERS = {
    "float32": "opake_detail_real32(0x7FC00000)",
    "float64": "opake_detail_real(0x7FF8000000000000)",
    "bool": "false",
    "int64": "-0x7FFFFFFFFFFFFFFF - 1",
}

# A user's flags may allow contraction, so each step goes through a function that prevents it.
_EXPRESSIONS = scalar_c.EXPRESSIONS | {
    "real add": "opake_detail_add64({0}, {1})",
    "real subtract": "opake_detail_sub64({0}, {1})",
    "real multiply": "opake_detail_mul64({0}, {1})",
    "divide": "opake_detail_div64({0}, {1})",
    "sqrt": "opake_detail_sqrt64({0})",
    "pair": "opake_detail_pair(seed, offset, index, {detail[0]} + {detail[1]} * attempt)",
}

#: From the engine's spellings to standard C.
_RESPELLED = {
    "static ": "OPAKE_DETAIL ",
    "const word_source *source, block_counter origin": "uint64_t seed, uint64_t offset",
    "bits_of(": "opake_detail_bits(",
    "real_of(": "opake_detail_real(",
    "__builtin_inf()": "opake_detail_real(0x7FF0000000000000)",
}


#: A helper function's name, and the draws that use it.
_Part = tuple[str, list[str]]


def write_interface(distributions: Iterable[Distribution], template: Path, directory: Path) -> None:
    functions, parts = scalar_functions(distributions), dict[str, _Part]()
    public = [_if_wanted(_definition(each, parts), [each.distribution.name]) for each in functions]
    private = [
        _if_wanted(text.replace("NAME", name), users) for text, (name, users) in parts.items()
    ]
    text = template.read_text().replace("/* FUNCTIONS */", "\n".join([*private, "", *public]))
    write_if_changed(directory / "opake.h", [re.sub(r"@(\w+)", _coefficient, text).rstrip()])
    declarations = [
        f'    {_result(each).replace("bool", "bint")} {each.name} "opake_{each.name}"'
        f"({_arguments(each)})"
        for each in functions
    ]
    head = [
        "# opake.h explains these.",
        "from libc.stdint cimport int64_t, uint32_t, uint64_t",
        "",
        'cdef extern from "opake.h" nogil:',
        '    void philox_block "opake_philox_block"'
        "(uint64_t seed, uint64_t offset, uint64_t index, uint32_t *words)",
    ]
    write_if_changed(directory / "opake.pxd", head + declarations)


def _if_wanted(code: str, draws: Iterable[str]) -> str:
    wanted = "".join(f" || defined OPAKE_WITH_{name.upper()}" for name in dict.fromkeys(draws))
    return f"#if !defined OPAKE_CHOSEN{wanted}\n{code}\n#endif"


def _coefficient(match: re.Match[str]) -> str:
    value = getattr(coefficients, match[1])
    numbers = value if isinstance(value, tuple) else [value]
    return ", ".join([n.hex() if isinstance(n, float) else f"{n:#x}u" for n in numbers])


def _result(function: ScalarFunction) -> str:
    return _RESULTS.get(function.element.name, f"{function.element.name}_t")


def _arguments(function: ScalarFunction) -> str:
    own = [f"{'double' if p.kind == 'real' else 'int64_t'} {p.name}" for p in function.parameters]
    return ", ".join([*[f"uint64_t {name}" for name in PLACE], *own])


def _definition(function: ScalarFunction, parts: dict[str, _Part]) -> str:
    def part(text: str) -> str:
        for spelling, standard in _RESPELLED.items():
            text = text.replace(spelling, standard)
        name, users = parts.setdefault(text, (f"opake_detail_{len(parts)}", []))
        users.append(function.distribution.name)
        return name

    element, parameters = function.element, function.parameters
    record = function.distribution.record(element)
    operands = [
        f"opake_detail_bits({p.name})" if p.kind == "real" else f"(uint64_t){p.name}"
        for p in parameters
    ]
    operands += [f"opake_detail_bits((double){p.name})" for p in parameters if p.kind == "bound"]
    lines = []
    if operands:
        check = part(scalar_c.check_function(record.flags, _EXPRESSIONS))
        marker = _MARKERS[element.name]
        lines.append(f"const uint64_t operands[] = {{{', '.join(operands)}}};")
        lines.append(f"if ({check}(operands) & {RULE_FLAGS:#x}u) return {marker};")
    if isinstance(record.result, Transformed):
        if operands:
            set_up = part(scalar_c.setup_function(record.setup, _EXPRESSIONS))
            lines += ["uint64_t setup[2];", f"{set_up}(operands, setup);"]
        # The header's one function for a family also does the work of its other transform.
        transform = record.result.transform.name
        value = f"opake_detail_{transform}(seed, offset, index{', setup' * bool(operands)})"
    else:
        assert isinstance(record.result, Body)
        draw = part(scalar_c.draw_function(record.result, _EXPRESSIONS))
        value = f"{draw}(seed, offset, index, {'operands' if operands else '0'})"
        if element.kind == "f" or not function.distribution.signed:
            value = f"opake_detail_{'real' if element.kind == 'f' else 'saturated'}({value})"
        if element.name == "float32":
            value = f"opake_detail_single({value})"
    head = f"OPAKE_DETAIL {_result(function)} opake_{function.name}({_arguments(function)}) {{"
    return "\n    ".join([head, *lines, f"return ({_result(function)}){value};"]) + "\n}"
