"""The Generator's float draws in general: any array, type, device and parameters.

_generator.pyx keeps the small, plain cases.
"""

from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from opake import _arrays
from opake._core.checks import logical_shape
from opake._core.distribution import Distribution
from opake._core.dtypes import TYPES, ElementType, element_type
from opake._core.eager import eager
from opake._core.native import IeeeMode
from opake._core.request import Operand
from opake._core.views import View
from opake._distributions.exponential import exponential
from opake._distributions.normal import normal
from opake._distributions.uniform import uniform
from opake._planning.operands import array_operand
from opake._planning.plan import check_rules
from opake.exceptions import ConfigurationError, InputTypeError, OpakeError
from opake.generator._sequential import Reserve, draw_next

#: float64, as in NumPy's signatures, but an object of its own so that `out` can overrule it.
DEFAULT_DTYPE = np.dtype(np.float64, copy=True)

_STANDARD: dict[str, tuple[Distribution, tuple[float, ...]]] = {
    "random": (uniform, (0.0, 1.0)),
    "standard_normal": (normal, (0.0, 1.0)),
    "standard_exponential": (exponential, (1.0,)),
}


def add_numpys_documentation(generator: type) -> None:
    for name, method in vars(generator).items():
        if not name.startswith("_"):
            numpys = (getattr(np.random.Generator, name).__doc__ or "").partition("Examples")[0]
            if ">>>" in numpys:  # its notes have examples too, which draw from NumPy's generator
                numpys = numpys.partition("Notes")[0]
            method.__module__ = "opake"
            method.__doc__ = f"{method.__doc__}\n\n        NumPy's documentation:\n{numpys}"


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


@eager
def standard(reserve: Reserve, method: str, size: Any, dtype: Any, out: Any, device: object) -> Any:
    """`random`, `standard_normal` or `standard_exponential`."""
    _arrays.check_memory(size, "size")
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
        destination = numpy_out(method, size, element, out, device)
    else:
        destination = _other_out(size, None if dtype is DEFAULT_DTYPE else element, out, device)

    result = draw_next(reserve, *_STANDARD[method], destination)
    if out is not None:
        return out
    return float(result) if size is None and destination.device is None else result


@eager
def scaled(
    reserve: Reserve,
    method: str,
    distribution: Distribution,
    given: Sequence[Any],
    converted: Sequence[float | NDArray[Any]],
    size: Any,
) -> Any:
    """A float64 draw, whose parameters NumPy would have `converted` from those `given`."""
    _arrays.check_memory(size, "size")
    operands: list[Operand] = [x if isinstance(x, float) else array_operand(x) for x in converted]
    try:
        shape = np.broadcast_shapes(*map(np.shape, converted), () if size is None else size)
        check_rules(distribution, TYPES["float64"], operands)
    except (TypeError, ValueError):
        shape = None
    if shape is None or (result := np.empty(shape if size is None else size)).shape != shape:
        refuse(method, *given, size=size)
    draw_next(reserve, distribution, tuple(operands), _arrays.writable(result))
    return result


def _shape(size: object) -> tuple[int, ...]:
    return () if size is None else logical_shape(size, "size")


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


def _other_out(size: Any, element: ElementType | None, out: object, device: object) -> View:
    destination = _arrays.writable(out, "out", device)
    if destination.type.kind != "f" or element not in (None, destination.type):
        expected = element.name if element else "floats"
        raise InputTypeError(f"out must hold {expected}, not {destination.type.name}")
    if size is not None and _shape(size) != destination.shape:
        raise ConfigurationError(f"size must match out's shape {destination.shape}")
    return destination
