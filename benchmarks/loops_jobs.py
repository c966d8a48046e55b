"""Draws inside ``numba.njit``, beside NumPy's Generator in the same loops."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

import opake
from benchmarks.timing import ISAS, Job, on_each_isa
from opake import numba as draws

ROWS, COLUMNS = 256, 256
Array = NDArray[np.float64]


@njit
def _our_rows(seed: int, out: Array) -> None:
    for row in range(len(out)):
        draws.fill_normal(seed, row, 0, out[row])


@njit
def _rows_at_once(rng: np.random.Generator, out: Array) -> None:
    for row in range(len(out)):
        out[row] = rng.standard_normal(out.shape[1])


def _loop(draw: Callable[[Any, int], float]) -> Callable[[Any, Array], None]:
    element = njit(inline="always")(draw)

    @njit
    def loop(source: Any, out: Array) -> None:
        for i in range(len(out)):
            out[i] = element(source, i)

    return loop


def _walk(draw: Callable[[Any, int], float]) -> Callable[[Any, int], float]:
    """Each step needs the one before, so the compiler cannot vectorise the loop."""
    element = njit(inline="always")(draw)

    @njit
    def walk(source: Any, steps: int) -> float:
        position = 0.0
        for i in range(steps):
            position = 0.9 * position + element(source, i)
        return position

    return walk


SCALARS = {
    "uniform_float64": (lambda s, i: draws.uniform_float64(s, 0, i), lambda g, _: g.random()),
    "normal_float64": (
        lambda s, i: draws.normal_float64(s, 0, i),
        lambda g, _: g.standard_normal(),
    ),
    "gamma_float64": (
        lambda s, i: draws.gamma_float64(s, 0, i, 2.5),
        lambda g, _: g.gamma(2.5, 1.0),
    ),
    "poisson_int64": (lambda s, i: draws.poisson_int64(s, 0, i, 4.0), lambda g, _: g.poisson(4.0)),
}


#: What a step draws from a generator, and the least speed-up wanted.
METHODS = {
    "random()": (lambda g, _: g.random(), 1),
    "normal()": (lambda g, _: g.normal(), 1),
    "exponential()": (lambda g, _: g.exponential(), 1),
    "exponential(), random()": (lambda g, i: g.exponential(1 / (1 + i)) + (g.random() < 0.3), 1),
    "integers(0, 100)": (lambda g, _: g.integers(0, 100), 0),
    "lognormal()": (lambda g, _: g.lognormal(), 0),
    "gamma(2.5)": (lambda g, _: g.gamma(2.5), 0),
    "gamma(new shape)": (lambda g, i: g.gamma(2.5 + 1e-6 * i), 0),
    "poisson(5)": (lambda g, _: g.poisson(5.0), 0),
    "poisson(new rate)": (lambda g, i: g.poisson(5 + 1e-6 * i), 0),
}


def generator_jobs() -> Iterator[Job]:
    steps = ROWS * COLUMNS
    for name, (draw, target) in METHODS.items():
        walk = _walk(draw)
        ours = on_each_isa(lambda walk=walk: partial(walk, opake.default_rng(0), steps))
        peer = {"NumPy": partial(walk, np.random.default_rng(0), steps)}
        targets = {"NumPy": target} if target else {}
        yield Job(f"rng.{name} in a recurrence", steps, ours, peer, targets)


def jobs() -> Iterator[Job]:
    rng, out = np.random.default_rng(0), np.empty((ROWS, COLUMNS))
    one_by_one = partial(_loop(SCALARS["normal_float64"][1]), rng, out.ravel())
    peers = {"NumPy": {"by value": one_by_one, "by row": partial(_rows_at_once, rng, out)}}
    yield Job(
        "fill_normal, rows of 256", out.size, partial(_our_rows, 42, out), peers, {"NumPy": 3}
    )

    # Numba compiles for the processor that it runs on, whatever the engine uses.
    for name, (ours, theirs) in SCALARS.items():
        own = {ISAS[0]: partial(_loop(ours), 42, out.ravel())}
        peer = {"NumPy": partial(_loop(theirs), rng, out.ravel())}
        yield Job(f"{name} in a loop", out.size, own, peer, {"NumPy": 1})
    ours, theirs = map(_walk, SCALARS["normal_float64"])
    own, peer = {ISAS[0]: partial(ours, 42, out.size)}, {"NumPy": partial(theirs, rng, out.size)}
    yield Job("normal_float64 in a recurrence", out.size, own, peer, {"NumPy": 1})
    yield from generator_jobs()
