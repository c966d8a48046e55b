"""The CUDA backend.

Numba compiles each kernel to PTX (`kernels`), which is kept on disk (`cache`). The driver loads
and launches it (`driver`), so a process that finds its kernels cached never imports Numba.
"""

import functools
from collections.abc import Callable

from opake._core.request import Request
from opake._core.views import View


@functools.cache
def backend(index: int) -> Callable[[Request, View], None]:
    """The function that fills arrays on one GPU. This raises if that GPU cannot be used."""
    from opake._backends.cuda import filler
    from opake._core import cuda_driver as driver

    return filler.Filler(driver.device(index)).fill
