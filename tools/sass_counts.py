"""Prints how many machine instructions the kernels spend. docs/gpu-testing.md says how.

It needs no GPU, but the `cuda` extra, a C compiler and the package nvidia-cuda-nvdisasm:

    python -m tools.sass_counts [--architecture sm_90]    every kernel
    python -m tools.sass_counts normal gamma              those of some draws
    python -m tools.sass_counts poisson --set lam=1000    with other parameters
    python -m tools.sass_counts --show normal float32 standard
"""

import argparse
import ast
import ctypes
import re
import statistics
import subprocess
import tempfile
from typing import Any, NamedTuple

import numpy as np
from cuda.pathfinder import find_nvidia_binary_utility
from numpy.typing import NDArray

from opake._arrays import ndarrays
from opake._backends.cuda import kernels, launches, staging
from opake._backends.cuda.assembler import assembled
from opake._backends.cuda.variants import VECTOR_BYTES, Variant
from opake._core.dtypes import TYPES
from opake._planning.plan import plan
from opake.random import key
from tests.cuda.kernel_table import contiguous_variants, formula_variants
from tests.cuda.ptx_machine import executable

ELEMENTS, WARP = 4096, 32

#: A PTX instruction, unlike a label, a directive or a comment.
STATEMENT = re.compile(r"^\t(?:\{ *)?[@a-z].*;.*$", re.M)


class Instruction(NamedTuple):
    text: str
    #: The numbers of those that may run next.
    following: list[int]
    #: The source line that the assembler credits it to, or 0.
    line: int


def disassembled(ptx: str, architecture: str, **options: bool) -> list[Instruction]:
    with tempfile.NamedTemporaryFile(suffix=".cubin") as cubin:
        cubin.write(assembled(ptx, architecture, **options))
        cubin.flush()
        command = [find_nvidia_binary_utility("nvdisasm"), "-c", "--print-line-info", cubin.name]
        listing = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    found, labels, line = [], {}, 0
    pattern = r"^(\.L\w+):|, line (\d+)|/\*\w{4,}\*/\s+(.*?) ?;"
    for label, number, text in re.findall(pattern, listing, re.M):
        if label:
            labels[label] = len(found)
        elif number:
            line = int(number)
        else:
            found.append(Instruction(text, [], line))
    for n, (text, following, _) in enumerate(found):
        if jump := re.search(r"BRA.*\((\.L\w+)\)", text):
            following.append(labels[jump[1]])
        # Only the slow paths of division and square root make calls.
        if not re.match(r"BRA `|EXIT|RET|CALL", text):
            following.append(n + 1)
    return found


def main_loop(code: list[Instruction]) -> list[str]:
    """The instructions on the shortest path from the 16-byte store back to itself."""
    start = next(n for n, each in enumerate(code) if re.search(r"STG\S*\.128", each.text))
    paths, seen = [[start]], set()
    for path in paths:
        following = code[path[-1]].following
        if start in following:
            return [code[n].text for n in path]
        paths += [[*path, n] for n in following if n not in seen]
        seen.update(following)
    raise ValueError("the store is not in a loop")


def loop_blocks(code: list[Instruction]) -> list[list[Instruction]]:
    """The straight runs of instructions in the loop over elements, without the slow paths."""
    preceding: list[list[int]] = [[] for _ in range(len(code) + 1)]
    for n, each in enumerate(code):
        for after in each.following:
            preceding[after].append(n)

    def reached(neighbours: list[list[int]]) -> set[int]:
        seen = {n for n, each in enumerate(code) if "STG" in each.text}
        pending = list(seen)
        while pending:
            new = set(neighbours[pending.pop()]) - seen
            seen |= new
            pending += new
        return seen

    blocks: list[list[Instruction]] = []
    for n in sorted(reached([each.following for each in code]) & reached(preceding)):
        if not blocks or preceding[n] != [n - 1] or code[n - 1].following != [n]:
            blocks.append([])
        blocks[-1].append(code[n])
    return blocks


def with_line_numbers(ptx: str) -> str:
    """The same kernel, whose nth statement says that it is line n of a source file."""
    numbers = iter(range(1, len(ptx)))
    numbered = STATEMENT.sub(lambda match: f"\t.loc 1 {next(numbers)} 0\n{match[0]}", ptx)
    return numbered + '\n.file 1 "statements"\n'


