"""The CPU backend: turns a request into a job for the SIMD engine."""

import functools
import os

from opake import _engine, _threads
from opake._dtypes import ElementType
from opake._request import Destination, Draw, Request, is_flat, merged_axes
from opake.exceptions import ConfigurationError


def fill(request: Request, destination: Destination) -> None:
    transform, storage = kernels(request.draw, destination.type)
    axes = None if is_flat(request, destination) else merged_axes(request, destination)
    _threads.run(_engine.Fill(transform, storage, request, destination, axes))


@functools.cache
def kernels(draw: Draw, element: ElementType) -> tuple[int, int]:
    """The transform and the storage, as the engine numbers them."""
    width = element.name if draw == "uniform" and element.size == 2 else 8 * element.working_size
    if element.size >= 4:
        storage = "working"
    else:
        storage = element.name if element.kind == "f" else f"low_{8 * element.size}"
    return _engine.TRANSFORMS[f"{draw}_{width}"], _engine.STORAGES[storage]


def _use_isa_from_environment() -> None:
    supported = _engine.supported_isas()
    name = os.environ.get("OPAKE_ISA") or supported[0]
    if name not in supported:
        raise ConfigurationError(
            f"OPAKE_ISA is {name!r}, but this processor runs only: {', '.join(supported)}"
        )
    _engine.use_isa(name)


_use_isa_from_environment()
