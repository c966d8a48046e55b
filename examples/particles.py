"""Particles diffuse and are kicked at random. The result is the same on any number of threads."""

import hashlib

import numba
import numpy as np
from numpy.typing import NDArray

from opake.numba import fill_normal, normal_float64, poisson_int64
from opake.random import RngKey, key, split

STEPS = 256
KICK_RATE = 0.05


@numba.njit(parallel=True)
def final_positions(seeds: NDArray[np.uint64], count: int) -> NDArray[np.float64]:
    """A particle's number is its offset, and the step is the index."""
    positions = np.empty(count)
    for particle in numba.prange(count):
        moves = np.empty(STEPS)
        fill_normal(seeds[0], particle, 0, moves)
        position = 0.0
        for step in range(STEPS):
            position += moves[step]
            kicks = poisson_int64(seeds[1], particle, step, KICK_RATE)
            if kicks:
                position += normal_float64(seeds[2], particle, step, 0, 2 * np.sqrt(kicks))
        positions[particle] = position
    return positions


def simulate(root: RngKey, count: int) -> NDArray[np.float64]:
    seeds = np.array([each.seed for each in split(root, 3)], np.uint64)
    return final_positions(seeds, count)


if __name__ == "__main__":
    for threads in sorted({1, numba.get_num_threads()}):
        numba.set_num_threads(threads)
        positions = simulate(key(2024), 20_000)
        digest = hashlib.sha256(positions).hexdigest()[:16]
        print(f"threads: {threads}, variance {positions.var():.1f}, digest {digest}")
