"""Feeds dieharder with related streams, interleaved word by word. See docs/statistics.md."""

import argparse
import contextlib
import functools
import itertools
import subprocess
from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from opake.random import RngKey, bits, key, split

WIDTH = 256  # streams in a family
DEPTH = 2048  # words taken from each at a time
RETEST_GAP = 2**40

FAMILIES = {
    "offsets": [(key(0), offset) for offset in range(WIDTH)],
    "keys": [(key(seed), 0) for seed in range(WIDTH)],
    "split": [(child, 0) for child in split(key(0), WIDTH)],
}

# dieharder rates tests 5 to 7 "Suspect" and test 14 "Do Not Use".
TESTS = [*range(5), *range(8, 14), 15, 16, 17, 100, 101, 102, *range(200, 210)]
SHORT_TUPLES = {200: range(1, 7), 201: range(2, 6), 202: range(2, 6), 203: range(4)}
FULL_TUPLES = SHORT_TUPLES | {200: range(1, 13), 203: range(33)}


class Result(NamedTuple):
    name: str
    tuple_size: int
    p: float
    verdict: str


def interleaved(family: list[tuple[RngKey, int]], start: int) -> Iterator[np.ndarray]:
    """Word `start` of every stream, then word `start + 1` of every stream, and so on."""
    # The padding keeps the transposition from reading one cache set.
    rows = np.empty((len(family), DEPTH + 16), np.uint32)[:, :DEPTH]
    for first in itertools.count(start, DEPTH):
        for row, (rng_key, offset) in zip(rows, family, strict=True):
            bits(rng_key, 2**56, offset=offset, region=slice(first, first + DEPTH), out=row)
        yield np.ascontiguousarray(rows.T)


def control(seed: int, start: int) -> Iterator[np.ndarray]:
    """NumPy's PCG64DXSM, to show what dieharder makes of a generator that is not ours."""
    generator = np.random.PCG64DXSM(seed).advance(start)
    while True:
        yield generator.random_raw(WIDTH * DEPTH // 2)


Sources = dict[str, Callable[[int], Iterator[np.ndarray]]]
OURS: Sources = {name: functools.partial(interleaved, family) for name, family in FAMILIES.items()}
CONTROLS: Sources = {f"pcg{seed}": functools.partial(control, seed) for seed in range(3)}


def run(test: list[str], words: Iterator[np.ndarray]) -> list[Result]:
    columns = ["-Dtest_name", "-Dntuple", "-Dpvalues", "-Dassessment"]
    command = ["dieharder", "-g200", *test, *columns]
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    with contextlib.suppress(BrokenPipeError):  # the test has read enough
        for chunk in words:
            process.stdin.write(chunk)
    output = process.communicate()[0].decode()
    if process.returncode or not output:
        raise subprocess.CalledProcessError(process.returncode, command, output)
    rows = [line.replace(" ", "").split("|") for line in output.splitlines()]
    return [Result(name, int(size), float(p), verdict) for name, size, p, verdict in rows]


def report(sources: Sources, start: int, numbers: list[int], full: bool) -> bool:
    """Print every result. True if none failed, and none was weak twice."""
    tuples = FULL_TUPLES if full else SHORT_TUPLES
    tests = [[f"-d{number}", f"-n{size}"] for number in numbers for size in tuples.get(number, [0])]
    verdicts = {name: Counter() for name in sources}
    passed = True
    for test, (name, words_from) in itertools.product(tests, sources.items()):
        results = run(test, words_from(start))
        doubtful = any(result.verdict != "PASSED" for result in results)
        retests = run(test, words_from(start + RETEST_GAP)) if doubtful else results
        for result, retest in zip(results, retests, strict=True):
            line = (
                f"{name:8} {result.name:21} {result.tuple_size:3} {result.p:.8f} {result.verdict}"
            )
            if result.verdict != "PASSED":
                line += f"; on fresh words {retest.p:.8f} {retest.verdict}"
                passed &= (result.verdict, retest.verdict) == ("WEAK", "PASSED")
            print(line, flush=True)
            verdicts[name][result.verdict] += 1
    for name, counts in verdicts.items():
        print(name, dict(counts))
    return passed


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tests", nargs="*", type=int, default=TESTS, help="as in `dieharder -l`")
    parser.add_argument("--full", action="store_true", help="every tuple size and lag: takes hours")
    parser.add_argument("--start", type=int, default=0, help="the first word of each stream")
    parser.add_argument("--control", action="store_true", help="test PCG64DXSM instead")
    options = parser.parse_args()
    sources = CONTROLS if options.control else OURS
    raise SystemExit(not report(sources, options.start, options.tests, options.full))
