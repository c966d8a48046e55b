"""Looks for cliffs: sizes at which one more element costs much more, or NumPy catches up."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

import opake
from benchmarks.generator_jobs import ELEMENT_WISE, written
from benchmarks.timing import ISAS, Call, Job, measure
from opake.random import key, normal

#: Each is timed beside the next size up. The engine changes its method only after one of these.
SIZES = [*range(1, 9), 381, 763]
SIZES += [n for power in range(4, 19) for n in (2**power - 1, 2**power, 3 * 2 ** (power - 1))]


def _step(name: str, call_of: Callable[[int], Call], size: int) -> Job:
    """Times are compared for each element, as in the size sweep."""
    ours, peers = {ISAS[0]: call_of(size + 1)}, {"one fewer": call_of(size)}
    title, target = f"{name}, worst step: {size:,} to {size + 1:,}", {"one fewer": 1 / 1.2}
    return Job(title, size + 1, ours, peers, target, peer_count=size)


def _worst_step(name: str, call_of: Callable[[int], Call]) -> Job:
    """A quick pass finds the few worst, and a longer one tells those from noise."""

    def ratio(rounds: int, seconds: float, job: Job) -> float:
        best = measure(job, rounds, seconds)
        return best["peers"]["one fewer"] / best["opake"][ISAS[0]]

    steps = sorted([_step(name, call_of, size) for size in SIZES], key=partial(ratio, 3, 0.0002))
    return min(steps[:4], key=partial(ratio, 9, 0.001))


def jobs() -> Iterator[Job]:
    ours, numpys = opake.default_rng(0), np.random.default_rng(0)
    for size in sorted({*[2**power for power in range(21)], 193, 4097}):
        peers = {"NumPy": partial(numpys.random, size)}
        yield Job(f"rng.random({size:,})", 1, partial(ours.random, size), peers, {"NumPy": 1.4})
    yield _worst_step("normal float32", lambda size: partial(normal, key(0), size))
    for method, named, _ in ELEMENT_WISE:
        draw = partial(getattr(ours, method), *named.values())
        yield _worst_step(written(method, *named.values()), partial(partial, draw))
