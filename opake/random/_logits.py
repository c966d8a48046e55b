"""Token sampling: one class for each row of logits (docs/spec/sampling.md)."""

import itertools
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from opake._arrays import to_host
from opake._arrays.ndarrays import lone_value
from opake._backends.cpu import sampling
from opake._backends.cuda import sampling as gpu_sampling
from opake._core.checks import check_size, classes_of, common_shape, item_name, refuse_first
from opake._core.dtypes import TYPES
from opake._core.eager import eager
from opake._core.keys import Key, Source, source_of
from opake._core.native import IeeeMode
from opake._core.views import View, broadcast_strides
from opake._distributions.exponentiated import exponentiated, logarithm
from opake._distributions.location_scale import gumbel
from opake._planning.destination import Destination
from opake._planning.operands import holding_integers, real_operand, whole_numbers
from opake._planning.selection import offsets
from opake.exceptions import ConfigurationError

_MOST_CLASSES = 2**32
_KEEPING_ALL = {"top_p": 1, "min_p": 0}


@eager
def sample_logits(
    key: Key,
    logits: Any,
    *,
    offset: Any = 0,
    temperature: Any = 1,
    top_k: Any = None,
    top_p: Any = None,
    min_p: Any = None,
    out: Any = None,
    device: Any = None,
) -> Any:
    """Choose one class for each row of logits.

    The class is the argmax, in float64, of ``logits / temperature`` plus the row's Gumbel noise,
    over the classes that `top_k`, `top_p` and `min_p` keep. A small change in the logits therefore
    changes it only with a small chance.

    Parameters
    ----------
    key : RngKey or SecretKey
        The same key always gives the same result.
    logits : array
        Classes lie along the last axis. Any real type is read as it is, float16 and bfloat16
        included. ``-inf`` is never chosen. NaN, ``+inf`` and a row of nothing but ``-inf`` are
        errors.
    offset : int or array of ints, default 0
        Under one number, the noise is ``gumbel(key, (*rows, classes), offset=offset)``. An array
        gives each row a stream of its own, so that its class does not depend on the batch. It
        broadcasts against the rows, as the next four do.
    temperature : float or array, default 1
        Not negative. 0 chooses the first of the largest logits.
    top_k : int or array of ints, optional
        Keep only so many of the largest logits. Ties go to the lower index. 0 and -1 keep all.
    top_p : float or array, optional
        Of those, keep the fewest whose probabilities add up to this share, in (0, 1].
    min_p : float or array, optional
        Of those, keep the ones that are at least this share as likely as the first, in [0, 1].
    out : int64 array of NumPy, torch or CUDA, optional
        Filled in place and returned.
    device : "cpu", "cuda", "cuda:N" or a library's device, optional
        Where a new result is made. The values are the same on each.

    Returns
    -------
    ndarray of int64
        For a single row, a NumPy scalar.

    Examples
    --------
    >>> batch = normal(key(1), (4, 1000))
    >>> tokens = sample_logits(key(0), batch, offset=[10, 11, 12, 13], top_p=0.9)
    >>> bool(tokens[2] == sample_logits(key(0), batch[2], offset=12, top_p=0.9))
    True
    """
    place = Destination(out, device)
    source, scores = source_of(key), real_operand(place.resident(logits, "logits"), "logits")
    classes = classes_of(getattr(scores, "shape", ()), "logits")
    assert isinstance(scores, View)
    if classes > _MOST_CLASSES:
        raise ConfigurationError(f"logits may have 2**32 classes, not {classes}")
    given = {
        "offset": offset,
        "temperature": temperature,
        "top_k": top_k,
        "top_p": top_p,
        "min_p": min_p,
    }
    with IeeeMode():
        settings = {
            name: _setting(name, place.resident(x, name), classes) for name, x in given.items()
        }
    shapes = {name: each.shape for name, each in settings.items() if each.shape}
    shapes = {"logits' rows": scores.shape[:-1], **shapes}
    rows = common_shape(shapes)
    _check_no_column(shapes, rows)
    check_size((*rows, classes), "the rows followed by the classes,")
    if place.gpu is None:
        return place.holding(lone_value(_on_host(source, scores, settings, rows)))
    view = place.array(rows)
    if 0 not in rows:
        scores = place.moved(scores, "logits")
        stream, *tracks = [
            each.item()
            if isinstance(each, np.ndarray) and not each.ndim
            else place.moved(each, name)
            for name, each in settings.items()
        ]
        if not (place.is_captured or gpu_sampling.are_valid(rows, scores, tracks)):
            sample_logits(key, logits, **given)  # The host says which value it was.
        gpu_sampling.best_classes(
            view, source, stream, scores, tracks, (exponentiated, gumbel, logarithm)
        )
    return view.owner


