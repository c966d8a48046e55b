"""Keyed permutations."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from opake._arrays.ndarrays import lone_value
from opake._backends.cpu import sampling
from opake._backends.cuda import sampling as gpu_sampling
from opake._backends.cuda.tasks import Counter
from opake._core.checks import (
    MAX_ELEMENTS,
    Integer,
    check_size,
    integer_between,
)
from opake._core.eager import eager
from opake._core.keys import Key, SecretKey, source_of
from opake._core.views import row_major
from opake._planning.destination import Destination
from opake._planning.selection import Region, offsets, per_row, positions_in
from opake.random._draws import bits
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
