"""Keyed permutations and categorical samples."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from opake import _arrays, _engine, _threads
from opake._checks import (
    MAX_ELEMENTS,
    Integer,
    ShapeLike,
    check_broadcast,
    check_size,
    integer_between,
    logical_shape,
)
from opake._eager import eager
from opake._key import RngKey, philox_key
from opake.exceptions import ConfigurationError
from opake.random._draws import bits, uniform
from opake.random._parameters import reals
from opake.random._selection import Region, offsets, select

# A Feistel network mixes tiny domains poorly, so these are sorted instead. Part of the stream.
_LARGEST_SORTED = 256


@eager
def permutation(
    key: RngKey, n: Integer, *, offset: Any = 0, region: Region | None = None
) -> NDArray[np.int64]:
    """Shuffle ``range(n)``, with random access to the result.

    Parameters
    ----------
    key : RngKey
    n : int
        At most 2**56.
    offset : int or array of ints, default 0
        Picks an independent permutation, such as an epoch's. An array gives one for each entry.
    region : slice, optional
        Return only these positions, at the cost of those alone if `n` is above 256.

    Returns
    -------
    ndarray of int64
    """
    seed = philox_key(key)
    count = integer_between(n, "n", 0, MAX_ELEMENTS)
    streams = np.asarray(offsets(offset), np.uint64)
    part = select((count,), ... if region is None else region)
    shape = streams.shape + part.shape
    check_size(shape, "the result's shape")
    length, step = (part.shape[0], part.steps[0]) if part.shape else (1, 0)
    if count <= _LARGEST_SORTED:
        orders = np.argsort(bits(key, count, dtype="uint64", offset=streams), kind="stable")
        positions = part.first + step * np.arange(length)
        return np.take(orders, positions, axis=-1).astype(np.int64, copy=False).reshape(shape)
    result = np.empty(shape, np.int64)
    for stream, row in zip(streams.flat, result.reshape(streams.size, length), strict=True):
        _threads.run(_engine.Permute(seed, int(stream), count, part.first, step, row))
    return result


@eager
def categorical(
    key: RngKey, logits: Any, shape: ShapeLike | None = None, *, offset: Any = 0
) -> NDArray[np.int64]:
    """Draw class indices with probabilities ``softmax(logits)`` over the last axis.

    Each row of logits is summed once, and each sample is then a binary search.

    Parameters
    ----------
    key : RngKey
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
    """
    philox_key(key)
    scores = _arrays.to_host(logits, "logits")
    if scores.dtype != np.float32:
        with _engine.IeeeMode():
            scores = reals(scores, "logits")
    if scores.ndim == 0 or scores.shape[-1] == 0:
        raise ConfigurationError(f"logits needs a last axis of classes, not shape {scores.shape}")
    batch = scores.shape[:-1]
    lengths = batch if shape is None else logical_shape(shape)
    check_broadcast("logits' batch shape", batch, lengths)
    streams = offsets(offset)
    whole = np.shape(streams) + lengths
    check_size(whole, "the result's shape")

    # The engine wants each row's samples side by side, so the batch axes go first in memory.
    padded = (1,) * (len(whole) - len(batch)) + batch
    order = sorted(range(len(whole)), key=lambda axis: padded[axis] == 1)
    restore = np.argsort(order)
    uniforms = np.empty([whole[axis] for axis in order])
    uniform(key, lengths, offset=streams, out=uniforms.transpose(restore))
    classes = np.empty(uniforms.shape, np.int64)
    rows = math.prod(batch)
    by_row = (rows, uniforms.size // max(rows, 1))
    table = np.require(scores.reshape(rows, scores.shape[-1]), requirements=["C", "A"])
    bad_row = _engine.pick_classes(table, uniforms.reshape(by_row), classes.reshape(by_row))
    if bad_row is not None:
        where = [int(i) for i in np.unravel_index(bad_row, batch)] or ""
        raise ConfigurationError(f"logits{where} holds NaN or +inf, or nothing but -inf")
    return np.asarray(classes.transpose(restore), order="C")
