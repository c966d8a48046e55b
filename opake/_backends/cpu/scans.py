"""Checks operands on the host, for every backend, a batch at a time."""

import collections
import math
from collections.abc import Sequence
from typing import Any

from opake._backends.cpu import engine
from opake._core.distribution import COARSE_FLAG, SWITCH_FLAG, Distribution
from opake._core.dtypes import TYPES, ElementType
from opake._core.request import Operand, only, read_axes, varying_shape, vector_axes
from opake._core.views import View, stored_shape
from opake.exceptions import ConfigurationError

# Arrays along different axes can meet in far more combinations than could ever be drawn.
_MOST_CHECKED = 2**36

# A row is read without a pause for signals, and its draw needs 24 bytes for each class.
_MOST_CLASSES = 2**30


def flags(distribution: Distribution, element: ElementType, operands: Sequence[Operand]) -> int:
    """The `Record.flags` of all the elements, OR-ed together."""
    if not distribution.is_vector:
        return element_flags(distribution, element, operands)
    if getattr(operands[-1], "shape", (0,))[-1] > _MOST_CLASSES:
        raise ConfigurationError(
            f"{distribution.parameters[-1].name} may have at most 2**30 classes"
        )
    found = element_flags(distribution, element, operands)
    if getattr(distribution.record(element).result, "excess", None):
        found |= _run(row_scan(distribution, element, operands))
    return found


def row_scan(
    distribution: Distribution, element: ElementType, operands: Sequence[Operand]
) -> engine.Scan:
    """A scan that visits each distinct row of a draw's vector parameter once."""
    own = only(operands, [len(operands) - 1])
    assert isinstance(own[-1], View)
    shape = *stored_shape(own[-1])[:-1], own[-1].shape[-1]
    axes = vector_axes(View(None, 0, shape, None, TYPES["float64"]), None, [0, *own])
    return engine.Scan(distribution, element, 0, own, axes, by_rows=True)


def element_flags(
    distribution: Distribution, element: ElementType, operands: Sequence[Operand]
) -> int:
    """The flags that each element gives alone, without a check of any row's sum."""
    if distribution.adds:
        operands = (0, *operands[1:])
    if View not in map(type, operands):
        return engine.scalar_flags(distribution, element, operands)
    arrays = [each for each in operands if type(each) is View]
    sizes = [math.prod(varying_shape([each])) for each in arrays]
    if 0 < math.prod(varying_shape(arrays)) <= max(sizes):
        return _flags_over_arrays(distribution, element, operands)

    # Each rule then goes over its own operands alone.
    record, masks = distribution.record(element), collections.defaultdict[Any, int](int)
    for n, (holds, _) in enumerate(record.rules):
        masks[holds.depends] |= 1 << n
    if (switch := getattr(record.result, "switch", None)) is not None:
        masks[switch.depends] |= SWITCH_FLAG
    if record.coarse_operands:
        masks[record.coarse_operands] |= COARSE_FLAG
    return sum(
        _flags_over_arrays(distribution, element, only(operands, depends)) & mask
        for depends, mask in masks.items()
    )


def _flags_over_arrays(
    distribution: Distribution, element: ElementType, operands: Sequence[Operand]
) -> int:
    shape = varying_shape(operands)
    if math.prod(shape) > _MOST_CHECKED:
        names = " and ".join([parameter.name for parameter in distribution.parameters])
        raise ConfigurationError(f"{names} broadcast to {shape}, which is too many to check")
    axes = read_axes(shape, [0, *operands])
    return 0 if 0 in shape else _run(engine.Scan(distribution, element, 0, operands, axes))


def _run(scan: engine.Scan) -> int:
    scan.run()
    return scan.flags
