"""The SIMD engine, called from jitted code."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from opake import _arrays
from opake._backends.cpu import rows
from opake._core.checks import MAX_ELEMENTS, integer_between, unsigned64, wrong_type
from opake._core.keys import RngKey
from opake._core.lost_errors import KernelError
from opake._distributions import PUBLIC
from opake._planning.plan import plan, run
from opake.exceptions import InputTypeError
from opake.numba._hooks import (
    TypingError,
    check_number,
    external,
    numba,
    overload,
    present,
)
from opake.numba._scalars import as_key
from opake.numba._types import seed_bits

_Fill = Callable[[RngKey | int, int, int, NDArray[Any]], None]

_OUTS = "a writable float32 or float64 array that has one axis or is C-contiguous"
_DOCSTRING = """Fill `out` with elements `start` onwards of ``{0}(key(seed), offset=offset)``.

It runs the SIMD engine on the calling thread, so rows can be filled inside ``prange``.

Parameters
----------
seed : RngKey or int
    A key, or its seed.
offset, start : int
    Which of its streams, and the first element's index.
out : ndarray of float32 or float64
    It has one axis, with any stride, or is C-contiguous.

Examples
--------
>>> import numpy as np
>>> row = np.empty(256)
>>> fill_{0}(42, 7, 1000, row)
>>> bool(row[3] == {0}_float64(42, 7, 1003))
True
"""

_fill_row = external("opake_fill_row_v1", rows.FILL_ROW, numba.void(*[numba.uint64] * 7))


def _filler(name: str) -> _Fill:
    distribution = PUBLIC[name]
    defaults = [parameter.default for parameter in distribution.parameters]

    def fill(seed: RngKey | int, offset: int, start: int, out: NDArray[Any]) -> None:
        if not isinstance(out, np.ndarray):
            raise wrong_type("out", _OUTS, out)
        if out.dtype not in (np.float32, np.float64) or not (
            out.ndim == 1 or out.flags.c_contiguous
        ):
            raise InputTypeError(f"out must be {_OUTS}")
        view, stream = _arrays.writable(out), unsigned64(offset, "offset")
        planned = plan(distribution, defaults, as_key(seed), offset=stream, out=view)
        planned.request.start = integer_between(start, "start", 0, MAX_ELEMENTS - out.size)
        run(planned, view)

    @overload(fill)  # type: ignore[untyped-decorator]
    def compiled(seed: Any, offset: Any, start: Any, out: Any) -> _Fill:
        for argument, kind in ("seed", seed), ("offset", offset), ("start", start):
            check_number(fill, argument, kind)
        out = present(out)
        is_array = isinstance(out, numba.types.Array) and (out.ndim == 1 or out.layout == "C")
        if not (is_array and out.mutable and out.dtype in (numba.float32, numba.float64)):
            raise TypingError(f"fill_{name}: out must be {_OUTS}, not {out}")
        row_kind, is_strided = rows.KINDS.index((name, out.dtype.name)), out.layout != "C"

        def jitted(seed: RngKey | int, offset: int, start: int, out: NDArray[Any]) -> None:
            # The sum unwraps an optional type, which cannot be cast.
            if np.uint64(start + 0) > np.uint64(MAX_ELEMENTS - out.size):
                raise KernelError("start must be from 0 to 2**56 - out.size")
            stride = out.strides[0] if is_strided else out.itemsize
            _fill_row(row_kind, seed_bits(seed), offset, start, out.ctypes.data, out.size, stride)

        return jitted

    fill.__name__ = fill.__qualname__ = f"fill_{name}"
    fill.__doc__ = _DOCSTRING.format(name)
    return fill


fill_uniform, fill_normal, fill_exponential = map(_filler, ("uniform", "normal", "exponential"))
