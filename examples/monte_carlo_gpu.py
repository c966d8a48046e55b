"""How often does a random walk climb past a barrier? A Numba kernel draws its own steps.

Path p is the stream with offset p, so there are no states to set up, and any path can be replayed
on the CPU. This needs an NVIDIA GPU and the `cuda` extra.
"""

import math

import numpy as np
from numba import cuda
from numba.cuda.cudadrv.devicearray import DeviceNDArray

from opake.cuda import normal_float32
from opake.random import RngKey, key, normal

PATHS, STEPS, BARRIER = 2**20, 400, 30.0


@cuda.jit
def highest_points(seed: np.uint64, highest: DeviceNDArray) -> None:
    for path in range(cuda.grid(1), highest.size, cuda.gridsize(1)):
        position = peak = np.float32(0)
        for step in range(STEPS):
            position += normal_float32(seed, path, step)
            peak = max(peak, position)
        highest[path] = peak


def replayed(walk_key: RngKey, paths: np.ndarray) -> np.ndarray:
    steps = normal(walk_key, STEPS, offset=paths)
    return np.cumsum(steps, axis=1).max(axis=1, initial=0)


def main() -> None:
    walk_key = key(2024)
    on_gpu = cuda.device_array(PATHS, np.float32)
    highest_points[1024, 256](np.uint64(walk_key.seed), on_gpu)
    highest = on_gpu.copy_to_host()

    # The reflection principle, with Siegmund's correction for steps of finite size.
    theory = math.erfc((BARRIER + 0.5826) / math.sqrt(2 * STEPS))
    print(f"{np.mean(highest > BARRIER):.4f} of the paths cross; theory gives {theory:.4f}")
    extreme = np.argsort(highest)[-5:]
    same = np.array_equal(replayed(walk_key, extreme), highest[extreme])
    print(f"the five highest paths, replayed on the CPU, are identical: {same}")


if __name__ == "__main__":
    main()
