"""The Philox kernel beside the most that the processor's vector ports allow."""

import ctypes
import subprocess
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.timing import CACHED_WORDS, ISAS, Call, Job, cached_words
from opake._backends.emitters.c_sources import write_headers
from opake._distributions import DISTRIBUTIONS

ROOT = Path(__file__).parents[1]
FLAGS = {
    "avx512": ["-mavx512f", "-mavx512bw", "-mavx512dq"],
    "avx2": ["-mavx2", "-mf16c"],
    "neon": [],
}


def _instructions_alone(isa: str) -> Call:
    with tempfile.TemporaryDirectory() as folder:
        write_headers(DISTRIBUTIONS.values(), Path(folder))
        source, library = ROOT / "benchmarks/port_limit.c", f"{folder}/{isa}.so"
        headers = [f"-I{ROOT}/_ext", f"-I{folder}", f'-DSIMD_HEADER="simd/{isa}.h"']
        command = ["cc", "-O3", "-shared", "-fPIC", *FLAGS[isa], *headers, source, "-o", library]
        subprocess.run(command, check=True)
        issue = ctypes.CDLL(library).issue_instructions
    return partial(issue, ctypes.create_string_buffer(4096), ctypes.c_size_t(CACHED_WORDS))


def jobs() -> Iterator[Job]:
    for isa in filter(FLAGS.__contains__, ISAS):
        peers = {"port limit": _instructions_alone(isa)}
        yield Job(f"Philox words in the cache, {isa}", CACHED_WORDS, {isa: cached_words}, peers)
