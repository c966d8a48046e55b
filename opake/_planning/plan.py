"""Planning a draw checks all of its arguments, and writes nothing. Running it checks nothing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from opake import _arrays
from opake._arrays.overlap import first_shared_pair
from opake._backends import dispatch
from opake._core.checks import check_broadcast, check_size, classes_of, common_shape, logical_shape
from opake._core.distribution import COARSE_FLAG, SWITCH_FLAG, Distribution, Splits
from opake._core.dtypes import TYPES, ElementType, element_type
from opake._core.keys import RngKey, source_of
from opake._core.request import Operand, Request, is_on_gpu
from opake._core.views import View, broadcast_strides, row_major, stored_shape
from opake._planning.operands import array_operand, on_gpu, on_host, operands_of
from opake._planning.rules import check_precision, check_rules
from opake._planning.selection import check_unambiguous, offsets, per_row, select
from opake.exceptions import ConfigurationError, InputTypeError

#: For a plan that reads no words, or that is told its place in a stream later.
NO_KEY = RngKey(0)


@dataclass(slots=True)
class Plan:
    request: Request
    #: The shape and the element type of the result.
    shape: tuple[int, ...]
    element: ElementType


def plan(
    distribution: Distribution,
    values: Sequence[object],
    key: object,
    shape: object = None,
    dtype: object = None,
    offset: object = 0,
    region: object = None,
    out: View | None = None,
    names: Mapping[str, str] | None = None,
    limits: Sequence[tuple[int, int]] | None = None,
) -> Plan:
    """Check a keyed draw's arguments, and say what to compute.

    `values` are the parameters, in order. Only the shape and the type of `out` matter.

    `offset` and each value is a caller's, or a `View` on the result's GPU. `names` and `limits` are
    as for `check_rules`.
    """
    source = source_of(key)
    is_number = type(offset) is int and 0 <= offset < 2**64
    streams: Any = offset if is_number else offsets(offset)
    rows = () if isinstance(streams, int) else streams.shape
    element = _element_type(distribution, dtype, out)
    request = Request(distribution, source, 0, operands_of(distribution, values))
    shapes: dict[str, tuple[int, ...]] = {}
    if View in map(type, request.operands):
        named = zip(distribution.parameters, request.operands, strict=False)
        shapes = {parameter.name: each.shape for parameter, each in named if type(each) is View}
    classes = _split_off_classes(distribution, shapes) if distribution.is_vector else ()
    common = common_shape(shapes) if shapes else ()

    if shape is not None:
        part = logical_shape(shape)
    elif out:
        part = out.shape[len(rows) : len(out.shape) - len(classes)]
    else:
        check_unambiguous(rows, shapes, part := common)
    if classes:
        check_size(part + classes, "shape followed by the classes,")
    if region is not None:
        part, request.start, request.steps = select(part, region)
    whole = rows + part
    if isinstance(streams, int):
        request.offset = streams
    else:
        check_size(whole, "offset's shape followed by shape,")
        request.offset = per_row(streams, len(part))
        request.steps = (0,) * len(rows) + (request.steps or row_major(part))
    for name, own in shapes.items():
        check_broadcast(name, own, whole)
    if classes:
        whole += classes
        check_size(whole, "the result's shape")
        _add_class_axis(request, *classes)
    if out and out.shape != whole:
        raise ConfigurationError(f"out must have shape {whole}, not {out.shape}")
    keep_together(request)
    flags = check_rules(distribution, element, request.operands, names, limits)
    if flags & COARSE_FLAG and dtype is None and out is None:
        check_precision(distribution, element, values, request.operands)
    request.switched = bool(flags & SWITCH_FLAG)
    return Plan(request, whole, element)


def keep_together(request: Request) -> None:
    """Once one parameter is on a GPU, the other arrays go there to be checked beside it."""
    if not request.has_gpu_parameters:
        return
    gpu: Any = next(each for each in request.operands if is_on_gpu(each))
    result = request.distribution.record(TYPES[request.distribution.types[0]]).result
    is_empty = any(0 in getattr(each, "shape", ()) for each in (request.offset, *request.operands))
    # A tree's weights are added up on the host, and a vector has no marker for a bad row.
    has_no_marker = request.distribution.is_vector and _arrays.is_captured(gpu.device, gpu.stream)
    if is_empty or isinstance(result, Splits) or has_no_marker:
        request.operands = tuple(map(on_host, request.operands))
    else:
        request.offset = on_gpu(request.offset, gpu.device)
        request.operands = tuple([on_gpu(each, gpu.device) for each in request.operands])


def run(planned: Plan, out: View | None = None, device: object = None) -> Any:
    """Fill `out`, which has the plan's shape and type, or else a new array on `device`."""
    request = planned.request
    if out is None:
        return dispatch.run(request, _arrays.allocate(planned.shape, planned.element, device))
    if View in map(type, (request.offset, *request.operands)):
        offset, *operands = [_apart(each, out) for each in (request.offset, *request.operands)]
        request = replace(request, offset=offset, operands=tuple(operands))
    return dispatch.run(request, out)


def check_type(distribution: Distribution, element: ElementType, name: str) -> None:
    if element.name not in distribution.types:
        types = ", ".join(distribution.types)
        raise InputTypeError(
            f"{name} must be one of {types} for {distribution.name}, not {element.name}"
        )


def _split_off_classes(
    distribution: Distribution, shapes: dict[str, tuple[int, ...]]
) -> tuple[int, ...]:
    """Returns the vector parameter's last length, and leaves its other axes in `shapes`."""
    name = distribution.parameters[-1].name
    shape = shapes.pop(name, ())
    shapes[f"{name} without its classes, which shape leaves out,"] = shape[:-1]
    return (classes_of(shape, name),)


def _with_class_axis(operand: Any) -> Any:
    """An operand that has one value for each row, made to broadcast along the classes."""
    if not isinstance(operand, View):
        return operand
    return per_row(operand if is_on_gpu(operand) else operand.owner, 1)


def _add_class_axis(request: Request, classes: int) -> None:
    *for_rows, vector = request.operands
    request.offset = _with_class_axis(request.offset)
    request.operands = *map(_with_class_axis, for_rows), vector
    request.start *= classes
    if request.steps is not None:
        request.steps = *[step * classes for step in request.steps], 1


def _element_type(distribution: Distribution, dtype: object, out: View | None) -> ElementType:
    if dtype is None:
        if out is None:
            return TYPES[distribution.types[0]]
        check_type(distribution, out.type, "out's dtype")
        return out.type
    element = element_type(dtype)
    check_type(distribution, element, "dtype")
    if out and out.type is not element:
        raise InputTypeError(f"dtype is {element.name}, but out holds {out.type.name}")
    return element


def _apart(operand: Operand, out: View) -> Any:
    """The operand, or a copy if writing one element of `out` could change another's parameter."""
    if not isinstance(operand, View) or operand is out:
        return operand
    layouts = [
        (each.pointer, each.type.size, broadcast_strides(each, len(out.shape)))
        for each in (operand, out)
    ]
    is_in_step = layouts[0] == layouts[1] and out.device == operand.device
    if is_in_step or not first_shared_pair([operand, out]):
        return operand
    if operand.device is not None:
        return on_gpu(on_host(operand), operand.device)
    stored = operand.owner[tuple(map(slice, stored_shape(operand)))]
    return array_operand(np.array(stored))
