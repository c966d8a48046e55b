"""The CUDA backend.

Numba compiles each kernel to PTX (`kernels`), and nvJitLink makes machine code of it (`assembler`),
which is kept on disk (`cache`). The driver loads and launches that, so a process that finds its
kernels cached never imports Numba.
"""

import functools
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from opake._backends.cuda.filler import Filler


@functools.cache
def backend(index: int) -> "Filler":
    """What runs kernels on one GPU. This raises if that GPU cannot be used."""
    from opake._backends.cuda import cache, filler
    from opake._core import cuda_driver as driver

    with driver.device(index) as device:
        cache.check_toolchain(device)
    return filler.Filler(device)
