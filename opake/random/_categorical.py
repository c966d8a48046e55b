"""Keyed samples of a class from logits."""

from dataclasses import replace
from typing import Any

import numpy as np

from opake._arrays import allocate
from opake._backends.cpu import sampling
from opake._backends.cuda import sampling as gpu_sampling
from opake._core.checks import (
    ShapeLike,
    check_broadcast,
    classes_of,
    item_name,
    logical_shape,
)
from opake._core.dtypes import TYPES
from opake._core.eager import eager
from opake._core.keys import Key, source_of
from opake._core.views import View, byte_strides, stored_shape
from opake._distributions import DISTRIBUTIONS
from opake._distributions.exponentiated import exponentiated
from opake._planning.destination import Destination, as_type
from opake._planning.operands import array_operand, real_array
from opake._planning.plan import plan, run
from opake._planning.selection import check_unambiguous, offsets
from opake.exceptions import ConfigurationError
from opake.random._draws import uniform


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
