"""The calls that the reader passes over: bad ones, those for a GPU, and NaN or infinite parameters.

These go through the keyed draws' planner, once NumPy's own rules have been applied.
"""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from opake import _arrays
from opake._backends import dispatch
from opake._core.checks import check_broadcast, common_shape, refuse_first
from opake._core.dtypes import TYPES
from opake._core.eager import eager
from opake._core.native import IeeeMode
from opake._core.views import View
from opake._distributions.bits import bits
from opake._planning.destination import Destination
from opake._planning.plan import NO_KEY, Plan, plan, run
from opake.exceptions import ConfigurationError, InputTypeError, OpakeError
from opake.generator._arguments import DEFAULT_DTYPE, as_shape, parameter, result_type
from opake.generator._methods import Method
from opake.generator._storing import store


@eager
def draw(
    source: Any, method: Method, given: Sequence[Any], size: Any, dtype: Any, out: Any, device: Any
) -> Any:
    """Run a method on a `Philox4x32`. `given` has the method's parameters in order."""
    distribution = method.distribution
    names = dict(zip([p.name for p in distribution.parameters], method.rules, strict=False))
    place = Destination(out, device)
    kept = list(map(place.resident, given, method.rules))
    with IeeeMode():
        values = [
            value if isinstance(value, View) else parameter(method, value, name)
            for value, name in zip(kept, names, strict=True)
        ]
    view, shape = place.out, as_shape(size)
    if view and shape not in (None, view.shape):
        raise ConfigurationError(f"size must match out's shape {view.shape}, not be {shape}")
    if view and method.has_numpys_out and isinstance(out, np.ndarray) and out.itemsize != 2:
        view, dtype = _as_numpy_fills(out, dtype, values)
    element = result_type(dtype, view, distribution.types, method.dtype)
    shape = _checked_shape(method, values, view.shape if view else shape)
    if distribution.is_vector and values[-1].shape[-1] == 0 and method.name != "multinomial":
        return place.holding(np.empty((*shape, 0), element.numpy))
    if View in map(type, values):
        try:
            every = [*values, *method.fixed]
            planned = plan(distribution, every, NO_KEY, shape, element.name, limits=method.limits())
        except OpakeError:  # NumPy's rules and its results for NaN are applied on the host.
            with IeeeMode():
                values = list(map(functools.partial(parameter, method), given, names))
        else:
            return draw_next(source, planned, place.array(planned.shape, element))

    with IeeeMode(), np.errstate(all="ignore"):
        _check_rules(method, [_stored(value) for value in values])
        is_limit = _limit_places(method, values)
        drawn_with = values if is_limit is None else _with_stand_ins(method, values, is_limit)
    planned = plan(
        distribution, [*drawn_with, *method.fixed], NO_KEY, shape, element.name, names=names
    )
    destination = view or _arrays.allocate(planned.shape, element, device)
    if is_limit is None:
        draw_next(source, planned, destination)
    else:
        dispatch.backend(destination)
        place.refuse_capture("a parameter that is NaN or infinite")
        store(_with_limits(source, planned, method, values, is_limit), destination)
    if out is not None:
        return out
    is_number = size is None and not planned.shape and destination.device is None
    return _arrays.to_host(destination.owner, "").item() if is_number else destination.owner


def draw_next(source: Any, planned: Plan, destination: View) -> Any:
    """Reserve the words under the lock, and fill outside it so that threads can overlap."""
    dispatch.backend(destination)  # An unusable device must not move the state.
    if count := math.prod(planned.shape):
        request = planned.request
        place = source._reserve(request.distribution, destination.type, count)
        request.source, request.offset, request.start, request.block, request.shift = place
    return run(planned, destination)


@eager
def fill_words(source: Any, out: object) -> Any:
    view = _arrays.writable(out)
    if view.type.name not in bits.types:
        raise InputTypeError(f"out must hold 32-bit or 64-bit integers, not {view.type.name}")
    return draw_next(source, plan(bits, (), NO_KEY, out=view), view)


