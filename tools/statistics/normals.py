"""Tests 10^10 float32 normals from the real kernels. See docs/statistics.md."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import stats

from opake.random import key, normal

COUNT = 10**10
CHUNK = 250_000
SMALLEST_P = 1e-4

# The mean and variance of each statistic's terms, for independent standard normals.
MOMENTS = {
    "mean of x": (0, 1),
    "mean of x^2": (1, 2),
    "mean of x^3": (0, 15),
    "mean of x^4": (3, 96),
    "pairs: mean of x y": (0, 1),
    "pairs: mean of x^2 y^2": (1, 8),
}
BIN_SHIFT = 16  # a float's top 16 bits name its bin: 128 to an octave, for each sign
INNERMOST, OUTERMOST = 2.0**-16, 5.25  # past these, bins are pooled to keep them well filled


def tally() -> tuple[np.ndarray, np.ndarray]:
    """The means in MOMENTS' order, and the bins' counts with a row for each sign."""
    means, counts = np.zeros(len(MOMENTS)), np.zeros(2 ** (32 - BIN_SHIFT), np.int64)
    for start in range(0, COUNT, CHUNK):
        values = normal(key(0), COUNT, region=slice(start, start + CHUNK))
        counts += np.bincount(values.view(np.uint32) >> BIN_SHIFT, minlength=counts.size)
        x = values.astype(np.float64)
        squares = x * x
        singles = [x.sum(), squares.sum(), x @ squares, squares @ squares]
        pairs = [2 * (x[::2] @ x[1::2]), 2 * (squares[::2] @ squares[1::2])]
        means += np.divide(singles + pairs, COUNT)
    return means, counts.reshape(2, -1)


def bin_of(size: float) -> int:
    return int(np.float32(size).view(np.uint32)) >> BIN_SHIFT


def results(means: np.ndarray, counts: np.ndarray) -> Iterator[tuple[str, float, float, float]]:
    """Yields each statistic's name, its observed and expected values, and a two-sided p."""
    for (name, (expected, variance)), mean in zip(MOMENTS.items(), means, strict=True):
        terms = COUNT // 2 if name.startswith("pairs") else COUNT
        yield (
            name,
            mean,
            expected,
            2 * stats.norm.sf(abs(mean - expected) * (terms / variance) ** 0.5),
        )

    starts = np.array([0, *range(bin_of(INNERMOST), bin_of(OUTERMOST) + 1)], np.uint32)
    edges = np.append((starts << BIN_SHIFT).view(np.float32), np.inf)
    expected = -COUNT * np.diff(stats.norm.sf(edges.astype(np.float64)))
    observed = np.add.reduceat(counts, starts.astype(int), axis=1)
    fit = stats.chi2(observed.size - 1)
    chi_square = ((observed - expected) ** 2 / expected).sum()
    yield f"chi-square, {observed.size} bins", chi_square, fit.mean(), two_sided(fit, chi_square)

    for sigma in (4, 5, 6):
        beyond = counts[:, bin_of(sigma) :].sum()
        law = stats.binom(COUNT, 2 * stats.norm.sf(sigma))
        yield f"count beyond {sigma} sigma", beyond, law.mean(), two_sided(law, beyond)


def two_sided(law: Any, value: float) -> float:
    # The step down makes the upper tail of a count include the count itself.
    return min(1, 2 * law.cdf(value), 2 * law.sf(np.nextafter(value, 0)))


if __name__ == "__main__":
    rows = list(results(*tally()))
    for name, observed, expected, p in rows:
        print(f"{name:24} observed {observed:<14.8g} expected {expected:<12.8g} p {p:.3f}")
    raise SystemExit(not all(p >= SMALLEST_P for *_, p in rows))