def arguments_for(variant: Variant, parameters: dict[str, Any]) -> tuple[tuple[int, ...], Any]:
    """Those of a launch into host memory, and the arrays that must outlast it."""
    given = [parameters[each.name] for each in variant.formula.parameters]
    if variant.form == "raw":
        given = [np.full(ELEMENTS, each) for each in given]
    planned = plan(variant.formula, given, key(0), ELEMENTS, variant.dtype)
    out = ndarrays.allocate(planned.shape, planned.element)
    values = [
        ndarrays.view_of(each, TYPES["uint64"]) if isinstance(each, np.ndarray) else each
        for each in staging.staged_values(planned.request, planned.element)
    ]
    ((launched, arguments),) = launches.launches(planned.request, out, values)
    assert launched == variant
    return arguments, (out, values)


def statement_runs(ptx: str, arguments: tuple[int, ...]) -> NDArray[np.int64]:
    """How often each element's thread runs each statement, counting those from 1."""
    runs = np.zeros((ELEMENTS, 1 + len(STATEMENT.findall(ptx))), np.int64)
    numbers = iter(range(1, runs.shape[1]))

    def counted(match: re.Match[str]) -> str:
        return (
            f"mad.lo.u64 %at0, %ctaid.x, {runs.strides[0]}, {runs.ctypes.data + 8 * next(numbers)};"
            f"ld.global.u64 %at1, [%at0]; add.u64 %at1, %at1, 1; st.global.u64 [%at0], %at1;\n"
            f"{match[0]}"
        )

    count, launch = executable(STATEMENT.sub(counted, ptx))
    anywhere = (ctypes.c_uint64 * 3)(1, 2**63, 0)
    if launch((ctypes.c_uint64 * count)(*arguments), anywhere, ELEMENTS, 1, ELEMENTS):
        raise ValueError("the kernel made a misaligned access")
    return runs


def formula_counts(
    variant: Variant, parameters: dict[str, Any], architecture: str
) -> tuple[float, float]:
    """The instructions of the median element, and of the mean warp."""
    ptx = kernels.ptx(variant)
    arguments, _arrays = arguments_for(variant, parameters)
    runs = statement_runs(ptx, arguments)
    totals = runs.sum(axis=0)
    blocks = loop_blocks(disassembled(with_line_numbers(ptx), architecture, lineinfo=True))
    # The assembler moves some instructions between blocks, so a block goes by its middle one.
    lines = [statistics.median_low([(totals[i.line], i.line) for i in b])[1] for b in blocks]
    costs = runs[:, lines] * [len(block) for block in blocks]
    warps = costs.reshape(-1, WARP, len(blocks)).max(axis=1)
    return float(np.median(costs.sum(axis=1))), float(warps.sum(axis=1).mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("draws", nargs="*")
    parser.add_argument("--architecture", default="sm_90")
    parser.add_argument("--set", nargs="+", default=[], metavar="NAME=VALUE")
    parser.add_argument("--show", nargs=3, metavar=("DRAW", "DTYPE", "FORM"), help="list one loop")
    options = parser.parse_args()
    if options.show:
        code = disassembled(kernels.ptx(Variant(*options.show)), options.architecture)
        print(*main_loop(code), sep="\n")
        return
    settings = {name: ast.literal_eval(text) for name, text in (s.split("=") for s in options.set)}
    # A vector draw's work item is not one element.
    formulas = [each for each in formula_variants() if not each.formula.is_vector]
    # These show what it costs to read one offset from the GPU's memory.
    loading = [
        Variant(draw, "float32", form, reads=reads)
        for draw, form in [("uniform", "standard"), ("dropout", "added")]
        for reads in [(), ("int64",)]
    ]
    for variant in dict.fromkeys(contiguous_variants() + loading + formulas):
        if options.draws and variant.draw not in options.draws:
            continue
        form = "shifted" if variant.shifted else "loading" if variant.reads else variant.form
        if variant.formula:
            examples = variant.formula.pinned[0][1]
            parameters = {name: settings.get(name, value) for name, value in examples[0].items()}
            element, warp = formula_counts(variant, parameters, options.architecture)
            result = f"{element:5.0f} an element, {warp:5.0f} a warp, at {parameters}"
        else:
            count = len(main_loop(disassembled(kernels.ptx(variant), options.architecture)))
            vectors = variant.chunk * variant.element.size // VECTOR_BYTES
            result = f"{count / vectors:5.0f} for 16 bytes"
        print(f"{variant.draw:22}{variant.dtype:9}{form:9}{result}", flush=True)


if __name__ == "__main__":
    main()
