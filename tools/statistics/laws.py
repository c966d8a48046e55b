"""Tests 10^9 samples of gamma, Poisson, binomial and truncated normal. See docs/statistics.md."""

import itertools
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

import opake
import opake.random
from tests.laws.goodness import SIGNIFICANCE, chi_square
from tools.statistics.wrong_constants import with_wrong_constant

COUNT = 10**9
CHUNK = 250_000
CLASSES = 8
TAIL = 1e-6

#: Gives elements `start` to `start + CHUNK` of a draw.
Sampler = Callable[[int], np.ndarray]


class Case(NamedTuple):
    draw: str
    parameters: dict[str, float]
    law: Any

    def __str__(self) -> str:
        return f"{self.draw}({', '.join(f'{value:g}' for value in self.parameters.values())})"

    def sample(self, start: int) -> np.ndarray:
        dtype = "int64" if hasattr(self.law.dist, "pmf") else "float64"
        draw, region = getattr(opake.random, self.draw), slice(start, start + CHUNK)
        return draw(opake.random.key(0), COUNT, region=region, dtype=dtype, **self.parameters)


def _truncated(low: float, high: float) -> Case:
    parameters = {"low": low, "high": high, "mean": 0.0, "std": 1.0}
    return Case("truncated_normal", parameters, stats.truncnorm(low, high))


CASES = [
    *[Case("gamma", {"a": a, "scale": 1.0}, stats.gamma(a)) for a in (0.3, 1.01, 2.5, 1000.0)],
    *[Case("poisson", {"lam": lam}, stats.poisson(lam)) for lam in (0.5, 10.0, 32.0, 1e4)],
    *[
        Case("binomial", {"n": n, "p": p}, stats.binom(n, p))
        for n, p in ((20, 0.3), (64, 0.5), (1000, 0.9), (10**9, 1e-7))
    ],
    *itertools.starmap(_truncated, [(-2.0, 2.0), (-1.0, np.inf), (6.0, np.inf), (0.5, 0.501)]),
]

#: A case, one of its formula's constants, and a slightly wrong value for that.
MISTAKES = [
    (CASES[2], 1 / 3, 0.334),
    (CASES[1], 2048 / 108, 2048 / 150),
    (CASES[6], 1.125, 1.1),
]


def cells_of(case: Case) -> tuple[Callable[[np.ndarray], np.ndarray], np.ndarray]:
    """A function from values to the numbers of their cells, and each cell's upper edge."""
    lowest, highest = case.law.ppf(1e-9), case.law.isf(1e-9)
    if case.draw == "gamma":  # a float's top bits name its cell, 512 to an octave
        first, last = np.array([lowest, highest]).view(np.int64) >> 43
        edges = (np.arange(first + 1, last + 2) << 43).view(np.float64)
        return lambda x: np.clip((x.view(np.int64) >> 43) - first, 0, len(edges) - 1), edges
    if hasattr(case.law.dist, "pmf"):
        edges = np.arange(int(lowest), int(highest) + 1)
        return lambda x: np.clip(x - edges[0], 0, len(edges) - 1), edges
    width = (highest - lowest) / 4096
    edges = lowest + width * np.arange(1, 4097)
    return lambda x: np.clip(((x - lowest) / width).astype(int), 0, 4095), edges


def independence(table: np.ndarray) -> float:
    table = table[table.any(axis=1)][:, table.any(axis=0)]
    return stats.chi2_contingency(table, correction=False).pvalue


def p_values(case: Case, sample: Sampler, count: int) -> dict[str, float]:
    cell_of, edges = cells_of(case)
    below = np.append(case.law.cdf(edges[:-1]), 1)
    chances = np.diff(below, prepend=0)
    classes = np.minimum((below - chances) * CLASSES, CLASSES - 1).astype(int)
    observed, neighbours = np.zeros(len(edges), int), np.zeros((2, CLASSES**2), int)
    for start in range(0, count, CHUNK):
        cells = cell_of(sample(start))
        observed += np.bincount(cells, minlength=len(edges))
        if start < count // 10:
            coarse = classes[cells]
            joined = coarse[:-1] * CLASSES + coarse[1:]
            neighbours += [np.bincount(joined[odd::2], minlength=CLASSES**2) for odd in (0, 1)]
    expected = count * chances
    tails = np.select([below <= TAIL, below - chances >= 1 - TAIL], [0, 2], 1)
    has_tails = expected[tails != 1].sum() >= 10
    return {
        "fine": chi_square(observed, expected),
        "coarse": chi_square(np.bincount(classes, observed), np.bincount(classes, expected)),
        "tails": _tail_test(observed, chances, tails != 1) if has_tails else np.nan,
        "in a block": independence(neighbours[0].reshape(CLASSES, CLASSES)),
        "across blocks": independence(neighbours[1].reshape(CLASSES, CLASSES)),
    }


def _tail_test(observed: np.ndarray, chances: np.ndarray, outer: np.ndarray) -> float:
    return stats.binomtest(observed[outer].sum(), observed.sum(), chances[outer].sum()).pvalue


def consecutive_calls(rounds: int = 10**6) -> Iterator[tuple[str, float]]:
    """Each method's single values against those of each other method, called in turn."""
    rng = opake.default_rng(0)
    calls = {
        "normal": rng.standard_normal,
        "gamma": partial(rng.gamma, 0.3),
        "integers": partial(rng.integers, 1000),
        "poisson": partial(rng.poisson, 50),
        "float32 normal": partial(rng.standard_normal, dtype=np.float32),
        "binomial": partial(rng.binomial, 20, 0.3),
        "random": rng.random,
    }
    values = np.array([[call() for call in calls.values()] for _ in range(rounds)]).T
    shares = np.arange(1, CLASSES) / CLASSES
    classes = {
        n: np.searchsorted(np.quantile(x, shares), x) for n, x in zip(calls, values, strict=True)
    }
    for (first, a), (second, b) in itertools.combinations(classes.items(), 2):
        table = np.bincount(a * CLASSES + b, minlength=CLASSES**2).reshape(CLASSES, CLASSES)
        yield f"{first} and {second}", independence(table)


def main() -> bool:
    passed = True
    for case in CASES:
        found = p_values(case, case.sample, COUNT)
        print(f"{case!s:36}", *[f"{name} {p:.3f}" for name, p in found.items()], flush=True)
        passed &= bool(np.nanmin(list(found.values())) >= SIGNIFICANCE)
    pairs = dict(consecutive_calls())
    least = min(pairs, key=pairs.__getitem__)
    print(f"consecutive calls, the least of {len(pairs)} pairs: {least} {pairs[least]:.3f}")
    passed &= pairs[least] >= SIGNIFICANCE
    for case, right, wrong in MISTAKES:
        sample = with_wrong_constant(case.draw, case.parameters, right, wrong, CHUNK)
        p = np.nanmin(list(p_values(case, sample, COUNT // 5).values()))
        print(f"{case} with {wrong:.5g} for {right:.5g}: p {p:.2g}", flush=True)
        passed &= bool(p < SIGNIFICANCE)
    return passed


if __name__ == "__main__":
    raise SystemExit(not main())