def _as_numpy_fills(out: NDArray[Any], dtype: Any, values: Sequence[Any]) -> tuple[View, Any]:
    """NumPy fills contiguous memory in its own order, and does not take the type from `out`."""
    flags = out.flags
    has_arrays = any(map(np.ndim, values))
    if not (flags.aligned and (flags.c_contiguous or (flags.f_contiguous and not has_arrays))):
        raise ConfigurationError(
            "out must be aligned and contiguous, and in C order if a parameter is an array"
        )
    view = _arrays.writable(out if flags.c_contiguous else out.T)
    return view, np.float64 if dtype is None or dtype is DEFAULT_DTYPE else dtype


def _checked_shape(
    method: Method, values: Sequence[Any], wanted: tuple[int, ...] | None
) -> tuple[int, ...]:
    """The result's shape, less any classes."""
    shapes = {
        name: getattr(value, "shape", ()) for name, value in zip(method.rules, values, strict=True)
    }
    if method.distribution.is_vector:
        name, vector = shapes.popitem()
        if not vector or (name == "alpha" and len(vector) > 1):
            error = InputTypeError if name == "alpha" and not vector else ConfigurationError
            axes = "one axis" if name == "alpha" else "a last axis of classes"
            raise error(f"{name} must have {axes}, not shape {vector}")
        shapes[f"the rows of {name}"] = vector[:-1]
    common = common_shape({name: shape for name, shape in shapes.items() if shape})
    if wanted is not None:
        check_broadcast("the parameters, given size or out,", common, wanted)
    return common if wanted is None else wanted


def _stored(value: Any) -> NDArray[Any]:
    """An array that holds each of a parameter's values once, however it is broadcast."""
    array = _arrays.to_host(value, "a parameter")
    return array[(*[slice(None if stride else 1) for stride in array.strides], ...)]


def _check_rules(method: Method, arrays: Sequence[NDArray[Any]]) -> None:
    for (name, rule), array in zip(method.rules.items(), arrays, strict=True):
        refuse_first(rule.is_broken(array), array, name, rule.words)
    if method.relation:
        # This converts a little at a time, since the parameters may be large and narrow.
        flags: Any = ["buffered", "external_loop", "zerosize_ok"]
        for parts in np.nditer(arrays, flags, op_dtypes=[np.float64] * len(arrays)):
            if np.any(method.relation.is_broken(*parts)):
                raise method.relation.error(method.relation.message)


def _limit_places(method: Method, values: Sequence[Any]) -> Any:
    """Where the result is `method.limit`, as an array that broadcasts. None if it is nowhere."""
    if method.limit is None:
        return None
    places = [
        np.isnan(array) if rule.draws_infinity else ~np.isfinite(array)
        for rule, array in zip(method.rules.values(), map(_stored, values), strict=True)
    ]
    if not any(map(np.any, places)):
        return None
    return True if method.distribution.is_vector else functools.reduce(np.logical_or, places)


def _with_stand_ins(method: Method, values: Sequence[Any], is_limit: Any) -> list[Any]:
    """Ordinary parameters in place of the non-finite ones, so that no other element moves."""
    example, drawn_with = method.distribution.example, []
    for each, value in zip(method.distribution.parameters, values, strict=False):
        stand_in = np.ravel(example[each.name])[0] if each.default is None else each.default
        drawn_with.append(np.where(is_limit, float(stand_in), _arrays.to_host(value, each.name)))
    return drawn_with


def _with_limits(
    source: Any, planned: Plan, method: Method, values: Sequence[Any], is_limit: Any
) -> NDArray[Any]:
    # Every narrower type holds the float32 value, rounded.
    working = TYPES["float64" if planned.element.size == 8 else "float32"]
    drawn: NDArray[Any] = draw_next(source, planned, _arrays.allocate(planned.shape, working))
    places: Any = np.broadcast_to(is_limit, drawn.shape)
    if method.distribution.is_vector:
        given = [_arrays.to_host(values[0], "alpha").astype(float)]
        places = ...
    else:
        arrays = [_arrays.to_host(value, "a parameter") for value in values]
        given = [np.broadcast_to(x, drawn.shape)[places].astype(float) for x in arrays]
    assert method.limit
    with np.errstate(all="ignore"):
        drawn[places] = method.limit(*given, drawn[places])
    return drawn
