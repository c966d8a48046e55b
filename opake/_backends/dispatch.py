"""Hands a request to the backend for its destination."""

from collections.abc import Callable
from typing import Any

from opake._backends import cpu, cuda
from opake._core.request import Request
from opake._core.views import View


def backend(destination: View) -> Callable[[Request, View], None]:
    """The function that fills `destination`. This raises if the device cannot be used."""
    if destination.device is None:
        return cpu.fill
    return cuda.backend(destination.device)


def run(request: Request, destination: View) -> Any:
    """Fill the destination, and return the user's array."""
    fill = backend(destination)
    if 0 not in destination.shape:
        if destination.on_write:
            destination.on_write(destination.owner)
        fill(request, destination)
    return destination.owner
