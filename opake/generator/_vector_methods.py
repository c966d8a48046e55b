"""PortableGenerator's vector methods in general. _vectors.pyx keeps the small, plain calls."""

import operator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from opake import _arrays
from opake._core.checks import check_broadcast, classes_of, common_shape
from opake._core.distribution import Distribution
from opake._core.dtypes import ElementType, item_type
from opake._core.eager import eager
from opake._planning.operands import operands_of
from opake._planning.plan import check_rules, with_class_axis
from opake.exceptions import ConfigurationError, InputTypeError
from opake.generator._arguments import as_floats, as_numpy, empty, unreadable
from opake.generator._sequential import Reserve, draw_next

# What NumPy's default method can take, and what our hypergeometric counts can.
_MOST_ITEMS = {"marginals": 10**9 - 1, "count": 2**51 - 1}


@eager
def draw(
    reserve: Reserve,
    distribution: Distribution,
    element: ElementType,
    size: Any,
    count: Any,
    vector: Any,
) -> Any:
    *for_rows, name = [parameter.name for parameter in distribution.parameters]
    counts = [_as_counts(count, each) for each in for_rows]
    vector = _as_vectors(vector, name)
    if name == "alpha" and vector.ndim != 1:
        error = ConfigurationError if vector.ndim else InputTypeError
        raise error(f"alpha must have one axis, not shape {vector.shape}")
    if name == "pvals":  # NumPy lets the others be empty
        classes_of(vector.shape, name)
    shapes = {each: numbers.shape for each, numbers in zip(for_rows, counts, strict=True)}
    common = common_shape(shapes | {f"the rows of {name}": vector.shape[:-1]})
    if size is not None:
        rows = empty(size, "V0").shape
        check_broadcast("the parameters, given size,", common, rows)
        common = rows
    result = np.empty(common + vector.shape[-1:], element.numpy)
    if vector.shape[-1] == 0:
        return result
    *numbers, last = operands_of(distribution, [*counts, vector])
    operands = *map(with_class_axis, numbers), last
    check_rules(distribution, element, operands)
    return draw_next(reserve, distribution, operands, _arrays.writable(result))


def _as_counts(value: Any, name: str) -> NDArray[np.int64]:
    value = as_numpy(value, name)
    try:
        if isinstance(value, np.ndarray):
            if value.dtype.kind in "iu" and np.can_cast(value.dtype, np.int64):
                return np.asarray(value)
            return np.asarray(value).astype(np.int64, casting="safe", copy=False)
        return np.asarray(value, np.int64)
    except (TypeError, ValueError, OverflowError) as error:
        raise unreadable(name, error) from None


def _as_vectors(value: Any, name: str) -> NDArray[Any]:
    """An array of real numbers keeps its type, whose rounding decides what a sum of 1 is."""
    is_narrow_list = isinstance(value, list | tuple) and any(
        isinstance(x, np.generic | np.ndarray) for x in value[:1]
    )
    if is_narrow_list or _arrays.is_foreign_array(value):
        value = _arrays.stored_on_host(value, name)
    if isinstance(value, np.ndarray) and item_type(value.dtype):
        return np.asarray(value)
    return as_floats(value, name)


def checked_urn(colors: Any, nsample: Any, method: Any) -> tuple[int, NDArray[np.int64]]:
    """The count and the vector of `multivariate_hypergeometric`."""
    if method not in ("count", "marginals"):
        raise ConfigurationError(f"method must be 'count' or 'marginals', not {method!r}")
    _arrays.check_memory(nsample, "nsample")
    try:
        count = operator.index(nsample)
    except TypeError:
        raise ConfigurationError(
            f"nsample must be an integer, not {type(nsample).__name__}"
        ) from None
    try:
        items = np.asarray(as_numpy(colors, "colors"))
    except ValueError as error:
        raise unreadable("colors", error) from None
    numbers = items.tolist()
    if items.ndim != 1 or (numbers and (items.dtype.kind not in "iu" or min(numbers) < 0)):
        raise ConfigurationError("colors must have one axis, of integers that are not negative")
    total = sum(numbers)
    if total > _MOST_ITEMS[method]:
        raise ConfigurationError(f"sum(colors) may be at most {_MOST_ITEMS[method]} for {method!r}")
    if not 0 <= count <= total:
        raise ConfigurationError(f"nsample must be from 0 to sum(colors), which is {total}")
    return count, items.astype(np.int64, copy=False)
