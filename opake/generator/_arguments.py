"""Reads the arguments of the Generator's methods as NumPy would, with NumPy's kinds of error."""

import operator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from opake import _arrays
from opake._core.dtypes import ElementType, element_type, item_type
from opake._core.native import IeeeMode
from opake._core.views import View
from opake.exceptions import ConfigurationError, InputTypeError
from opake.generator._methods import Method

#: float64, as in NumPy's signatures, but an object of its own so that `out` can overrule it.
DEFAULT_DTYPE = np.dtype(np.float64, copy=True)

# The most items that NumPy's default method can take, and that our hypergeometric counts can.
_MOST_ITEMS = {"marginals": 10**9 - 1, "count": 2**51 - 1}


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
    is_numpys = type(value) in (np.ndarray, list) or not _arrays.is_foreign_array(value)
    return value if is_numpys else _arrays.to_host(value, name)


def empty(size: Any, dtype: Any) -> NDArray[Any]:
    _arrays.check_memory(size, "size")
    try:
        return np.empty(size, dtype)
    except (TypeError, ValueError) as error:
        raise unreadable("size", error) from None


def as_shape(size: Any) -> tuple[int, ...] | None:
    return None if size is None else empty(size, "V0").shape


def as_floats(value: Any, name: str) -> NDArray[np.float64]:
    """Any real numbers as a contiguous, aligned array of float64."""
    try:
        with IeeeMode():
            array = np.asarray(as_numpy(value, name))
            if array.dtype.kind == "c":
                raise TypeError("it must not be complex")
            floats = np.asarray(array, np.float64, order="C")
    except (TypeError, ValueError, OverflowError) as error:
        raise unreadable(name, error) from None
    return floats if floats.flags.aligned else floats.copy()


def parameter(method: Method, value: Any, keyed_name: str) -> Any:
    """A Python number, or an array that float64 or int64 can hold. An array keeps its type."""
    own = method.distribution.parameters
    number = [each.name for each in own].index(keyed_name)
    name, kind = list(method.rules)[number], own[number].kind
    if kind == "vector":
        return _vectors(value, name)
    keeps_type = isinstance(value, np.ndarray) or kind == "real"
    python_type, value = float if kind == "real" else int, as_numpy(value, name)
    try:
        # NumPy drops the fractions of counts in any container but its own.
        is_kept = keeps_type and isinstance(value, np.ndarray)
        array = value if is_kept else np.asarray(value, python_type)
        if value is None or isinstance(value, str | bytes):  # NumPy has read these as numbers.
            raise TypeError(f"it must be a number or an array, not {type(value).__name__}")
        if not np.can_cast(array.dtype, python_type):
            raise TypeError(f"{np.dtype(python_type)} cannot hold every {array.dtype}")
        if array.ndim == 0:
            return python_type(array)  # A masked array converts itself.
        return np.asarray(array, None if array.dtype.kind in "fiu" else python_type)
    except (TypeError, ValueError, OverflowError) as error:
        raise unreadable(name, error) from None


def _vectors(value: Any, name: str) -> NDArray[Any]:
    """An array of real numbers keeps its type, whose rounding decides what a sum of 1 is."""
    is_narrow_list = isinstance(value, list | tuple) and any(
        isinstance(x, np.generic | np.ndarray) for x in value[:1]
    )
    if is_narrow_list or _arrays.is_foreign_array(value) or hasattr(value, "__array__"):
        value = np.asarray(value) if np.ma.isMaskedArray(value) else value
        value = _arrays.stored_on_host(value, name)
    if isinstance(value, np.ndarray) and item_type(value.dtype):
        return np.asarray(value)
    return as_floats(value, name)


def result_type(dtype: Any, out: View | None, types: tuple[str, ...], usual: str) -> ElementType:
    """The type that `dtype` names, or else `out`'s, or else the usual one."""
    if dtype is None or dtype is DEFAULT_DTYPE:
        element, name = (out.type, "out's dtype") if out else (element_type(usual), "dtype")
    else:
        try:
            element, name = element_type(dtype), "dtype"
        except ConfigurationError as error:  # For NumPy, the wrong byte order is a TypeError.
            raise InputTypeError(str(error)) from None
    if element.name not in types:
        raise InputTypeError(f"{name} must be one of {', '.join(types)}, not {element.name}")
    if out and out.type is not element:
        raise InputTypeError(f"dtype is {element.name}, but out holds {out.type.name}")
    return element


def urn(colors: Any, nsample: Any, method: Any) -> tuple[int, NDArray[np.int64]]:
    """The count and the vector of `multivariate_hypergeometric`."""
    if method not in ("count", "marginals"):
        raise ConfigurationError(f"method must be 'count' or 'marginals', not {method!r}")
    _arrays.check_memory(nsample, "nsample")
    try:
        count = operator.index(nsample)
    except TypeError:
        raise ConfigurationError(
            f"nsample must be an integer, not {type(nsample).__name__}"
        ) from None
    try:
        items = np.asarray(as_numpy(colors, "colors"))
    except ValueError as error:
        raise unreadable("colors", error) from None
    numbers = items.tolist()
    if items.ndim != 1 or (numbers and (items.dtype.kind not in "iu" or min(numbers) < 0)):
        raise ConfigurationError("colors must have one axis, of integers that are not negative")
    total = sum(numbers)
    if total > _MOST_ITEMS[method]:
        raise ConfigurationError(f"sum(colors) may be at most {_MOST_ITEMS[method]} for {method!r}")
    if not 0 <= count <= total:
        raise ConfigurationError(f"nsample must be from 0 to sum(colors), which is {total}")
    return count, items.astype(np.int64, copy=False)
