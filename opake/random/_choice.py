"""Keyed choices, with weights or without (docs/spec/sampling.md)."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from opake._arrays.ndarrays import lone_value
from opake._backends.cpu import weighted
from opake._core.checks import (
    MAX_ELEMENTS,
    Integer,
    ShapeLike,
    flag,
    integer_between,
    logical_shape,
)
from opake._core.eager import eager
from opake._core.keys import Key, SecretKey
from opake._core.views import View
from opake._planning.destination import Destination
from opake._planning.operands import real_array
from opake._planning.selection import offsets
from opake.exceptions import ConfigurationError
from opake.random._categorical import searched_on_gpu
from opake.random._draws import integers, uniform
from opake.random._permutation import permutation, permutation_on_gpu
from opake.random._weights import chosen_by_weights, scaled


class WeightedTable:
    """Weights that are prepared once, so that each sample then takes constant time on average.

    Parameters
    ----------
    weights : array with one axis
        Finite, not negative and not all zero. They need not sum to 1, and are copied.

    Examples
    --------
    >>> table = WeightedTable([0, 3, 0, 1])
    >>> sorted(set(table.sample(key(0), 100).tolist()))
    [1, 3]
    """

    @eager
    def __init__(self, weights: Any) -> None:
        self._weights = scaled(*real_array(weights, "weights"))
        self._sums = weighted.added_up(self._weights.copy())
        self._picker = weighted.Replacing(self._sums, expected_samples=2**62)
        self._on_gpus: dict[int, View] = {}

    def __len__(self) -> int:
        return len(self._weights)

    def __reduce__(self) -> tuple[type["WeightedTable"], tuple[NDArray[np.float64]]]:
        return type(self), (self._weights,)

    @eager
    def sample(
        self,
        key: Key,
        shape: ShapeLike | None = None,
        *,
        offset: Any = 0,
        out: Any = None,
        device: Any = None,
    ) -> Any:
        """Draw with replacement: ``choice(key, len(self), shape, weights=weights, offset=offset)``.

        Parameters
        ----------
        key : RngKey or SecretKey
            The same key always gives the same result.
        shape : int or tuple of ints, optional
            The result's shape. It defaults to one index, as a NumPy scalar.
        offset : int or array of ints, default 0
            Picks an independent stream. An array's shape goes in front of the result's.
        out, device : optional
            As for `choice`. The table is copied to a GPU once.

        Examples
        --------
        >>> WeightedTable([0, 3, 0]).sample(key(0), 4).tolist()
        [1, 1, 1, 1]
        """
        if out is not None or device is not None:
            place = Destination(out, device)
            shape = _shape_for(place, shape, offset)
            if place.gpu is None:
                return place.holding(self.sample(key, shape, offset=offset))
            place.refuse_capture("a WeightedTable, whose memory the graph would not keep")
            if place.gpu not in self._on_gpus:
                self._on_gpus[place.gpu] = place.moved(self._sums, "weights")
            return searched_on_gpu(place, key, shape or (), offset, self._on_gpus[place.gpu])
        if shape is None:
            return lone_value(self.sample(key, (), offset=offset))
        samples = uniform(key, shape, dtype="float64", offset=offset)
        self._picker.pick(samples)
        return samples.view(np.int64)


@eager
def choice(
    key: Key,
    n: Integer,
    shape: ShapeLike | None = None,
    *,
    weights: Any = None,
    replace: bool = True,
    offset: Any = 0,
    out: Any = None,
    device: Any = None,
) -> Any:
    """Choose indices from ``range(n)``. A larger sample starts with the smaller one.

    Parameters
    ----------
    key : RngKey or SecretKey
        The same key always gives the same result.
    n : int
        At most 2**56. Without weights, the cost follows the sample and not `n`.
    shape : int or tuple of ints, optional
        The sample's shape. It defaults to one index, as a NumPy scalar.
    weights : array whose last axis has length `n`, optional
        As for `WeightedTable`, which is quicker for weights that are used again. Any axes before
        the last are rows, which go in front of `shape`. Each row gets a whole sample.
    replace : bool, default True
        If False, no index repeats: each is drawn from those that are left, by their weights.
    offset : int or array of ints, default 0
        Picks an independent stream. An array gives a whole sample for each entry. It broadcasts
        against the weights' rows, so that each row can have a stream of its own.
    out : int64 array of NumPy, torch or CUDA, optional
        Filled in place and returned.
    device : "cpu", "cuda", "cuda:N" or a library's device, optional
        Where a new result is made. The values are the same on each.

    Returns
    -------
    ndarray of int64

    Examples
    --------
    >>> len(set(choice(key(0), 10**12, 5, replace=False).tolist()))
    5
    """
    if out is not None or device is not None:
        place = Destination(out, device)
        return _chosen_into(
            place, key, n, _shape_for(place, shape, offset, weights), weights, replace, offset
        )
    chosen = _chosen(
        key, n, () if shape is None else logical_shape(shape), weights, replace, offset
    )
    return lone_value(chosen) if shape is None else chosen


def _shape_for(
    place: Destination, shape: ShapeLike | None, offset: Any, weights: Any = None
) -> tuple[int, ...] | None:
    """By default, it is what `out` has after the axes of the offsets and of the weights' rows."""
    if shape is not None or place.out is None:
        return None if shape is None else logical_shape(shape)
    streams = getattr(offsets(place.resident(offset, "offset")), "shape", ())
    rows = 0 if weights is None else real_array(weights, "weights")[0].ndim - 1
    return place.out.shape[max(len(streams), rows) :]


