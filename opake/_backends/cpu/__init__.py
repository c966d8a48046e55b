"""The CPU backend: turns a request into a job for the SIMD engine."""

import math
import os

from opake._backends.cpu import engine
from opake._core.request import Axis, Request, filled_axes, is_flat, vector_axes
from opake._core.views import View
from opake.exceptions import ConfigurationError


def fill(request: Request, destination: View) -> None:
    engine.Fill(request, destination, _axes(request, destination)).run()


def _axes(request: Request, destination: View) -> list[Axis]:
    if request.distribution.is_vector:
        return vector_axes(destination, request.steps, [request.offset, *request.operands])
    if not is_flat(request, destination):
        return filled_axes(destination, request.steps, [request.offset, *request.operands])
    size = destination.type.size
    return [(math.prod(destination.shape), size, 1, 0, size * request.distribution.adds)]


def _use_isa_from_environment() -> None:
    supported = engine.supported_isas()
    name = os.environ.get("OPAKE_ISA") or supported[0]
    if name not in supported:
        raise ConfigurationError(
            f"OPAKE_ISA is {name!r}, but this processor runs only: {', '.join(supported)}"
        )
    engine.use_isa(name)


_use_isa_from_environment()
