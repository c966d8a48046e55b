"""The Generator's float draws in general: any array, type, device and parameters.

_generator.pyx keeps the small, plain cases.
"""

from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from opake import _arrays
from opake._checks import logical_shape
from opake._dtypes import ElementType, element_type
from opake._eager import eager
from opake._request import Destination, Draw
from opake._sequential import draw_next
from opake.exceptions import ConfigurationError, InputTypeError, OpakeError

if TYPE_CHECKING:
    from opake._philox import Philox4x32

#: float64, as in NumPy's signatures, but an object of its own so that `out` can overrule it.
DEFAULT_DTYPE = np.dtype(np.float64, copy=True)

_DRAWS: dict[str, Draw] = {
    "random": "uniform",
    "uniform": "uniform",
    "standard_normal": "normal",
    "normal": "normal",
    "lognormal": "normal",
    "standard_exponential": "exponential",
    "exponential": "exponential",
}


def refuse(method: str, **arguments: Any) -> NoReturn:
    """Raise what NumPy raises for these arguments, without touching the caller's generator."""
    getattr(np.random.default_rng(0), method)(**arguments)
    raise ConfigurationError(f"{method} cannot serve its arguments: {', '.join(arguments)}")


@eager
def standard(
    source: "Philox4x32", method: str, size: Any, dtype: Any, out: Any, device: object
) -> Any:
    """`random`, `standard_normal` or `standard_exponential`."""
    try:
        element = element_type(dtype)
    except OpakeError:
        element = None
    if element is None or element.kind != "f":
        refuse(method, dtype=dtype)

    if out is None:
        if device is None:
            destination = _arrays.writable(np.empty(() if size is None else size, element.numpy))
        else:
            destination = _arrays.allocate(_shape(size), element, device)
    elif isinstance(out, np.ndarray) and out.dtype.itemsize != 2:
        destination = _numpy_out(method, size, element, out, device)
    else:
        destination = _other_out(size, None if dtype is DEFAULT_DTYPE else element, out, device)

    result = draw_next(source, _DRAWS[method], None, destination)
    if out is not None:
        return out
    return float(result) if size is None and destination.device is None else result


@eager
def broadcast(
    source: "Philox4x32",
    method: str,
    arguments: dict[str, Any],
    first: NDArray[np.float64],
    second: NDArray[np.float64],
) -> NDArray[np.float64]:
    """A float64 draw with array parameters, already converted from `arguments`."""
    size = arguments["size"]
    try:
        shape = np.broadcast_shapes(first.shape, second.shape, () if size is None else size)
    except (TypeError, ValueError):
        refuse(method, **arguments)
    if method == "uniform":
        with np.errstate(all="ignore"):
            second = np.asarray(second - first)
        if not np.isfinite(second).all():
            refuse(method, **arguments)
    result = np.empty(shape if size is None else size)
    if result.shape != shape or (np.signbit(second) & ~np.isnan(second)).any():
        refuse(method, **arguments)
    return fill_scaled(source, method, first, second, result)


@eager
def fill_scaled(
    source: "Philox4x32",
    method: str,
    first: NDArray[np.float64],
    second: NDArray[np.float64],
    result: NDArray[np.float64],
) -> NDArray[np.float64]:
    draw_next(source, _DRAWS[method], (first, second), _arrays.writable(result))
    return result


def _shape(size: object) -> tuple[int, ...]:
    return () if size is None else logical_shape(size, "size")


def _numpy_out(
    method: str, size: Any, element: ElementType, out: NDArray[Any], device: object
) -> Destination:
    """NumPy's rules: the type must match, and memory is contiguous and filled in its own order."""
    plain = np.asarray(out)
    flags = plain.flags
    usable = flags.behaved and flags.forc and plain.dtype == element.numpy
    if not usable or (size is not None and plain.shape != tuple(np.atleast_1d(size))):
        refuse(method, size=size, dtype=element.numpy, out=out)
    return _arrays.writable(plain if flags.c_contiguous else plain.T, "out", device)


def _other_out(size: Any, element: ElementType | None, out: object, device: object) -> Destination:
    destination = _arrays.writable(out, "out", device)
    if destination.type.kind != "f" or element not in (None, destination.type):
        expected = element.name if element else "floats"
        raise InputTypeError(f"out must hold {expected}, not {destination.type.name}")
    if size is not None and _shape(size) != destination.shape:
        raise ConfigurationError(f"size must match out's shape {destination.shape}")
    return destination
