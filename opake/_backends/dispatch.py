"""Hands a request to the backend for its destination."""

from collections.abc import Callable, Sequence
from typing import Any

from opake._backends import cpu, cuda
from opake._core.distribution import Distribution
from opake._core.dtypes import ElementType
from opake._core.request import Operand, Request, is_on_gpu, varying_shape
from opake._core.views import View


def backend(destination: View) -> Callable[[Request, View], None]:
    """The function that fills `destination`. This raises if the device cannot be used."""
    if destination.device is None:
        return cpu.fill
    return cuda.backend(destination.device).fill


def run(request: Request, destination: View) -> Any:
    """Fill the destination, and return the user's array."""
    fill = backend(destination)
    if 0 not in destination.shape:
        if destination.on_write:
            destination.on_write(destination.owner)
        fill(request, destination)
    return destination.owner


def gpu_flags(
    distribution: Distribution,
    element: ElementType,
    operands: Sequence[Operand],
    limits: Sequence[tuple[int, int]] | None,
) -> int:
    """The flags of all the elements, for operands on a GPU. This waits for one word."""
    array: Any = next(filter(is_on_gpu, operands))
    ranges = limits or [(0, 2**64 - 1)] * len(operands)
    tracks = [n for each, bounds in zip(operands, ranges, strict=True) for n in (each, *bounds)]
    options = {"formulas": (distribution,), "dtype": element.name}
    return cuda.backend(array.device).flags("check", varying_shape(operands), tracks, **options)
