"""The CUDA backend.

Numba compiles each kernel to PTX (`kernels`), and nvJitLink makes machine code of it (`assembler`),
which is kept on disk (`cache`). The driver loads and launches that, so a process that finds its
kernels cached never imports Numba.
"""

import functools
from collections.abc import Callable

from opake._core.request import Request
from opake._core.views import View


@functools.cache
def backend(index: int) -> Callable[[Request, View], None]:
    """The function that fills arrays on one GPU. This raises if that GPU cannot be used."""
    from opake._backends.cuda import cache, filler
    from opake._core import cuda_driver as driver

    with driver.device(index) as device:
        cache.check_toolchain(device)
    return filler.Filler(device).fill
