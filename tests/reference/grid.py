"""Noise under a secret key, from docs/spec/grid.md."""

import math

import numpy as np

from tests.reference.stream import block, box_muller, fold_in, pair, round_to, u64, working_type


def folded(secret, *values):
    for value in values:
        secret = fold_in(secret, value)
    return secret


def unit(a, c, d):
    return a * 2.0**-32 + ((c << 12 | d & 0xFFF) + 0.5) * 2.0**-76


def normals_of(u, b, d):
    return box_muller(u, b << 20 | d >> 12)


def deep_normal(secret, offset, shape):
    index = np.arange(math.prod(shape))
    j = u64(index // 2)
    (a, b), (c, d) = pair(secret, offset, j), pair(secret, offset, j, retry=1)
    u, again = unit(a, c, d), np.flatnonzero(a < 256)
    for turn in range(1, 6):
        first, _, third, fourth = block(secret, offset, j[again] + np.uint64(turn + 1 << 56))
        u[again] = unit(first, third, fourth) * 2.0 ** (-24 * turn)
        again = again[first < 256]
    cosine, sine = normals_of(u, b, d)
    return np.where(index % 2, sine, cosine).reshape(shape)


def grid_for(sigma, parts=256):
    return 2.0 ** math.floor(math.log2(sigma)) / parts


@np.errstate(all="ignore")
def on_grid(x, noise, g, dtype="float64"):
    x = np.asarray(x).astype(np.float64)
    is_small = np.abs(x) < 2**52 * g
    w = np.where(is_small, np.rint(x / g) * g, x)
    y = (w + g * np.rint((np.where(is_small, x - w, 0) + noise) / g)) + 0.0
    return round_to(y.astype(working_type(dtype)), dtype)


def gaussian(secret, step, offset, x, std, dtype=None, tags=("opake.dpsgd.gaussian",)):
    z = deep_normal(folded(secret, *tags, "grid", step), offset, np.shape(x))
    return on_grid(x, std * z, grid_for(std), dtype or np.asarray(x).dtype.name)


def correlated(secret, tag, step, offset, x, noise, sigma):
    """`noise` is this step's row of ``std * Cinv @ z``."""
    dither = deep_normal(folded(secret, tag, "dither", step), offset, x.shape)
    return on_grid(x, noise + sigma / 1024 * dither, grid_for(sigma, 4096), x.dtype.name)
