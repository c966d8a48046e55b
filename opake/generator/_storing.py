"""Gives `dtype` and `out` to the methods whose values are first made in an array of their own."""

from collections.abc import Callable
from typing import Any

import numpy as np

from opake import _arrays
from opake._backends import dispatch
from opake._core.distribution import FLOATS
from opake._core.dtypes import SPELLINGS, TYPES, element_type
from opake._core.eager import eager
from opake._core.views import View
from opake._distributions.exponentiated import exponentiated
from opake._distributions.weighted_sum import weighted_sum
from opake._planning.destination import Destination
from opake._planning.plan import NO_KEY, plan, run
from opake.exceptions import ConfigurationError
from opake.generator._arguments import as_shape, result_type


@eager
def converted(
    draw: Callable[..., Any],
    size: Any,
    dtype: Any,
    out: Any,
    device: Any,
    exponentiates: bool = False,
    types: tuple[str, ...] = FLOATS,
) -> Any:
    """Convert the values of ``draw(size, device)``, or their exponentials, to one of `types`."""
    view = None if out is None else checked_out(out, size, device)
    place = Destination(view, device)
    element = result_type(dtype, view, types, "float64" if types is FLOATS else "int64")
    if view is None:
        place.array((), element)  # A missing package must not move the state.
    place.refuse_capture("this method, which needs an array of its own; the keyed draw does not")
    own_device = None if place.gpu is None else f"cuda:{place.gpu}"
    drawn = draw(view.shape if view else size, own_device)
    values = place.resident(drawn, "the values")
    shape = getattr(values, "shape", ())
    result = store(values, view or place.array(shape, element), exponentiates)
    is_number = out is None and isinstance(drawn, float | int)
    return _arrays.to_host(result, "").item() if is_number else result


def has_16_bits(dtype: Any, out: Any) -> bool:
    """Whether a call asks for a 16-bit type. A bad argument is left for the draw to refuse."""
    try:
        return element_type(out.dtype if dtype is None else dtype).size == 2
    except (AttributeError, TypeError, ValueError):
        return False


def names_float64(dtype: Any) -> bool:
    return isinstance(dtype, str | type | np.dtype) and SPELLINGS.get(dtype) is TYPES["float64"]


def checked_out(out: Any, size: Any, device: Any = None) -> View:
    view = _arrays.writable(out, "out", device)
    if as_shape(size) not in (None, view.shape):
        raise ConfigurationError(f"size must match out's shape {view.shape}")
    dispatch.backend(view)
    return view


def store(values: Any, out: View, exponentiates: bool = False) -> Any:
    """Write values into `out`. Floats are rounded, and integers saturate."""
    if exponentiates:
        return run(plan(exponentiated, [values], NO_KEY, out=out), out)
    if out.type.kind == "f":
        # Adding -0.0 changes no value, and the engine can write any array of floats.
        return run(plan(weighted_sum, [values, -0.0, 0.0], NO_KEY, out=out), out)
    if np.asarray(values).dtype != out.type.numpy:
        values = np.minimum(values, min(np.iinfo(out.type.numpy).max, 2**63 - 1))
    return Destination(out).holding(np.asarray(values, out.type.numpy))
