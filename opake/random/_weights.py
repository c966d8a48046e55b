"""Checks weights, and picks classes by them on the host (docs/spec/sampling.md)."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from opake._arrays import to_host
from opake._backends.cpu import weighted
from opake._core.checks import check_size, classes_of, common_shape, item_name, refuse_first
from opake._core.dtypes import TYPES, ElementType
from opake._core.keys import Key
from opake._core.native import IeeeMode
from opake._planning.operands import real_array
from opake._planning.selection import offsets
from opake.exceptions import ConfigurationError
from opake.random._draws import uniform


def scaled(array: NDArray[Any], element: ElementType) -> NDArray[np.float64]:
    """A copy, scaled by a power of two so that no sum overflows or is subnormal."""
    if array.ndim != 1 or array.size == 0:
        raise ConfigurationError(
            f"weights must have one axis and not be empty, not shape {array.shape}"
        )
    copy = weighted.scaled(array, element)
    if copy is None:
        raise _bad_row(array, ())
    return copy


def chosen_by_weights(
    key: Key, n: int, shape: tuple[int, ...], weights: Any, replace: bool, offset: Any
) -> NDArray[np.int64]:
    given, element = real_array(weights, "weights")
    if given.ndim > 1:
        return _chosen_by_rows(key, n, shape, given, replace, offset)
    row = scaled(given, element)
    _check_length(len(row), n)
    samples = uniform(key, shape, dtype="float64", offset=offset)
    if replace or (
        samples.size == math.prod(shape) <= np.count_nonzero(row >= weighted.WELL_SCALED)
    ):
        weighted.pick(row, samples, replace)
    else:
        count = samples.size // (math.prod(shape) or 1)
        _pick(given, np.zeros(count, np.int64), samples.reshape(count, math.prod(shape)), replace)
    return samples.view(np.int64)


def _chosen_by_rows(
    key: Key, n: int, shape: tuple[int, ...], weights: NDArray[Any], replace: bool, offset: Any
) -> NDArray[np.int64]:
    _check_length(classes_of(weights.shape, "weights"), n)
    streams, batch = offsets(offset), weights.shape[:-1]
    own = np.shape(streams)
    if own and batch == own + (1,) * len(shape):  # as the element-wise draws would have them
        batch = own
    elif own and len(batch) != len(own) and 1 in (batch[-1], own[-1]) and batch[0] == own[0] > 1:
        raise ConfigurationError(
            f"weights' rows have shape {batch} and offset {own}, so the call is ambiguous. Drop "
            "the last axis of the longer to pair them, or broadcast both to cross them"
        )
    rows = common_shape({"weights' rows": batch, "offset": own})
    check_size(rows + shape, "the result's shape")
    if own:
        samples = uniform(key, shape, dtype="float64", offset=np.broadcast_to(streams, rows))
    else:
        samples = uniform(key, rows + shape, dtype="float64", offset=streams)
    numbers = np.broadcast_to(np.arange(math.prod(batch)).reshape(batch), rows).flatten()
    _pick(weights, numbers, samples.reshape(len(numbers), math.prod(shape)), replace)
    return samples.view(np.int64)


def _check_length(length: int, n: int) -> None:
    if length != n:
        raise ConfigurationError(f"weights must have length n, which is {n}, not {length}")


def _pick(
    weights: NDArray[Any], numbers: NDArray[np.int64], samples: NDArray[np.float64], replace: bool
) -> None:
    """Turn each row of uniforms into classes, by the row of weights with its number."""
    with IeeeMode():
        rows = np.require(to_host(weights, "weights"), np.float64, ["C", "A"]).reshape(
            -1, weights.shape[-1]
        )
        done = 0
        while (done := weighted.pick_by_rows(rows, numbers, samples, replace, done)) < len(samples):
            index = np.unravel_index(numbers[done], weights.shape[:-1])
            if replace or weighted.scaled(rows[numbers[done]], TYPES["float64"]) is None:
                raise _bad_row(weights, index)
            _pick_in_rounds(rows[numbers[done]].copy(), samples[done], item_name("weights", index))
            done += 1


def _pick_in_rounds(left: NDArray[np.float64], sample: NDArray[np.float64], name: str) -> None:
    """For weights too far apart for one scale: the rest are scaled again as the large ones go."""
    if sample.size > (positive := np.count_nonzero(left)):
        raise ConfigurationError(
            f"shape asks for {sample.size} distinct indices, but only {positive} of {name} "
            "are positive"
        )
    while sample.size:
        row = scaled(left, TYPES["float64"])
        picks, sample = np.split(sample, [np.count_nonzero(row >= weighted.WELL_SCALED)])
        weighted.pick(row, picks, False)
        left[picks.view(np.int64)] = 0


def _bad_row(weights: NDArray[Any], index: tuple[Any, ...]) -> ConfigurationError:
    values = to_host(weights, "weights")
    refuse_first(
        ~(np.isfinite(values) & (values >= 0)), values, "weights", "be finite and not negative"
    )
    return ConfigurationError(
        f"{item_name('weights', index)} must not be all zero, and must fit float64"
    )
