"""Runs a kernel's PTX on the CPU, by translating it to C one instruction at a time.

An access that is misaligned or outside every allocation is a fault, and so is a barrier that some
thread of the block does not reach. An instruction that is not
listed here, such as a fused or an approximate one, is an error.
"""

import ctypes
import functools
import re
import subprocess
import tempfile
from pathlib import Path

_OPERATORS = {"add": "+", "sub": "-", "mul": "*", "div": "/", "rem": "%"}
_OPERATORS |= {"and": "&", "or": "|", "xor": "^"}
_COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}

# In each, {0}, {1} and {2} are the operands, already read in the instruction's type.
_INTEGER_FORMULAS = {
    **{name: f"{{0}} {sign} {{1}}" for name, sign in _OPERATORS.items() if name != "mul"},
    "mul.lo": "(u64){0} * {1}",
    "mul.hi": "(unsigned __int128){0} * {1} >> {width}",
    "mad.lo": "(u64){0} * {1} + {2}",
    "shl": "(u32){1} < {width} ? (u64){0} << {1} : 0",
    "shr": "(__int128){0} >> ((u32){1} < {width} ? {1} : {width})",
    "bfe": "{0} >> {1} & ((u64)1 << {2}) - 1",
    "bfi": "{1} & ~((((u64)1 << {3}) - 1) << {2}) | ({0} & ((u64)1 << {3}) - 1) << {2}",
    "shf.l.wrap": "((u64){1} << 32 | {0}) << ({2} & 31) >> 32",
    "prmt": "permuted({0}, {1}, {2})",
    "neg": "-{0}",
    "not": "~{0}",
    "min": "{0} < {1} ? {0} : {1}",
    "max": "{0} > {1} ? {0} : {1}",
}
_FLOAT_FORMULAS = {
    **{f"{name}.rn": f"{{0}} {_OPERATORS[name]} {{1}}" for name in ("add", "sub", "mul", "div")},
    "add": "{0} + {1}",  # for users' own kernels
    "max": "__builtin_fmax({0}, {1})",
    "sqrt.rn": "__builtin_sqrt({0})",  # rounding a double's root to float rounds correctly
    "neg": "-{0}",
    "min": "__builtin_fmin({0}, {1})",
}


def shared_library(source, *flags):
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "library.so")
        command = ["cc", "-shared", "-fPIC", "-w", "-xc", "-", "-o", path, *flags]
        subprocess.run(command, input=source, text=True, check=True)
        return ctypes.CDLL(str(path))


@functools.cache
def executable(ptx):
    """The number of 64-bit parameters, and ptx_machine.h's `launch` for this kernel."""
    parameters, body = re.search(r"\.entry [\w$]+\((.*?)\)[^{]*\{(.*)\}", ptx, re.S).groups()
    assert set(re.findall(r"\.param \.(\w+)", parameters)) <= {"u64", "f64"}
    shared = re.search(r"\.shared \.align \d+ \.b8 ([\w$]+)\[(\d+)\]", ptx)
    body = re.sub(r"//.*|\.reg.*|\.pragma.*|\.shared \.align.*", "", body)
    body = body.replace(shared[1], "0") if shared else body
    code = "\n".join(map(_statement, re.findall(r"\$\w+:|[^\s;][^;]*;", body)))
    registers = sorted(set(re.findall(r"%([a-z]+\d+)", body)))
    first, *after_barriers = code.split("BARRIER")
    code = first + "".join(
        f"return {n}; after{n}:; {part}" for n, part in enumerate(after_barriers, 1)
    )
    resumes = [f"if (resumed == {n + 1}) goto after{n + 1};" for n in range(len(after_barriers))]
    declarations = [f"#define {name} saved[{n}]" for n, name in enumerate(registers)]
    source = f"""
        enum {{ SHARED_BYTES = {shared[2] if shared else 0}, REGISTERS = {len(registers)} }};
        #include "ptx_machine.h"
        {chr(10).join(declarations) if resumes else ""}
        static int thread(block_state *b, u64 tid_x, int resumed, u64 *saved) {{
            const u64 *parameters = b->parameters, *ranges = b->ranges;
            const u64 ntid_x = b->threads, ctaid_x = b->block, nctaid_x = b->blocks;
            {"".join(resumes) or f"u64 {', '.join(registers)};"}
            {code}
        }}"""
    flags = "-Og", "-fwrapv", "-ffp-contract=off", f"-I{Path(__file__).parent}", "-lm"
    launch = shared_library(source, *flags).launch
    launch.argtypes = [ctypes.c_void_p] * 2 + [ctypes.c_uint64] * 3
    return parameters.count(".param"), launch


