"""Keyed permutations and categorical samples."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from opake._arrays.ndarrays import lone_value
from opake._backends.cpu import sampling
from opake._core.checks import (
    MAX_ELEMENTS,
    Integer,
    ShapeLike,
    check_broadcast,
    check_size,
    classes_of,
    integer_between,
    item_name,
    logical_shape,
)
from opake._core.eager import eager
from opake._core.keys import Key, SecretKey, source_of
from opake._core.views import stored_shape
from opake._planning.operands import array_operand, real_array
from opake._planning.selection import Region, check_unambiguous, offsets, positions_in
from opake.exceptions import ConfigurationError
from opake.random._draws import bits, uniform
from opake.random._sorted_orders import check_sortable, sorted_order

# A Feistel network mixes tiny domains poorly, so these are sorted instead. Part of the stream.
_LARGEST_SORTED = 256


@eager
def permutation(
    key: Key, n: Integer, *, offset: Any = 0, region: Region | ArrayLike | None = None
) -> Any:
    """Shuffle ``range(n)``, with random access to the result.

    Parameters
    ----------
    key : RngKey or SecretKey
        The same key always gives the same result.
    n : int
        At most 2**56, or 2**32 under a secret key.
    offset : int or array of ints, default 0
        Picks an independent permutation, such as an epoch's. An array gives one for each entry.
    region : slice, int or array of ints, optional
        Return only these positions, at the cost of those alone if `n` is above 256. An array
        may have any shape, repeat positions, and count from the end. Under a secret key each call
        takes time in proportion to `n`, so keep the whole order if you will read it often. More
        than a sixteenth of that order needs up to ``33 * n`` bytes for its sort.

    Returns
    -------
    ndarray of int64
        For one position, a NumPy scalar.

    Examples
    --------
    >>> order = permutation(key(0), 1000)
    >>> bool((permutation(key(0), 1000, region=[7, 3, -1]) == order[[7, 3, -1]]).all())
    True
    """
    count = integer_between(n, "n", 0, MAX_ELEMENTS)
    if count <= _LARGEST_SORTED and region is None:
        return sampling.orders_of(bits(key, count, dtype="uint64", offset=offset))
    source = source_of(key)
    check_sortable(key, count, "n")
    streams = np.asarray(offsets(offset))
    lengths, positions = positions_in(count, ... if region is None else region)
    shape = streams.shape + lengths
    check_size(shape, "the result's shape")
    if 0 in shape:
        return np.empty(shape, np.int64)
    streams = streams.reshape(-1)  # NumPy iterates over 32 axes at most.
    if count <= _LARGEST_SORTED:
        return lone_value(
            permutation(key, count, offset=streams).take(positions, -1).reshape(shape)
        )
    result = np.empty(shape, np.int64)
    for stream, row in zip(streams, result.reshape(streams.size, -1), strict=True):
        if isinstance(key, SecretKey):  # the network is not cryptographic
            sorted_order(key, count, int(stream), positions, row)
        else:
            sampling.Permute(source, int(stream) % 2**64, count, positions, row).run()
    return lone_value(result)


@eager
def categorical(key: Key, logits: Any, shape: ShapeLike | None = None, *, offset: Any = 0) -> Any:
    """Draw class indices with probabilities ``softmax(logits)`` over the last axis.

    Each row of logits is summed once, and each sample is then a binary search.

    Parameters
    ----------
    key : RngKey or SecretKey
        The same key always gives the same result.
    logits : array
        Log-probabilities, up to a constant. ``-inf`` is never chosen. NaN, ``+inf`` and a row of
        nothing but ``-inf`` are errors.
    shape : int or tuple of ints, optional
        What follows the offsets' shape in the result's. It defaults to ``logits.shape[:-1]``,
        which must broadcast to the result. So ``shape=()`` pairs each row with its own offset.
    offset : int or array of ints, default 0
        Picks an independent stream. An array's shape goes in front of the result's.

    Returns
    -------
    ndarray of int64
        With no `shape`, a lone class is a NumPy scalar.

    Examples
    --------
    >>> import numpy as np
    >>> classes = categorical(key(0), np.log([0.1, 0.9]), 10_000)
    >>> round(float(classes.mean()), 1)
    0.9
    """
    scores, element = real_array(logits, "logits")
    classes_of(scores.shape, "logits")
    lengths = batch = scores.shape[:-1]
    if shape is not None:
        lengths = logical_shape(shape)
    if batch:
        rows = () if type(offset) is int else np.shape(offset := offsets(offset))
        if shape is None:
            check_unambiguous(rows, {"logits without its classes": batch}, batch)
        check_broadcast("logits' batch shape", batch, rows + lengths)
    # Each class is written over the uniform that picks it.
    samples = uniform(key, lengths, dtype="float64", offset=offset)
    picked = sampling.pick_classes(scores, element, samples)
    if isinstance(picked, int):
        row = item_name(
            "logits", np.unravel_index(picked, stored_shape(array_operand(scores))[:-1])
        )
        raise ConfigurationError(f"{row} holds NaN or +inf, or nothing but -inf")
    return picked if shape is not None or picked.ndim else picked[()]
