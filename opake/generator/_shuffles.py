"""Shuffles in general: any axis, any kind of array or sequence, and copies."""

import functools
import math
import warnings
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import NDArray

from opake import _arrays
from opake._arrays.overlap import as_bytes
from opake._core.checks import wrong_type
from opake._core.eager import eager
from opake._core.unreadable import is_tensor
from opake.exceptions import ConfigurationError, InputTypeError
from opake.generator._arguments import as_numpy
from opake.generator._bounded import sample, shuffle_along, shuffle_each, shuffle_rows
from opake.generator._philox import Philox4x32

MOST_ITEMS = 2**59

#: Draws a permutation of so many items.
Order: TypeAlias = Callable[[int], NDArray[np.int64]]


def order(source: Philox4x32, length: int) -> NDArray[np.int64]:
    return sample(source, length, length)


@eager
def shuffle_in_place(source: Philox4x32, x: Any, axis: Any) -> None:
    """Swaps slices where they lie, if NumPy can reach all of `x`'s memory."""
    arrays = _memory_of(x)
    if arrays is None:
        return shuffle(functools.partial(order, source), x, axis)
    len(x)  # This raises NumPy's error for an array without axes.
    axis = normalize_axis_index(as_numpy(axis, "axis"), x.ndim)
    if 0 not in x.shape:
        shuffle_along(source, arrays, axis)


def _memory_of(x: Any) -> list[NDArray[Any]] | None:
    """The arrays that hold the items of `x`, once it is known that they may be written."""
    if type(x) is np.ndarray:
        arrays = [x]
    elif type(x) is np.ma.MaskedArray:
        arrays = [x.data] if x.mask is np.ma.nomask else [x.data, np.asarray(x.mask)]
    elif is_tensor(x) and (view := _arrays.writable(x, "x")).device is None:
        if view.on_write:
            view.on_write(x)
        arrays = [as_bytes(view)]
    else:
        return None
    for array in arrays:
        _check_writable(array, "x")
    return arrays


@eager
def shuffle(new_order: Order, x: Any, axis: Any) -> None:
    """Draws the order first and then moves the items, so their own code never runs under a lock."""
    length = len(x)
    if isinstance(x, np.ndarray) or _arrays.is_foreign_array(x):
        _check_writable(x, "x")
        axis = normalize_axis_index(as_numpy(axis, "axis"), len(x.shape))
        if 0 not in x.shape:
            x[...] = x[(*[slice(None)] * axis, new_order(x.shape[axis]))]
        return
    if not isinstance(x, Sequence):
        warnings.warn(
            f"x is a {type(x).__name__}, which is not a Sequence. If its items are views of it, "
            "shuffling will repeat some and lose others",
            UserWarning,
            stacklevel=2,
        )
    if as_numpy(axis, "axis") != 0:
        raise NotImplementedError("axis must be 0 unless x is an array")
    if length > 1 and not hasattr(x, "__setitem__"):
        raise wrong_type("x", "an array or a mutable sequence", x)
    items = [x[place] for place in range(length)]
    for place, origin in enumerate(new_order(length).tolist()):
        if origin != place:
            x[place] = items[origin]


@eager
def permutation(source: Philox4x32, x: Any, axis: Any) -> NDArray[Any]:
    if isinstance(x, int | np.integer):
        if x > MOST_ITEMS:
            raise ConfigurationError(f"x must be at most {MOST_ITEMS}")
        return order(source, max(int(x), 0))
    array = np.asarray(as_numpy(x, "x"))
    axis = normalize_axis_index(as_numpy(axis, "axis"), array.ndim)
    if array.ndim == 1 and array.nbytes:
        shuffle_rows(source, array := array.copy())
        return array
    return taken(
        array, axis, array.shape[axis : axis + 1], lambda: order(source, array.shape[axis])
    )


def taken(
    array: NDArray[Any], axis: int, shape: tuple[int, ...], draw: Callable[[], NDArray[np.int64]]
) -> NDArray[Any]:
    """``array.take(draw(), axis)``, where memory cannot run out after the indices are drawn."""
    result = np.empty((*array.shape[:axis], *shape, *array.shape[axis + 1 :]), array.dtype)
    in_rows = np.require(array, requirements=["C", "A"])
    return in_rows.take(draw(), axis, result, "clip")


@eager
def permuted(source: Philox4x32, x: Any, axis: Any, out: Any) -> Any:
    if out is not None and _arrays.is_foreign_array(out):
        return permute_into(lambda places: permuted(source, places, axis, places), x, out)
    array = np.asarray(as_numpy(x, "x"))
    if axis is None:
        length, abreast = array.size, 1
    else:
        axis = normalize_axis_index(as_numpy(axis, "axis"), array.ndim)
        length, abreast = array.shape[axis], math.prod(array.shape[axis + 1 :])
    if out is None:
        out = target = array.copy("K")
    elif not isinstance(out, np.ndarray):
        raise wrong_type("out", "a NumPy array or a tensor", out)
    else:
        _check_out(array, out)
        np.copyto(target := np.asarray(out), array, casting="safe")
    in_rows = np.asarray(target, order="C")
    shuffle_each(source, in_rows, length, abreast)
    if in_rows is not target:
        target[...] = in_rows
    return out


def permute_into(permute: Callable[[NDArray[Any]], object], x: Any, out: Any) -> Any:
    """`permuted` for an `out` that is not NumPy's. `permute` moves the items' numbers in place."""
    if not _arrays.is_foreign_array(x):
        raise InputTypeError("out can be a tensor only if x is one")
    given, described = _arrays.readable(x, "x"), _arrays.readable(out, "out")
    if given.type is not described.type:
        raise InputTypeError(f"out must hold {given.type.name}, not {described.type.name}")
    _check_out(x, out)
    places = np.arange(math.prod(given.shape)).reshape(given.shape)
    permute(places)
    out[...] = x.reshape(-1)[places.ravel()].reshape(given.shape)
    return out


def _check_out(x: Any, out: Any) -> None:
    _check_writable(out, "out")
    if out.shape != x.shape:
        raise ConfigurationError(f"out must have the same shape as x, {x.shape}, not {out.shape}")


def _check_writable(array: Any, name: str) -> None:
    if isinstance(array, np.ndarray):
        if not array.flags.writeable:
            raise ConfigurationError(f"{name} is read-only")
    elif hasattr(array, "__setitem__"):
        _arrays.writable(array, name)
    else:
        raise wrong_type(name, "an array that can be indexed", array)
