"""truncated_normal, as docs/spec/truncated-normal.md gives it."""

import ml_dtypes
import numpy as np

from tests.reference.planes import draws, first_accepted, ln, unit, upper_quantile
from tests.reference.stream import exp, polynomial


def tail_chance(x):
    y = np.fmin(abs(x), 13)
    return exp(-0.5 * (y * y)) * (polynomial("MILLS_N", y) / polynomial("MILLS_D", y))


def wide_quantile(p):
    x = np.sqrt(-ln(p)) - 2
    return np.where(p >= 1 / 64, upper_quantile(p), polynomial("FAR_N", x) / polynomial("FAR_D", x))


def _least_from(x, dtype):
    limits = ml_dtypes.finfo(dtype)
    x = np.maximum(x, -float(limits.max))
    if dtype == "float64":
        return x
    spacing = np.ldexp(1.0, np.maximum(np.frexp(x)[1] - 1, limits.minexp) - limits.nmant)
    return np.ceil(x / spacing) * spacing + 0.0


def _clamp(x, lowest, highest):
    x = np.where(x > lowest, x, lowest)
    return np.where(x < highest, x, highest)


def _sigmas(x, y, std):
    return np.where(np.isfinite(x - y), (x - y) / std, (0.5 * x - 0.5 * y) / (0.5 * std))


def _move(x, step, v):
    return np.where(abs(step) > 2.0**1000, (0.5 * x + 0.5 * step * v) * 2, x + step * v)


def _inverted(pair, a, b):
    sa, sb = tail_chance(a), tail_chance(b)
    mass = np.where((a > 0) | (b < 0), abs(sa - sb), (0.5 - sa) + (0.5 - sb))
    below = np.where(a > 0, 1 - sa, sa) + unit(pair) * mass
    above = np.where(b < 0, 1 - sb, sb) + unit(~pair) * mass
    return np.where(below < above, -wide_quantile(below), wide_quantile(above))


@draws("float32", low=-np.inf, high=np.inf, mean=0, std=1)
def truncated_normal(pairs, dtype, low, high, mean, std):
    a, b, width = _sigmas(low, mean, std), _sigmas(high, mean, std), _sigmas(high, low, std)
    near = np.maximum(a, -b)
    inverts, flat = (near < 3) & (width >= 1 / 8), near * width < 1

    def attempt(n, left):
        c, w, is_flat, u = near[left], width[left], flat[left], unit(pairs[left](2 * n))
        v = np.where(is_flat, u, -ln(u))
        t = v * np.where(is_flat, w, 1 / c)
        fall = t * (np.where(is_flat, c, 0) + 0.5 * t) + 0.5 * np.minimum(c, 0) ** 2
        return inverts[left] | (t <= w) & (fall < -ln(unit(pairs[left](2 * n + 1)))), v

    v, step = first_accepted(attempt, np.zeros(a.size), 40), np.where(flat, high - low, std / near)
    rejected = np.where(a > -b, _move(low, step, v), _move(high, -step, v))
    x = np.where(inverts, _move(mean, std, _inverted(pairs(0), a, b)), rejected)
    return _clamp(
        np.where(std > 0, x, mean), _least_from(low, dtype), 0 - _least_from(-high, dtype)
    )


DRAWS = {"truncated_normal": truncated_normal}
