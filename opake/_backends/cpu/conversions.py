"""Works out from operands, on the host, the values that a GPU's kernel reads."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from opake._backends.cpu import engine
from opake._backends.cpu.scans import row_scan
from opake._core.distribution import Distribution
from opake._core.dtypes import ElementType
from opake._core.request import Operand, Request, read_axes, varying_shape
from opake._core.views import View, stored_shape


def tree_weights(
    distribution: Distribution, element: ElementType, operands: Sequence[Operand]
) -> NDArray[Any]:
    """For `Splits`: the weights on the left, and on the right, of the node at each class."""
    vector = operands[-1]
    assert isinstance(vector, View)
    weights = np.empty((2, *stored_shape(vector)[:-1], vector.shape[-1]))
    row_scan(distribution, element, operands).weigh_trees(*weights)
    return weights.view(np.uint64)


def set_up(request: Request, element: ElementType) -> list[int]:
    """The bits of `Record.setup`, for a request whose parameters are scalars."""
    return engine.Scan(request.distribution, element, 0, request.operands, [(1,)]).set_up()


def converted(
    distribution: Distribution,
    element: ElementType,
    tracks: Sequence[Operand],
    number: int,
    size: int,
) -> NDArray[Any]:
    """As `convert_operands` in _ext/engine/scan.h. The tracks are the offset and the operands."""
    values = np.empty(varying_shape(tracks), f"u{size}")
    axes = read_axes(values.shape, tracks)
    engine.Scan(distribution, element, tracks[0], tracks[1:], axes).convert(number, values)
    return values
