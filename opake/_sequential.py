"""Draws that continue a Philox4x32's stream on either backend."""

import math
from typing import TYPE_CHECKING, Any

from opake import _arrays, _dispatch
from opake._eager import eager
from opake._request import Destination, Draw, Parameters, Request
from opake.exceptions import InputTypeError

if TYPE_CHECKING:
    from opake._philox import Philox4x32


def draw_next(
    source: "Philox4x32", draw: Draw, parameters: Parameters | None, destination: Destination
) -> Any:
    """Reserve the words under the lock, and fill outside it so that threads can overlap."""
    _dispatch.backend(destination)  # an unusable device must not move the state
    count = math.prod(destination.shape)
    if count == 0:
        return destination.owner
    seed, offset, block, shift, first = source._reserve(draw, destination.type.working_size, count)
    request = Request(draw, seed, offset, parameters, first, block=block, shift=shift)
    return _dispatch.run(request, destination)


@eager
def fill_words(source: "Philox4x32", out: object) -> Any:
    destination = _arrays.writable(out)
    if destination.type.kind not in "iu" or destination.type.size < 4:
        raise InputTypeError(
            f"out must hold 32-bit or 64-bit integers, not {destination.type.name}"
        )
    return draw_next(source, "bits", None, destination)
