"""Draws that continue a bit generator's stream on either backend."""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

from opake import _arrays
from opake._backends import dispatch
from opake._core.distribution import Distribution
from opake._core.dtypes import ElementType
from opake._core.eager import eager
from opake._core.keys import Source
from opake._core.request import Operand, Request
from opake._core.views import View
from opake._distributions.bits import bits
from opake.exceptions import InputTypeError

#: Moves a stream past some elements, and gives their source, offset, start, block and shift.
Reserve: TypeAlias = Callable[[Distribution, ElementType, int], tuple[Source, int, int, int, int]]


def draw_next(
    reserve: Reserve, distribution: Distribution, operands: tuple[Operand, ...], destination: View
) -> Any:
    """Reserve the words under the lock, and fill outside it so that threads can overlap."""
    dispatch.backend(destination)  # an unusable device must not move the state
    count = math.prod(destination.shape)
    if count == 0:
        return destination.owner
    source, offset, start, block, shift = reserve(distribution, destination.type, count)
    request = Request(distribution, source, offset, operands, start=start, block=block, shift=shift)
    return dispatch.run(request, destination)


@eager
def fill_words(reserve: Reserve, out: object) -> Any:
    destination = _arrays.writable(out)
    if destination.type.name not in bits.types:
        raise InputTypeError(
            f"out must hold 32-bit or 64-bit integers, not {destination.type.name}"
        )
    return draw_next(reserve, bits, (), destination)
