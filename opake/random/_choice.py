"""Keyed choices, with weights or without (docs/spec/sampling.md)."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from opake._arrays import to_host
from opake._arrays.ndarrays import lone_value
from opake._backends.cpu import weighted
from opake._core.checks import (
    MAX_ELEMENTS,
    Integer,
    ShapeLike,
    flag,
    integer_between,
    logical_shape,
    refuse_first,
)
from opake._core.dtypes import TYPES, ElementType
from opake._core.eager import eager
from opake._core.keys import Key, SecretKey
from opake._core.native import IeeeMode
from opake._core.views import View
from opake._planning.destination import Destination
from opake._planning.operands import real_array
from opake._planning.selection import offsets
from opake.exceptions import ConfigurationError
from opake.random._draws import integers, uniform
from opake.random._sampling import permutation, permutation_on_gpu, searched_on_gpu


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
        self._weights = _scaled(*real_array(weights, "weights"))
        self._sums = weighted.Replacing(self._weights, expected_samples=2**62)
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
            if place.gpu not in self._on_gpus:
                with IeeeMode():
                    self._on_gpus[place.gpu] = place.moved(np.cumsum(self._weights), "weights")
            return searched_on_gpu(place, key, shape or (), offset, self._on_gpus[place.gpu])
        if shape is None:
            return lone_value(self.sample(key, (), offset=offset))
        samples = uniform(key, shape, dtype="float64", offset=offset)
        self._sums.pick(samples)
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
    weights : array of length `n`, optional
        As for `WeightedTable`, which is quicker for weights that are used again.
    replace : bool, default True
        If False, no index repeats: each is drawn from those that are left, by their weights.
    offset : int or array of ints, default 0
        Picks an independent stream. An array gives a whole sample for each entry.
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
            place, key, n, _shape_for(place, shape, offset), weights, replace, offset
        )
    chosen = _chosen(
        key, n, () if shape is None else logical_shape(shape), weights, replace, offset
    )
    return lone_value(chosen) if shape is None else chosen


def _shape_for(place: Destination, shape: ShapeLike | None, offset: Any) -> tuple[int, ...] | None:
    if shape is not None or place.out is None:
        return None if shape is None else logical_shape(shape)
    return place.out.shape[len(getattr(offsets(place.resident(offset, "offset")), "shape", ())) :]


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
        if replaces and len(table := WeightedTable(weights)) == count:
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
        return _by_weights(key, count, lengths, weights, replaces, offset)
    if replaces:
        return integers(key, lengths, high=max(count, 1), offset=offset)
    if size > count:
        raise ConfigurationError(f"shape asks for {size} distinct indices, but n is {count}")
    if isinstance(key, SecretKey):
        chosen = _dealt(key, count, size, offset)
    else:
        chosen = permutation(key, count, offset=offset, region=slice(size))
    return chosen.reshape(chosen.shape[:-1] + lengths)


def _by_weights(
    key: Key, n: int, shape: tuple[int, ...], weights: Any, replace: bool, offset: Any
) -> NDArray[np.int64]:
    size, (given, element) = math.prod(shape), real_array(weights, "weights")
    scaled = _scaled(given, element)
    if len(scaled) != n:
        raise ConfigurationError(f"weights must have length n, which is {n}, not {len(scaled)}")
    samples = uniform(key, shape, dtype="float64", offset=offset)
    if replace or not size:
        weighted.pick(scaled, samples, True)
    elif size <= _count_well_scaled(scaled):
        for sample in samples.reshape(-1, size):
            weighted.pick(scaled, sample, False)
    else:
        with IeeeMode():
            _pick_in_rounds(to_host(given, "weights").astype(float), samples.reshape(-1, size))
    return samples.view(np.int64)


def _count_well_scaled(scaled: NDArray[np.float64]) -> int:
    """While one of these weights is left, those that the scaling rounded away cannot matter."""
    return int(np.count_nonzero(scaled >= 2.0**-800))


def _pick_in_rounds(weights: NDArray[np.float64], samples: NDArray[np.float64]) -> None:
    """For weights too far apart for one scale: the rest are scaled again as the large ones go."""
    size, positive = samples.shape[1], np.count_nonzero(weights)
    if size > positive:
        raise ConfigurationError(
            f"shape asks for {size} distinct indices, but only {positive} weights are positive"
        )
    for sample in samples:
        left = weights.copy()
        while sample.size:
            scaled = _scaled(left, TYPES["float64"])
            picks, sample = np.split(sample, [_count_well_scaled(scaled)])
            weighted.pick(scaled, picks, False)
            left[picks.view(np.int64)] = 0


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


def _scaled(array: NDArray[Any], element: ElementType) -> NDArray[np.float64]:
    """A copy, scaled by a power of two so that no sum overflows or is subnormal."""
    if array.ndim != 1 or array.size == 0:
        raise ConfigurationError(
            f"weights must have one axis and not be empty, not shape {array.shape}"
        )
    scaled = weighted.scaled(array, element)
    if scaled is None:
        values = to_host(array, "weights")
        refuse_first(
            ~(np.isfinite(values) & (values >= 0)), values, "weights", "be finite and not negative"
        )
        raise ConfigurationError("weights must not be all zero, and must fit float64")
    return scaled
