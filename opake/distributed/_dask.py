"""Draws as lazy Dask arrays."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from opake._arrays import check_memory
from opake._core.checks import ShapeLike, logical_shape
from opake._core.dtypes import TYPES
from opake._core.keys import Key, SecretKey, source_of
from opake._core.optional import require
from opake._planning.selection import offsets
from opake.distributed._split_draw import SplitDraw, split_draw, unbound
from opake.exceptions import ConfigurationError, InputTypeError


def dask_array(
    draw: Callable[..., Any],
    key: Key,
    shape: ShapeLike,
    *,
    chunks: Any = "auto",
    **parameters: Any,
) -> Any:
    """Make a lazy Dask array that equals ``draw(key, shape, **parameters)`` for any chunking.

    Each chunk is drawn where it is needed, and again with the same values if a worker is lost.
    Bad arguments fail here, not at compute time.

    Parameters
    ----------
    draw : callable
        An element-wise draw of `opake.random`, such as `normal`, or a function with its arguments.
    key : RngKey or SecretKey
        The same key always gives the same result.
    shape : int or tuple of ints
        The result's shape.
    chunks : optional
        Anything that Dask takes as chunks, for the result's shape.
    **parameters
        The draw's parameters, `dtype` and `offset`. Arrays are copied, and broadcast against the
        whole result. They cannot be Dask arrays.

    Returns
    -------
    dask.array.Array

    Examples
    --------
    >>> from opake.random import key, normal
    >>> lazy = dask_array(normal, key(0), (100, 100), chunks=30, std=2)
    >>> bool((lazy.compute() == normal(key(0), (100, 100), std=2)).all())
    True
    """
    dask_arrays, dask_base = require("dask.array", "dask"), require("dask.base", "dask")
    for name, value in parameters.items():
        if dask_base.is_dask_collection(value):
            raise InputTypeError(
                f"{name} is a Dask collection; compute it first, or apply it to the result"
            )
    draw, parameters = unbound(draw, parameters)
    offset = offsets(parameters.pop("offset", 0))
    whole = split_draw(draw, key, np.shape(offset) + logical_shape(shape), offset, parameters)
    source = _Source(whole)
    lengths = _chunk_lengths(dask_arrays, chunks, source)
    values = sorted((whole.scalars | whole.arrays).items())
    # A secret key gives Dask a one-way fingerprint of itself.
    named = key if isinstance(key, SecretKey) else source_of(key)
    token = dask_base.tokenize(draw, named, lengths, whole.dtype, whole.offset, values)
    return dask_arrays.from_array(
        source,
        lengths,
        name=f"opake-{token}",
        fancy=False,
        meta=np.empty((0,) * source.ndim, source.dtype),
        # Inlined arrays would be sent once for each chunk, instead of once for each worker.
        inline_array=not whole.arrays and isinstance(offset, int),
    )


class _Source:
    """Looks to Dask like a stored array, which it may index with slices and integers."""

    def __init__(self, whole: SplitDraw) -> None:
        self.whole = whole
        self.shape = whole.shape + whole.classes
        self.ndim = len(self.shape)
        self.dtype = TYPES[whole.dtype].numpy

    def __getitem__(self, index: Any) -> NDArray[Any]:
        parts = index if isinstance(index, tuple) else (index,)
        parts += (slice(None),) * (self.ndim - len(parts))
        slices = [
            part if isinstance(part, slice) else slice(part, part + 1 or None) for part in parts
        ]
        kept_axes = [slice(None) if isinstance(part, slice) else 0 for part in parts]
        block: NDArray[Any] = self.whole.block(tuple(slices))[(*kept_axes, ...)]
        return block


def _chunk_lengths(dask_arrays: Any, chunks: object, source: _Source) -> list[tuple[int, ...]]:
    check_memory(chunks, "chunks")
    problem = f"chunks do not suit shape {source.shape}"
    try:
        axes = dask_arrays.core.normalize_chunks(chunks, source.shape, dtype=source.dtype)
        lengths = [tuple(map(int, axis)) for axis in axes]
    except (ArithmeticError, AssertionError, LookupError, TypeError, ValueError) as error:
        raise ConfigurationError(f"{problem}: {error}") from error
    # Dask lets negative lengths through.
    if tuple(map(sum, lengths)) != source.shape or any(min(axis) < 0 for axis in lengths):
        raise ConfigurationError(f"{problem}: their lengths must add up to it, and not be negative")
    return lengths
