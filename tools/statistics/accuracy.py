"""Measures the error of the stream's ln, sin and cos. See docs/statistics.md.

float32 is covered in full through tests/reference, which the tests hold equal to every kernel,
bit for bit. float64 is sampled from the real kernels.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from opake.random import bits, exponential, key, normal
from tests import reference

PROMISED_ULP = 5
CHUNK = 2**16
SMALLEST_U = 2.0**-40
FLOAT64_SAMPLES = 2**27


def ulps(actual: np.ndarray, exact: np.ndarray) -> float:
    """The worst error, in units of the last place that `exact` has in `actual`'s type."""
    last_place = np.frexp(exact)[1] - (np.finfo(actual.dtype).nmant + 1)
    return float(np.ldexp(abs(actual - exact), -last_place).max())


def relative(actual: np.ndarray, exact: np.ndarray) -> float:
    """The worst relative error, in units of 2^-24: no float32's last place is a smaller part."""
    return float(abs(actual / exact - 1).max() * 2**24)


def sine_of_turns(turns: np.ndarray) -> np.ndarray:
    # Taking out half turns first is exact, and keeps the precision near the zeros.
    halves = np.rint(2 * turns)
    full_turn = 8 * np.arctan(turns.dtype.type(1))
    return np.sin(full_turn * (turns - halves / 2)) * (1 - 2 * (halves.astype(int) % 2))


def cosine_and_sine(angle: np.ndarray, width: int, real: type) -> np.ndarray:
    turns = (angle.astype(real) + 0.5) / 2**width
    return np.array([sine_of_turns(turns + 0.25), sine_of_turns(turns)])


def every_float32(low: float, high: float) -> Iterator[np.ndarray]:
    start, stop = np.array([low, high], np.float32).view(np.uint32).tolist()
    for first in range(start, stop, CHUNK):
        yield np.arange(first, min(first + CHUNK, stop), dtype=np.uint32).view(np.float32)


def logarithm_errors(u: np.ndarray) -> tuple[float, float]:
    half, exact = reference.half_minus_log(u), -np.log(u.astype(np.float64)) / 2
    return ulps(half, exact), relative(np.sqrt(half), np.sqrt(exact))


def angle_errors(angle: np.ndarray) -> tuple[float, float]:
    # With a radius of exactly 1, the pair is the doubled cosine and sine.
    u = np.float32([np.exp(-2)])
    assert np.sqrt(reference.half_minus_log(u)) == 1
    actual = np.array(reference.box_muller(u, angle))
    exact = 2 * cosine_and_sine(angle, 24, np.float64)
    return ulps(actual, exact), relative(actual, exact)


def float64_errors(offset: int) -> tuple[float, float]:
    words = bits(key(0), 2 * CHUNK, offset=offset).astype(np.uint64)
    u = reference.open_unit64(words[::2], words[1::2])
    exponentials = -np.log(np.minimum(u, np.nextafter(1, 0)).astype(np.longdouble))
    angle = (words[2::4] << 32 | words[3::4]) >> 12
    normals = np.sqrt(2 * exponentials[::2]) * cosine_and_sine(angle, 52, np.longdouble)
    return (
        ulps(exponential(key(0), CHUNK, dtype="float64", offset=offset), exponentials),
        ulps(normal(key(0), CHUNK, dtype="float64", offset=offset), normals.T.ravel()),
    )


def worst(measure: Callable[[Any], tuple[float, float]], inputs: Iterable[Any]) -> np.ndarray:
    return np.max([measure(chunk) for chunk in inputs], axis=0)


if __name__ == "__main__":
    assert np.finfo(np.longdouble).nmant >= 63, "this platform's long double is too narrow"
    logarithm, radius = worst(logarithm_errors, every_float32(SMALLEST_U, 1))
    sine, factor = worst(angle_errors, np.arange(2**24, dtype=np.uint64).reshape(-1, CHUNK))
    exponential64, normal64 = worst(float64_errors, range(FLOAT64_SAMPLES // CHUNK))
    errors = {
        "float32 ln, and so exponentials, every input": logarithm,
        "float32 sin and cos, every input": sine,
        # A normal is the rounded product of a radius and a factor.
        f"float32 normals, bound: {radius:.3f} + {factor:.3f} + 0.5": radius + factor + 0.5,
        "float64 exponentials, sampled": exponential64,
        "float64 normals, sampled": normal64,
    }
    for name, error in errors.items():
        print(f"{name:48} {error:.3f} ulp")
    raise SystemExit(not all(error <= PROMISED_ULP for error in errors.values()))