def _chosen_into(
    place: Destination,
    key: Key,
    n: Integer,
    shape: tuple[int, ...] | None,
    weights: Any,
    replace: bool,
    offset: Any,
) -> Any:
    """A weighted or secret sample without replacement is sequential, so the host draws it."""
    lengths = shape or ()
    size, count = math.prod(lengths), integer_between(n, "n", 0, MAX_ELEMENTS)
    if place.gpu is not None and size and count:
        where: Any = {"out": place.out and place.out.owner, "device": place.device}
        replaces = flag(replace, "replace")
        if replaces and weights is None:
            return integers(key, lengths, high=count, offset=offset, dtype="int64", **where)
        if (
            replaces
            and real_array(weights, "weights")[0].ndim == 1
            and len(table := WeightedTable(weights)) == count
        ):
            return table.sample(key, lengths, offset=offset, **where)
        if weights is None and size <= count and not isinstance(key, SecretKey):
            return permutation_on_gpu(place, key, count, offset, slice(size), lengths)
    return place.holding(choice(key, n, shape, weights=weights, replace=replace, offset=offset))


def _chosen(
    key: Key, n: Integer, lengths: tuple[int, ...], weights: Any, replace: bool, offset: Any
) -> NDArray[np.int64]:
    size, replaces = math.prod(lengths), flag(replace, "replace")
    count = integer_between(n, "n", min(size, 1), MAX_ELEMENTS)
    if weights is not None:
        return chosen_by_weights(key, count, lengths, weights, replaces, offset)
    if replaces:
        return integers(key, lengths, high=max(count, 1), offset=offset)
    if size > count:
        raise ConfigurationError(f"shape asks for {size} distinct indices, but n is {count}")
    if isinstance(key, SecretKey):
        chosen = _dealt(key, count, size, offset)
    else:
        chosen = permutation(key, count, offset=offset, region=slice(size))
    return chosen.reshape(chosen.shape[:-1] + lengths)


def _dealt(key: Key, n: int, size: int, offset: Any) -> NDArray[np.int64]:
    """Fisher and Yates's shuffle, stopped early, since a secret permutation costs all of `n`."""
    picks = integers(key, size, low=np.arange(size), high=max(n, 1), offset=offset)
    for sample in picks.reshape(-1, size) if size else ():
        moved, dealt = dict[int, int](), []
        for place, pick in enumerate(sample.tolist()):
            dealt.append(moved.get(pick, pick))
            moved[pick] = moved.get(place, place)
        sample[:] = dealt
    return picks
