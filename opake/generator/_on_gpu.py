"""The methods that are not element-wise formulas, where their result goes to a GPU."""

from collections.abc import Callable
from typing import Any

import numpy as np

from opake._backends.cuda import sampling
from opake._core.checks import check_size, common_shape
from opake._core.distribution import INTEGERS
from opake._core.dtypes import element_type
from opake._core.eager import eager
from opake._core.native import IeeeMode
from opake._core.views import View
from opake._distributions import DISTRIBUTIONS
from opake._planning.destination import Destination, as_type
from opake._planning.plan import NO_KEY, plan
from opake.exceptions import ConfigurationError
from opake.generator import _choice, _integers, _planned
from opake.generator._arguments import as_numpy, as_shape, result_type
from opake.generator._methods import METHODS
from opake.generator._philox import Philox4x32


def is_asked(device: object, out: object = None) -> bool:
    return (device is not None or out is not None) and Destination(out, device).gpu is not None


def check_source(source: Philox4x32 | None) -> Philox4x32:
    if source is None:
        raise ConfigurationError("device is a GPU, where only a Philox4x32 can draw")
    return source


@eager
def integers(
    source: Any, low: Any, high: Any, size: Any, dtype: Any, endpoint: Any, out: Any, device: Any
) -> Any:
    place, given = (
        Destination(out, device),
        {"low": 0, "high": low} if high is None else {"low": low, "high": high},
    )
    wanted = None if dtype is _integers.DEFAULT_DTYPE else dtype
    element = result_type(wanted, place.out, (*INTEGERS, "bool"), "int64")
    is_bool = element.kind == "b"
    if size is not None and 0 in (empty := as_shape(size) or ()):  # NumPy reads no bounds then.
        return place.array(empty, element).owner
    bounds = {}
    for name, value in given.items():
        # The kernel has no endpoint, and knows nothing of a bool's range.
        kept = value if endpoint or is_bool else place.resident(value, name)
        is_kept = isinstance(kept, View) and kept.type.kind in "iu"
        bounds[name] = kept if is_kept else _integers.whole(value, name)
    if endpoint:
        bounds["high"] = np.asarray(bounds["high"], object) + 1
    if is_bool and np.any(np.asarray(bounds["high"]) > 2):
        raise ConfigurationError("low and high must keep the values within bool")
    shapes = {name: getattr(each, "shape", ()) for name, each in bounds.items()}
    shape = (
        as_shape(size)
        if size is not None
        else place.out.shape
        if place.out
        else common_shape(shapes)
    )
    assert shape is not None
    stored = "uint8" if is_bool else element.name
    planned = plan(DISTRIBUTIONS["integers"], [*bounds.values()], NO_KEY, shape, stored)
    planned.request.is_sequential = True
    return _planned.draw_next(
        check_source(source), planned, as_type(place.array(shape, element), stored)
    )


@eager
def choice(
    source: Any,
    on_host: Callable[[], Any],
    a: Any,
    size: Any,
    replace: Any,
    p: Any,
    axis: Any,
    device: Any,
) -> Any:
    """Without replacement, or from an array of several axes, the sample is drawn on the host."""
    place, shape = Destination(None, device), as_shape(size) or ()
    check_size(shape, "size")
    kept = place.resident(a, "a")
    items = kept if isinstance(kept, View) else np.asarray(as_numpy(a, "a"))
    if not isinstance(items, View) and items.ndim:
        element_type(items.dtype, "a's dtype")
    axes = len(items.shape)
    if not replace or axes > 1 or axis not in (0, -1) or 0 in (*shape, *items.shape):
        return uploaded(on_host, device)
    population = items.shape[0] if axes else _choice.population_of(np.asarray(as_numpy(a, "a")))
    if population < 1:
        raise ConfigurationError("a must hold some items, or be positive, unless size is 0")
    listed = (items if isinstance(items, View) else place.uploaded(items)) if axes else None
    picks, result = place.array(shape), listed and place.array(shape, _type_of(items))
    if p is None:
        integers(source, population, None, None, None, False, picks, None)
    else:
        with IeeeMode():
            sums = place.moved(
                np.cumsum(_choice.checked_weights(as_numpy(p, "p"), population, 0)), "p"
            )
        uniforms = plan(DISTRIBUTIONS["uniform"], METHODS["random"].fixed, NO_KEY, shape, "float64")
        _planned.draw_next(check_source(source), uniforms, as_type(picks, "float64"))
        sampling.search(picks, sums)
    if listed and result:
        sampling.gather(result, picks, listed)
    return (result or picks).owner


def _type_of(items: Any) -> Any:
    return items.type if isinstance(items, View) else element_type(items.dtype)


@eager
def uploaded(on_host: Callable[[], Any], device: Any, x: Any = 0) -> Any:
    """An unusable GPU, or items of `x` that it cannot hold, must not move the state."""
    element_type(np.asarray(as_numpy(x, "x")).dtype, "x's dtype")
    place = Destination(None, device)
    place.array(())
    return place.holding(on_host())
