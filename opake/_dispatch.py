"""Hands a request to the backend for its destination."""

from collections.abc import Callable
from typing import Any

from opake import _cpu, _cuda
from opake._request import Destination, Request


def backend(destination: Destination) -> Callable[[Request, Destination], None]:
    """The function that fills `destination`. This raises if the device cannot be used."""
    if destination.device is None:
        return _cpu.fill
    return _cuda.backend(destination.device)


def run(request: Request, destination: Destination) -> Any:
    """Fill the destination, and return the user's array."""
    fill = backend(destination)
    if 0 not in destination.shape:
        if destination.on_write:
            destination.on_write(destination.owner)
        fill(request, destination)
    return destination.owner
