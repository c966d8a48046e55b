"""Keyed permutations and categorical samples."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from opake._backends.cpu import sampling, threads
from opake._core.checks import (
    MAX_ELEMENTS,
    Integer,
    ShapeLike,
    check_broadcast,
    check_size,
    classes_of,
    integer_between,
    logical_shape,
)
from opake._core.eager import eager
from opake._core.keys import Key, SecretKey, source_of
from opake._core.native import address
from opake._core.views import View, broadcast_strides, stored_shape
from opake._planning.operands import real_operand
from opake._planning.selection import Region, offsets, positions_in
from opake.exceptions import ConfigurationError
from opake.random._draws import bits, uniform
from opake.random._sorted_orders import check_sortable, sorted_order

# A Feistel network mixes tiny domains poorly, so these are sorted instead. Part of the stream.
_LARGEST_SORTED = 256


@eager
def permutation(
    key: Key, n: Integer, *, offset: Any = 0, region: Region | ArrayLike | None = None
) -> NDArray[np.int64]:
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

    Examples
    --------
    >>> order = permutation(key(0), 1000)
    >>> bool((permutation(key(0), 1000, region=[7, 3, -1]) == order[[7, 3, -1]]).all())
    True
    """
    source = source_of(key)
    count = integer_between(n, "n", 0, MAX_ELEMENTS)
    check_sortable(key, count, "n")
    streams = np.asarray(offsets(offset))
    lengths, positions = positions_in(count, ... if region is None else region)
    shape = streams.shape + lengths
    check_size(shape, "the result's shape")
    if 0 in shape:
        return np.empty(shape, np.int64)
    streams = streams.reshape(-1)  # NumPy sorts and iterates over 32 axes at most
    if count <= _LARGEST_SORTED:
        orders = np.argsort(bits(key, count, dtype="uint64", offset=streams), kind="stable")
        return np.take(orders, positions, axis=-1).astype(np.int64, copy=False).reshape(shape)
    result = np.empty(shape, np.int64)
    for stream, row in zip(streams, result.reshape(streams.size, -1), strict=True):
        if isinstance(key, SecretKey):  # the network is not cryptographic
            sorted_order(key, count, int(stream), positions, row)
        else:
            threads.run(sampling.Permute(source, int(stream) % 2**64, count, positions, row))
    return result


@eager
def categorical(
    key: Key, logits: Any, shape: ShapeLike | None = None, *, offset: Any = 0
) -> NDArray[np.int64]:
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
        The result's shape, to which ``logits.shape[:-1]`` must broadcast. It defaults to that.
    offset : int or array of ints, default 0
        Picks an independent stream. An array's shape goes in front of the result's.

    Returns
    -------
    ndarray of int64

    Examples
    --------
    >>> import numpy as np
    >>> classes = categorical(key(0), np.log([0.1, 0.9]), 10_000)
    >>> round(float(classes.mean()), 1)
    0.9
    """
    source_of(key)
    scores = real_operand(logits, "logits")
    count = classes_of(getattr(scores, "shape", ()), "logits")
    assert isinstance(scores, View)
    batch = scores.shape[:-1]
    lengths = batch if shape is None else logical_shape(shape)
    check_broadcast("logits' batch shape", batch, lengths)
    streams = offsets(offset)
    whole = np.shape(streams) + lengths
    check_size(whole, "the result's shape")

    # Each class is written over the uniform that picks it.
    classes = np.empty(whole, np.int64)
    uniform(key, lengths, offset=streams, out=classes.view(np.float64))
    *strides, class_stride = broadcast_strides(scores, len(whole) + 1)
    stored = stored_shape(scores)[:-1]
    rows = (1,) * (len(whole) - len(batch)) + stored
    axes = list(zip(rows, whole, strides, classes.strides, strict=True))
    row_axes = [(n, stride, step) for n, _, stride, step in axes if n != 1]
    sample_axes = sorted([(length, step) for n, length, _, step in axes if n == 1 != length])
    if classes.size == 0:
        sample_axes = [(0, 0)]  # the logits are still checked
    bad_row = sampling.pick_classes(
        scores, count, class_stride, address(classes), row_axes, sample_axes
    )
    if bad_row is not None:
        where = [int(i) for i in np.unravel_index(bad_row, stored)] or ""
        raise ConfigurationError(f"logits{where} holds NaN or +inf, or nothing but -inf")
    return classes
