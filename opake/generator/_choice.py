"""`Generator.choice`."""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from opake._arrays import check_memory
from opake._backends.cpu import weighted
from opake._core.checks import refuse_first
from opake._core.eager import eager
from opake.exceptions import ConfigurationError
from opake.generator._arguments import as_floats, as_numpy, empty
from opake.generator._bounded import fill_integers, sample
from opake.generator._philox import Philox4x32
from opake.generator._shuffles import taken

# By the size of a float, how far from 1 a sum of them may be: the root of its epsilon.
_TOLERANCES = {2: 2.0**-5, 4: math.sqrt(2.0**-23)}
_USUAL_TOLERANCE = 2.0**-26


@eager
def choice(
    source: Philox4x32,
    random: Callable[..., object],
    a: Any,
    size: Any,
    replace: Any,
    p: Any,
    axis: Any,
) -> Any:
    """Draw a sample as NumPy's `choice` does. `random` is never a subclass's override."""
    check_memory(axis, "axis")
    items = np.asarray(as_numpy(a, "a"))
    population = items.shape[axis] if items.ndim else population_of(items)
    picks = empty(() if size is None else size, np.int64)
    if population <= 0 and picks.size:
        raise ConfigurationError("a must hold some items, or be positive, unless size is 0")
    if not replace and picks.size > population:
        raise ConfigurationError(
            f"size is {picks.size} in all, but without replacement a has only {population} to give"
        )
    weights = (
        None
        if p is None
        else checked_weights(as_numpy(p, "p"), population, 0 if replace else picks.size)
    )

    def draw() -> NDArray[np.int64]:
        if weights is not None:
            uniforms = picks.view(np.float64)
            random(out=uniforms)
            weighted.pick(weights, uniforms, bool(replace))
        elif replace:
            fill_integers(source, 0, max(population - 1, 0), picks)
        else:
            return sample(source, population, picks.size).reshape(picks.shape)
        return picks

    if items.ndim == 0:
        return draw().item() if size is None else draw()
    if items.ndim > 1 and picks.size > 1 and items.flags.c_contiguous:
        return taken(items, axis % items.ndim, picks.shape, draw)
    if size is not None and picks.ndim == 0 and items.ndim == 1:
        return items.take(draw().reshape(1)).reshape(())
    if items.flags.c_contiguous:  # `take` would first copy all of any other array.
        return items.take(draw(), axis)
    index: Any = (*[slice(None)] * (axis % items.ndim), draw())
    return items[index]


def population_of(number: NDArray[Any]) -> int:
    item = number.item()
    try:
        population = operator.index(item)
    except TypeError:
        raise ConfigurationError(
            f"a must be a sequence or an integer, not {type(item).__name__}"
        ) from None
    if population > 2**63:
        raise ConfigurationError("a must be at most 2**63")
    return population


def checked_weights(p: Any, population: int, least_positive: int) -> NDArray[np.float64]:
    len(p)  # NumPy's TypeError for a number
    weights = as_floats(p, "p")
    if weights.shape != (population,):
        raise ConfigurationError(f"p must have shape ({population},), not {weights.shape}")
    total = weighted.total_of(weights)
    if math.isnan(total):
        refuse_first(~(weights >= 0), weights, "p", "not be negative or NaN")
    stored = np.asarray(p).dtype if hasattr(p, "__array__") else weights.dtype
    size = stored.itemsize if stored.kind == "f" else 8
    if not abs(total - 1) <= _TOLERANCES.get(size, _USUAL_TOLERANCE):
        raise ConfigurationError(f"p must sum to 1, not to {total}")
    # Counted by their bits, since the caller's mode may read a subnormal as 0.
    if least_positive > 1 and np.count_nonzero(weights.view(np.int64) > 0) < least_positive:
        raise ConfigurationError("p has fewer entries above 0 than size, and replace is false")
    return weights
