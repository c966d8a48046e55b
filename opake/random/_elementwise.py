"""What every element-wise draw does with its arguments: check them, and make one request."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from opake import _arrays, _dispatch
from opake._checks import check_broadcast, check_size, logical_shape
from opake._dtypes import TYPES, ElementType, element_type
from opake._key import philox_key
from opake._request import Destination, Draw, Parameters, Request, row_major
from opake.exceptions import ConfigurationError, InputTypeError
from opake.random._parameters import Prepared
from opake.random._selection import offsets, select


@dataclass(frozen=True, slots=True)
class Distribution:
    name: Draw
    prepare: Callable[..., Prepared]
    parameter_names: str
    #: The names of the types that it can be drawn in. The first is the default.
    types: tuple[str, ...]
    #: The default parameters, if they give the standard form and so need no preparing.
    standard: tuple[int, ...] = ()

    def check_type(self, element: ElementType, name: str) -> None:
        if element.name not in self.types:
            raise InputTypeError(
                f"{name} must be one of {', '.join(self.types)} for {self.name}, not {element.name}"
            )

    def check_broadcast(self, parameters: Parameters, shape: tuple[int, ...]) -> None:
        for array in parameters:
            check_broadcast(self.parameter_names, array.shape, shape)


def draw(
    distribution: Distribution,
    values: tuple[object, ...],
    key: object,
    shape: object,
    dtype: object,
    offset: object,
    region: object,
    out: object,
    device: object,
) -> Any:
    seed = philox_key(key)
    streams = offset if type(offset) is int and 0 <= offset < 2**64 else offsets(offset)
    rows = () if isinstance(streams, int) else streams.shape
    destination = None if out is None else _arrays.writable(out, "out", device)
    element = _element_type(distribution, dtype, destination)
    standard = distribution.standard
    if standard and values[0] is standard[0] and values[-1] is standard[-1]:
        kind, parameters = distribution.name, None
    else:
        kind, parameters = distribution.prepare(element, *values)
    request = Request(kind, seed, streams, parameters)

    if shape is not None:
        part = logical_shape(shape)
    elif destination:
        part = destination.shape[len(rows) :]
    else:
        part = np.equal(*parameters).shape if parameters else ()
    if region is not None:
        part, request.first, request.steps = select(part, region)
    result_shape = rows + part
    if not isinstance(streams, int):
        check_size(result_shape, "offset's shape followed by shape,")
        request.offset = streams.reshape(rows + (1,) * len(part))
        request.steps = (0,) * len(rows) + (request.steps or row_major(part))
    if parameters and (parameters[0].ndim or parameters[1].ndim):
        distribution.check_broadcast(parameters, result_shape)

    if destination is None:
        destination = _arrays.allocate(result_shape, element, device)
    elif destination.shape != result_shape:
        raise ConfigurationError(f"out must have shape {result_shape}, not {destination.shape}")
    return _dispatch.run(request, destination)


def _element_type(
    distribution: Distribution, dtype: object, destination: Destination | None
) -> ElementType:
    if dtype is None:
        if destination is None:
            return TYPES[distribution.types[0]]
        distribution.check_type(destination.type, "out's dtype")
        return destination.type
    element = element_type(dtype)
    distribution.check_type(element, "dtype")
    if destination and destination.type is not element:
        raise InputTypeError(f"dtype is {element.name}, but out holds {destination.type.name}")
    return element
