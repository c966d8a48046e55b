"""Keyed permutations and categorical samples."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from opake._arrays import allocate
from opake._arrays.ndarrays import lone_value
from opake._backends.cpu import sampling
from opake._backends.cuda import sampling as gpu_sampling
from opake._backends.cuda.tasks import Counter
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
from opake._core.dtypes import TYPES
from opake._core.eager import eager
from opake._core.keys import Key, SecretKey, source_of
from opake._core.views import View, byte_strides, row_major, stored_shape
from opake._distributions import DISTRIBUTIONS
from opake._distributions.exponentiated import exponentiated
from opake._planning.destination import Destination, as_type
from opake._planning.operands import array_operand, real_array
from opake._planning.plan import plan, run
from opake._planning.selection import Region, check_unambiguous, offsets, per_row, positions_in
from opake.exceptions import ConfigurationError
from opake.random._draws import bits, uniform
from opake.random._sorted_orders import check_sortable, sorted_order

# A Feistel network mixes tiny domains poorly, so these are sorted instead. Part of the stream.
LARGEST_SORTED = 256


@eager
def permutation(
    key: Key,
    n: Integer,
    *,
    offset: Any = 0,
    region: Region | ArrayLike | None = None,
    out: Any = None,
    device: Any = None,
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
    out : int64 array of NumPy, torch or CUDA, optional
        Filled in place and returned.
    device : "cpu", "cuda", "cuda:N" or a library's device, optional
        Where a new result is made. The values are the same on each.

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
    if out is not None or device is not None:
        place = Destination(out, device)
        if place.gpu is None or (isinstance(key, SecretKey) and count > LARGEST_SORTED):
            return place.holding(permutation(key, count, offset=offset, region=region))
        return permutation_on_gpu(place, key, count, offset, ... if region is None else region)
    if count <= LARGEST_SORTED and region is None:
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
    if count <= LARGEST_SORTED:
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


def permutation_on_gpu(
    place: Destination,
    key: Key,
    n: int,
    offset: Any,
    region: Any,
    shape: tuple[int, ...] | None = None,
) -> Any:
    """`shape` lays out the positions of a slice."""
    source, streams = source_of(key), offsets(place.resident(offset, "offset"))
    rows, (lengths, positions) = getattr(streams, "shape", ()), positions_in(n, region)
    lengths = lengths if shape is None else shape
    check_size(rows + lengths, "the result's shape")
    view = place.array(rows + lengths)
    if 0 in view.shape:
        return view.owner
    if isinstance(positions, range):
        steps = (0,) * len(rows) + row_major(lengths, positions.step)
        wanted: Any = Counter(positions.start, steps)
    else:
        wanted = place.moved(positions.reshape(lengths), "region")
    own = (
        streams
        if isinstance(streams, int)
        else per_row(place.moved(streams, "offset"), len(lengths))
    )
    gpu_sampling.permute(view, source, own, wanted, n, n <= LARGEST_SORTED)
    return view.owner


def searched_on_gpu(place: Destination, key: Key, shape: Any, offset: Any, sums: View) -> Any:
    """The classes that the float64 uniforms pick from rows of running sums."""
    streams = place.resident(offset, "offset")
    planned = plan(DISTRIBUTIONS["uniform"], [0.0, 1.0], key, shape, "float64", streams)
    view = place.array(planned.shape)
    run(planned, as_type(view, "float64"))
    gpu_sampling.search(view, sums)
    return view.owner


@eager
def categorical(
    key: Key,
    logits: Any,
    shape: ShapeLike | None = None,
    *,
    offset: Any = 0,
    out: Any = None,
    device: Any = None,
) -> Any:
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
    out : int64 array of NumPy, torch or CUDA, optional
        Filled in place and returned.
    device : "cpu", "cuda", "cuda:N" or a library's device, optional
        Where a new result is made. The values are the same on each.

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
    place = Destination(out, device)
    if place.gpu is None and out is not None:
        return place.holding(categorical(key, logits, shape, offset=offset))
    scores: Any = place.resident(logits, "logits")
    if not isinstance(scores, View):
        scores, element = real_array(logits, "logits")
    offset = place.resident(offset, "offset")
    classes_of(scores.shape, "logits")
    lengths = batch = scores.shape[:-1]
    if shape is not None:
        lengths = logical_shape(shape)
    if batch:
        rows = () if type(offset) is int else getattr(offset := offsets(offset), "shape", ())
        if shape is None:
            check_unambiguous(rows, {"logits without its classes": batch}, batch)
        check_broadcast("logits' batch shape", batch, rows + lengths)
    if place.gpu is not None:
        source_of(key)
        if 0 in batch:
            return place.array(rows + lengths).owner
        place.refuse_capture("categorical, whose sums need memory; sample_logits does not")
        given = place.moved(scores, "logits")
        sums = allocate(
            (*stored_shape(given)[:-1], given.shape[-1]), TYPES["float64"], f"cuda:{place.gpu}"
        )
        if not gpu_sampling.add_up(
            sums, replace(given, shape=sums.shape, strides=byte_strides(given)), exponentiated
        ):
            categorical(key, logits)  # The host says which row it was.
        return searched_on_gpu(place, key, lengths, offset, sums)
    # Each class is written over the uniform that picks it.
    samples = uniform(key, lengths, dtype="float64", offset=offset)
    picked = sampling.pick_classes(scores, element, samples)
    if isinstance(picked, int):
        row = item_name(
            "logits", np.unravel_index(picked, stored_shape(array_operand(scores))[:-1])
        )
        raise ConfigurationError(f"{row} holds NaN or +inf, or nothing but -inf")
    return picked if shape is not None or picked.ndim else picked[()]
