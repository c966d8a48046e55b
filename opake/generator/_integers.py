"""PortableGenerator.integers in general: arrays as bounds, and any way to name them or the type."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from opake._core.distribution import INTEGERS
from opake._core.eager import eager
from opake.generator._arguments import as_numpy, empty, refuse, unreadable
from opake.generator._bounded import fill_between, fill_integers
from opake.generator._philox import Philox4x32

#: Each type's lowest and highest value.
LIMITS: dict[np.dtype[Any], tuple[int, int]] = {np.dtype(bool): (0, 1)} | {
    np.dtype(name): (np.iinfo(name).min, np.iinfo(name).max) for name in INTEGERS
}


@eager
def integers(source: Philox4x32, low: Any, high: Any, size: Any, dtype: Any, endpoint: Any) -> Any:
    element = np.dtype(dtype)
    if element not in LIMITS:
        refuse("integers", 1, dtype=dtype)
    element = np.dtype(element.str)  # `long long` comes as int64
    out = None if size is None else empty(size, element)
    if out is not None and out.size == 0:
        return out  # NumPy does not look at the bounds then
    lows = _whole(0 if high is None else low, "low")
    highs = _whole(low, "low") if high is None else _whole(high, "high")
    excluded = int(not endpoint)
    if out is None:
        out = np.empty(np.broadcast(lows, highs).shape, element)
    is_reversed = lows >= highs if excluded else lows > highs
    if np.count_nonzero(is_reversed) or not _fit(lows, highs, excluded, element):
        refuse("integers", lows, highs, dtype=dtype, endpoint=endpoint)

    if isinstance(lows, int) and isinstance(highs, int):
        fill_integers(source, lows % 2**64, highs - excluded - lows, out)
    elif out.size:
        fill_between(source, _wrapped(lows), _wrapped(highs), not excluded, out)
    if size is not None or out.ndim:
        return out
    return out.item() if dtype is int or dtype is bool else out[()]


def _whole(bound: Any, name: str) -> int | NDArray[Any]:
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
    """Given that they are in order."""
    lowest, highest = LIMITS[element]
    return all(
        (isinstance(bounds, np.ndarray) and (bounds.dtype == element or bounds.size == 0))
        or lowest <= (bounds if isinstance(bounds, int) else int(extreme(bounds))) - less <= highest
        for bounds, extreme, less in ((lows, np.min, 0), (highs, np.max, excluded))
    )


def _wrapped(bounds: int | NDArray[Any]) -> NDArray[Any]:
    is_exact = isinstance(bounds, np.ndarray) and bounds.dtype != object
    return np.asarray(bounds) if is_exact else np.array(bounds % 2**64, np.uint64)
