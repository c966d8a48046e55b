"""Reads the arguments of both generators' methods as NumPy would, with NumPy's errors."""

from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from opake import _arrays
from opake._core.dtypes import ElementType
from opake._core.native import IeeeMode
from opake._core.views import View
from opake.exceptions import ConfigurationError, InputTypeError


def refuse(method: str, *parameters: Any, **arguments: Any) -> NoReturn:
    """Raise what NumPy raises for these arguments, without touching the caller's generator."""
    getattr(np.random.default_rng(0), method)(*parameters, **arguments)
    raise ConfigurationError(f"{method} cannot serve these arguments")


def unreadable(name: str, error: Exception) -> Exception:
    """The same kind of error as converting an argument gave, but naming it."""
    message = f"{name} cannot be read: {error}"
    if isinstance(error, OverflowError):
        return OverflowError(message)
    return (InputTypeError if isinstance(error, TypeError) else ConfigurationError)(message)


def as_numpy(value: Any, name: str) -> Any:
    """Another library's array as NumPy's, since NumPy would read one that has no memory."""
    if type(value) is int:
        return value
    _arrays.check_memory(value, name)
    is_plain = type(value) in (np.ndarray, list) or not _arrays.is_foreign_array(value)
    return value if is_plain else _arrays.to_host(value, name)


def empty(size: Any, dtype: Any) -> NDArray[Any]:
    _arrays.check_memory(size, "size")
    return np.empty(size, dtype)


def as_floats(value: Any, name: str) -> NDArray[np.float64]:
    """A contiguous array."""
    try:
        with IeeeMode():
            array = np.asarray(as_numpy(value, name))
            if array.dtype.kind == "c":
                raise TypeError("it must not be complex")
            floats = np.asarray(array, np.float64, order="C")
    except (TypeError, ValueError, OverflowError) as error:
        raise unreadable(name, error) from None
    return floats if floats.flags.aligned else floats.copy()


def numpy_out(
    method: str, size: Any, element: ElementType, out: NDArray[Any], device: object, *given: Any
) -> View:
    """NumPy's rules: the type must match, and memory is contiguous and filled in its own order."""
    plain = _arrays.stored_on_host(out, "out") if _arrays.is_foreign_array(out) else np.asarray(out)
    flags = plain.flags
    usable = flags.behaved and flags.forc and plain.dtype == element.numpy
    if not usable or (size is not None and plain.shape != tuple(np.atleast_1d(size))):
        refuse(method, *given, size=size, dtype=element.numpy, out=out)
    return _arrays.writable(plain if flags.c_contiguous else plain.T, "out", device)