def _statement(text):
    if text.endswith(":"):
        return f"{text[1:]};"
    negated, guard, opcode, rest = re.fullmatch(
        r"(?:@(!?)%(\w+) )?([\w.]+)\s*(.*);", text, re.S
    ).groups()
    operands = [_operand(each) for each in re.findall(r"\{.*?\}|[^,\s]+", rest)]
    code = _instruction(opcode, operands)
    return f"if ({negated}{guard}) {{ {code} }}" if guard else code


def _operand(text):
    if text.startswith("{"):
        return [_operand(each.strip()) for each in text[1:-1].split(",")]
    text = re.sub(r"^0[fd]", "0x", text.strip("[]$")).replace("%", "").replace(".", "_")
    return f"{text}ull" if re.fullmatch(r"-?\d\w*", text) else text


def _read(kind, operand):
    return f"to_{kind}({operand})" if kind[0] == "f" else f"({kind})({operand})"


def _written(kind, formula):
    return f"from_{kind}({formula})" if kind[0] == "f" else f"(u{kind[1:]})({formula})"


def _instruction(opcode, operands):
    if opcode == "ret":
        return "return 0;"
    if opcode in ("bra", "bra.uni"):
        return f"goto {operands[0]};"
    if opcode == "bar.sync":
        return "BARRIER"
    name, kind = opcode.rsplit(".", 1)
    if match := re.fullmatch(r"(ld|st)\.(global|shared)(?:\.v[24])?", name):
        return _access(match[1], match[2], kind, operands)
    target, *sources = operands
    if match := re.fullmatch(r"atom\.global\.(add|or)", name):  # Threads run one at a time.
        load = _access("ld", "global", "u64", [target, sources[0]])
        change = f"*(u64 *)to {_OPERATORS[match[1]]}= term;"
        return f"{{ u64 to = {sources[0]}, term = {sources[1]}; {load} {change} }}"
    if name == "mov" and isinstance(target, list):
        half = int(kind[1:]) // 2
        return f"{target[0]} = (u{half}){sources[0]}; {target[1]} = {sources[0]} >> {half};"
    return f"{target} = {_formula(name, kind, sources)};"


def _formula(name, kind, sources):
    if kind == "pred":
        if name in ("mov", "not"):
            return f"{'!' if name == 'not' else '!!'}{sources[0]}"
        return f"{sources[0]} {_OPERATORS[name]} {sources[1]}"
    width = int(kind[1:])
    if name == "ld.param":
        return f"({kind.replace('f', 'u')})parameters[{int(sources[0].rsplit('_', 1)[1])}]"
    if name == "mov" and isinstance(sources[0], list):
        return f"(u{width // 2}){sources[0][0]} | {sources[0][1]} << {width // 2}"
    if name in ("mov", "cvta.to.global"):
        return f"(u{width}){sources[0]}"
    if name == "selp":
        return f"(u{width})({sources[2]} ? {sources[0]} : {sources[1]})"
    read = [_read(kind, source) for source in sources]
    if match := re.fullmatch(r"cvt\.(?:rn\.(f\d+)|([us]\d+|f32|f64))", name):
        return _written(match[1] or match[2], read[0])
    if name.startswith("setp."):
        unordered = f" || __builtin_isunordered({read[0]}, {read[1]})"
        if name in ("setp.nan", "setp.num"):
            return f"{'!' * (name == 'setp.num')}(0{unordered})"
        if name == "setp.ne" and kind[0] == "f":
            return f"__builtin_islessgreater({read[0]}, {read[1]})"
        return f"{read[0]} {_COMPARISONS[name[5:7]]} {read[1]}{unordered * name[7:].count('u')}"
    if name == "mul.wide":
        return f"(u{2 * width})((u64){read[0]} * {read[1]})"
    formulas = _FLOAT_FORMULAS if kind[0] == "f" else _INTEGER_FORMULAS
    return _written(kind, formulas[name].format(*read, width=width))


def _access(direction, space, kind, operands):
    registers, address = operands if direction == "ld" else operands[::-1]
    registers = registers if isinstance(registers, list) else [registers]
    size = len(registers) * int(kind[1:]) // 8
    if space == "shared":
        code = f"u64 at = (u32)({address}); if (at % {size} || at >= SHARED_BYTES) return FAULTED;"
        code += "at += (u64)b->shared;"
    else:
        code = f"u64 at = {address}; if (faults(ranges, at, {size})) return FAULTED;"
    for k, register in enumerate(registers):
        memory = f"(({kind.replace('f', 'u')} *)at)[{k}]"
        code += f"{register} = {memory};" if direction == "ld" else f"{memory} = {register};"
    return f"{{ {code} }}"
