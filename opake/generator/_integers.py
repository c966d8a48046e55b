"""`Generator.integers` in general: any arrays as bounds, any way to name the type, and `out`."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from opake._core.checks import check_broadcast, common_shape
from opake._core.distribution import INTEGERS
from opake._core.eager import eager
from opake.exceptions import ConfigurationError
from opake.generator._arguments import as_numpy, empty, result_type, unreadable
from opake.generator._bounded import fill_between, fill_integers
from opake.generator._philox import Philox4x32
from opake.generator._storing import checked_out, store

#: int64, as in NumPy's signature, but an object of its own so that `out` can overrule it.
DEFAULT_DTYPE = np.dtype(np.int64, copy=True)

_TYPES = (*INTEGERS, "bool")

#: Each type's lowest and highest value.
LIMITS: dict[np.dtype[Any], tuple[int, int]] = {np.dtype(bool): (0, 1)} | {
    np.dtype(name): (np.iinfo(name).min, np.iinfo(name).max) for name in INTEGERS
}


@eager
def integers(source: Philox4x32, low: Any, high: Any, size: Any, dtype: Any, endpoint: Any) -> Any:
    element = _integer_type(dtype)
    out = None if size is None else empty(size, element)
    if out is not None and out.size == 0:
        return out  # NumPy does not look at the bounds then
    lows = whole(0 if high is None else low, "low")
    highs = whole(low, "low") if high is None else whole(high, "high")
    excluded = int(not endpoint)
    common = common_shape({"low": np.shape(lows), "high": np.shape(highs)})
    if out is None:
        out = np.empty(common, element)
    is_reversed = lows >= highs if excluded else lows > highs
    if np.count_nonzero(is_reversed):
        raise ConfigurationError(f"low must be {'less than' if excluded else 'at most'} high")
    if not _fit(lows, highs, excluded, element):
        raise ConfigurationError(f"low and high must keep the values within {element}")
    if (extra := len(common) - out.ndim) > 0 and set(common[:extra]) == {1}:  # NumPy allows these.
        common = common[extra:]
        lows, highs = (
            np.broadcast_to(x, (1,) * extra + common)[(0,) * extra] for x in (lows, highs)
        )
    check_broadcast("low and high, given size or out,", common, out.shape)

    if isinstance(lows, int) and isinstance(highs, int):
        fill_integers(source, lows % 2**64, highs - excluded - lows, out)
    elif out.size:
        fill_between(source, _wrapped(lows), _wrapped(highs), not excluded, out)
    if size is not None or out.ndim:
        return out
    return out.item() if dtype is int or dtype is bool else out[()]


@eager
def into(draw: Callable[..., NDArray[Any]], size: Any, dtype: Any, out: Any) -> Any:
    """Fill `out` with what ``draw(size, dtype)`` gives, once `out` has been checked."""
    view = checked_out(out, size)
    wanted = None if dtype is DEFAULT_DTYPE else dtype
    return store(draw(view.shape, result_type(wanted, view, _TYPES, "int64").numpy), view)


def _integer_type(dtype: Any) -> np.dtype[Any]:
    if isinstance(dtype, str | np.dtype) and dtype != "bfloat16" and not np.dtype(dtype).isnative:
        raise ConfigurationError(f"dtype must be in native byte order, not {dtype}")
    return result_type("float64" if dtype is None else dtype, None, _TYPES, "int64").numpy


def whole(bound: Any, name: str) -> int | NDArray[Any]:
    """An int, or an array of integers. Like NumPy, this drops fractions."""
    if type(bound) is int:
        return bound
    bound = as_numpy(bound, name)
    try:
        array = np.asarray(bound)
        if array.ndim == 0:
            return int(array.item())
        if array.dtype.kind in "iu":
            return array
        if array.dtype.kind in "bf" and (abs(array) < np.float64(2**53)).all():
            return array.astype(np.int64)
        # A list of large integers may have been rounded to floats above.
        return np.array([*map(int, np.array(bound, object).flat)], object).reshape(array.shape)
    except (TypeError, ValueError, OverflowError) as error:
        raise unreadable(name, error) from None


def _fit(lows: Any, highs: Any, excluded: int, element: np.dtype[Any]) -> bool:
    """Whether the type holds every value, given that no low bound is above its high one."""
    lowest, highest = LIMITS[element]
    return all(
        (isinstance(bounds, np.ndarray) and (bounds.dtype == element or bounds.size == 0))
        or lowest <= (bounds if isinstance(bounds, int) else int(extreme(bounds))) - less <= highest
        for bounds, extreme, less in ((lows, np.min, 0), (highs, np.max, excluded))
    )


def _wrapped(bounds: int | NDArray[Any]) -> NDArray[Any]:
    is_exact = isinstance(bounds, np.ndarray) and bounds.dtype != object
    return np.asarray(bounds) if is_exact else np.array(bounds % 2**64, np.uint64)
