"""Prints how many machine instructions the contiguous kernels spend on each 16 bytes.

It needs the `cuda` extra and `nvdisasm` (the package nvidia-cuda-nvdisasm), but no GPU:

    python -m tools.sass_counts [--architecture sm_90] [--show normal float32 standard]

A count is the shortest way round the kernel's main loop. That leaves out what is all but never
run: the slow paths of division and square root, and the retries of bounded integers.
"""

import argparse
import re
import subprocess
import tempfile

from cuda.pathfinder import find_nvidia_binary_utility

from opake._backends.cuda import kernels
from opake._backends.cuda.assembler import assembled
from opake._backends.cuda.variants import VECTOR_BYTES, Variant
from tests.cuda.kernel_table import contiguous_variants


def disassembled(variant: Variant, architecture: str) -> str:
    with tempfile.NamedTemporaryFile(suffix=".cubin") as cubin:
        cubin.write(assembled(kernels.ptx(variant), architecture))
        cubin.flush()
        command = [find_nvidia_binary_utility("nvdisasm"), "--print-code", cubin.name]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def main_loop(listing: str) -> list[str]:
    """The instructions on the shortest path from the 16-byte store back to itself."""
    code, labels = [], {}
    for label, instruction in re.findall(r"^(\.L\w+):|/\*\w{4}\*/\s+(.*?) ?;", listing, re.M):
        if label:
            labels[label] = len(code)
        else:
            code.append(instruction)
    start = next(n for n, line in enumerate(code) if re.search(r"STG\S*\.128", line))
    paths, seen = [[start]], set()
    for path in paths:
        line = code[path[-1]]
        jump = re.search(r"BRA.*\((\.L\w+)\)", line)
        following = [labels[jump[1]]] if jump else []
        if not re.match(r"BRA `|EXIT|RET|CALL", line):
            following.append(path[-1] + 1)
        if start in following:
            return [code[n] for n in path]
        paths += [[*path, n] for n in following if n not in seen]
        seen.update(following)
    raise ValueError("the store is not in a loop")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--architecture", default="sm_90")
    parser.add_argument("--show", nargs=3, metavar=("DRAW", "DTYPE", "FORM"), help="list one loop")
    options = parser.parse_args()
    if options.show:
        print(*main_loop(disassembled(Variant(*options.show), options.architecture)), sep="\n")
        return
    for variant in contiguous_variants():
        count = len(main_loop(disassembled(variant, options.architecture)))
        vectors = variant.chunk * variant.element.size // VECTOR_BYTES
        form = "shifted" if variant.shifted else variant.form
        print(f"{variant.draw:14}{variant.dtype:9}{form:9}{count / vectors:5.0f}")


if __name__ == "__main__":
    main()
