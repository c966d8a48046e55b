"""Gives `dtype` and `out` to the methods whose values are first made in an array of their own."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from opake import _arrays
from opake._backends import dispatch
from opake._core.distribution import FLOATS
from opake._core.dtypes import SPELLINGS, TYPES, element_type
from opake._core.eager import eager
from opake._core.views import View
from opake._distributions.weighted_sum import weighted_sum
from opake._planning.plan import NO_KEY, plan, run
from opake.exceptions import ConfigurationError
from opake.generator._arguments import as_shape, result_type


@eager
def converted(
    draw: Callable[[Any], Any], types: tuple[str, ...], size: Any, dtype: Any, out: Any
) -> Any:
    """Convert the float64 or int64 values of ``draw(size)`` to one of `types`, or into `out`."""
    view = None if out is None else checked_out(out, size, types is FLOATS)
    element = result_type(dtype, view, types, "float64" if types is FLOATS else "int64")
    if view is None:
        _arrays.allocate((), element)  # A missing package must not move the state.
    values = draw(view.shape if view else size)
    result = store(np.asarray(values), view or _arrays.allocate(np.shape(values), element))
    is_number = out is None and not isinstance(values, np.ndarray)
    return _arrays.to_host(result, "").item() if is_number else result


def has_16_bits(dtype: Any, out: Any) -> bool:
    """Whether a call asks for a 16-bit type. A bad argument is left for the draw to refuse."""
    try:
        return element_type(out.dtype if dtype is None else dtype).size == 2
    except (AttributeError, TypeError, ValueError):
        return False


def names_float64(dtype: Any) -> bool:
    return isinstance(dtype, str | type | np.dtype) and SPELLINGS.get(dtype) is TYPES["float64"]


def checked_out(out: Any, size: Any, holds_floats: bool) -> View:
    view = _arrays.writable(out)
    if as_shape(size) not in (None, view.shape):
        raise ConfigurationError(f"size must match out's shape {view.shape}")
    if view.device is not None and not holds_floats:
        raise ConfigurationError("out must be on the CPU for this method")
    dispatch.backend(view)
    return view


def store(values: NDArray[Any], out: View) -> Any:
    """Write values into `out`. Floats are rounded, and integers saturate."""
    if out.type.kind == "f":
        # Adding -0.0 changes no value, and the engine can write any array of floats.
        return run(plan(weighted_sum, [values, -0.0, 0.0], NO_KEY, out=out), out)
    if out.on_write:
        out.on_write(out.owner)
    if values.dtype != out.type.numpy:
        values = np.minimum(values, min(np.iinfo(out.type.numpy).max, 2**63 - 1))
    _arrays.stored_on_host(out.owner, "out")[...] = values
    return out.owner
