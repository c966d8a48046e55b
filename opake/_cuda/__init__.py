"""The CUDA backend.

Numba compiles each kernel to PTX (`kernels`), which is kept on disk (`cache`). The driver loads
and launches it (`driver`), so a process that finds its kernels cached never imports Numba.
"""

import functools
from collections.abc import Callable

from opake._request import Destination, Request


@functools.cache
def backend(index: int) -> Callable[[Request, Destination], None]:
    """The function that fills arrays on one GPU. This raises if that GPU cannot be used."""
    from opake._cuda import driver, filler

    return filler.Filler(driver.device(index)).fill
