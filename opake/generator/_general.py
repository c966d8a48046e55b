"""The Generator's float draws in general: any array, type, device and parameters.

_generator.pyx keeps the small, plain cases.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from opake import _arrays
from opake._core.checks import check_broadcast, common_shape, logical_shape
from opake._core.distribution import Distribution
from opake._core.dtypes import TYPES, ElementType, element_type
from opake._core.eager import eager
from opake._core.request import Operand
from opake._core.views import View
from opake._distributions.exponential import exponential
from opake._distributions.normal import normal
from opake._distributions.uniform import uniform
from opake._planning.operands import array_operand
from opake._planning.plan import check_rules
from opake.exceptions import ConfigurationError, InputTypeError, OpakeError
from opake.generator._arguments import numpy_out, refuse
from opake.generator._sequential import Reserve, draw_next

#: float64, as in NumPy's signatures, but an object of its own so that `out` can overrule it.
DEFAULT_DTYPE = np.dtype(np.float64, copy=True)

_STANDARD: dict[str, tuple[Distribution, tuple[float, ...]]] = {
    "random": (uniform, (0.0, 1.0)),
    "standard_normal": (normal, (0.0, 1.0)),
    "standard_exponential": (exponential, (1.0,)),
}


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
        shape = common_shape({str(n): np.shape(each) for n, each in enumerate(converted)})
        check_rules(distribution, TYPES["float64"], operands)
        result = np.empty(shape if size is None else size)
        check_broadcast("size", shape, result.shape)
    except (TypeError, ValueError):
        refuse(method, *given, size=size)
    draw_next(reserve, distribution, tuple(operands), _arrays.writable(result))
    return result


def _shape(size: object) -> tuple[int, ...]:
    return () if size is None else logical_shape(size, "size")


def _other_out(size: Any, element: ElementType | None, out: object, device: object) -> View:
    destination = _arrays.writable(out, "out", device)
    if destination.type.kind != "f" or element not in (None, destination.type):
        expected = element.name if element else "floats"
        raise InputTypeError(f"out must hold {expected}, not {destination.type.name}")
    if size is not None and _shape(size) != destination.shape:
        raise ConfigurationError(f"size must match out's shape {destination.shape}")
    return destination