def _on_host(
    source: Source, scores: View, settings: dict[str, Any], rows: tuple[int, ...]
) -> NDArray[np.int64]:
    classes = scores.shape[-1]
    requests = np.empty(rows, sampling.ROW_FIELDS)
    for name, values in settings.items():
        requests[name] = values
    numbers = np.arange(requests.size).reshape(rows)
    requests["start"] = 0 if settings["offset"].shape else numbers * classes
    *strides, class_stride = broadcast_strides(scores, len(rows) + 1)
    distances = np.zeros((), np.int64)
    for length, stride in zip(rows, strides, strict=True):
        distances = distances[..., None] + np.arange(length) * stride
    requests["address"] = distances + scores.pointer

    chosen = np.empty(rows, np.int64)
    if chosen.size:
        wide = TYPES["float64"]
        sampling.BestClasses(
            source, gumbel, logarithm, wide, scores, class_stride, requests, chosen
        ).run()
        _check_rows(chosen)
    return chosen


def _check_no_column(shapes: dict[str, tuple[int, ...]], rows: tuple[int, ...]) -> None:
    """A setting shaped like the logits, as (B, 1), would silently be crossed with the B rows."""
    for (name, shape), (other, own) in itertools.permutations(shapes.items(), 2):
        is_column = len(shape) == len(own) + 1 and shape[-1] == 1 and own and shape[0] == own[0]
        if is_column and (rows not in shapes.values() or math.prod(rows) == 1):
            raise ConfigurationError(
                f"{name} has shape {shape} and {other} {own}, so the call is ambiguous. Drop the "
                f"last axis of the first to pair them, or broadcast it to {rows} to cross them"
            )


def _setting(name: str, value: Any, classes: int) -> Any:
    """An array in the type that the backends take. A GPU checks the values of its own arrays."""
    if isinstance(value, View):
        return holding_integers(value, name) if name in ("offset", "top_k") else value
    if name == "offset":
        return np.asarray(offsets(value)).astype(np.uint64)
    if name == "top_k":
        counts = whole_numbers(classes if value is None else value, name)
        refuse_first(counts < -1, counts, name, "be at least 1, or 0 or -1 to keep every class")
        within = np.where(counts < classes, counts, 0).astype(np.int64)
        return np.where(within > 0, within, classes)
    reals = _reals(_KEEPING_ALL.get(name) if value is None else value, name)
    if name == "top_p":
        refuse_first(~((reals > 0) & (reals <= 1)), reals, name, "lie in (0, 1]")
    elif name == "min_p":
        refuse_first(~((reals >= 0) & (reals <= 1)), reals, name, "lie in [0, 1]")
    else:
        refuse_first(~((reals >= 0) & (reals < np.inf)), reals, name, "be finite and not negative")
    return reals


def _reals(value: object, name: str) -> NDArray[np.float64]:
    operand = real_operand(value, name)
    return np.asarray(to_host(operand.owner, name) if isinstance(operand, View) else operand, float)


def _check_rows(chosen: NDArray[np.int64]) -> None:
    lowest = chosen.min()
    if lowest < sampling.BAD_ROW:
        raise MemoryError("there is no memory for so long a row of logits")
    if lowest < 0:
        row = item_name("logits", np.argwhere(chosen < 0)[0].tolist())
        raise ConfigurationError(f"{row} holds NaN or +inf, or nothing but -inf")
