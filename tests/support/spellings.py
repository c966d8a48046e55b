"""The ways in which users hold the same numbers, and what a call on them comes to."""

from typing import NamedTuple

import numpy as np
from hypothesis import strategies as st


class Outcome(NamedTuple):
    error: type | None = None
    message: str = ""
    kind: type | None = None
    layout: tuple = ()
    bits: bytes = b""

    def without_message(self):
        return self._replace(message="")


def outcome(function, *arguments, **options):
    """A call that fails must leave `out` as it was."""
    out = options.get("out")
    before = repr(out)
    try:
        result = function(*arguments, **options)
    except (TypeError, ValueError, OverflowError) as error:
        assert repr(out) == before
        return Outcome(type(error), str(error))
    assert out is None or result is out
    array = np.asarray(result)
    return Outcome(None, "", type(result), (array.shape, array.dtype), array.tobytes())


def spelled(value, narrows=True):
    """A strategy for `value` in other containers, types and layouts. Odd values are left alone."""
    array = np.asarray(value)
    if array.dtype.kind not in "fiu" or array.size == 0:
        return st.just(value)
    with np.errstate(all="ignore"):
        others = ["f4", ">f8"] if array.dtype.kind == "f" else ["i1", "u4", ">i8"]
        arrays = [array, *[array.astype(each) for each in others[0 if narrows else -1 :]]]
    arrays = [each for each in arrays if each.tolist() == array.tolist() or each is array]
    strided = np.stack([array, array], -1)[..., 0]
    listed = array.tolist()
    forms = [value, listed, tuple(listed) if array.ndim else array[()], strided, strided.T.copy().T]
    return st.sampled_from([*forms, *arrays, *[each[()] for each in arrays], np.ma.array(array)])


def spelled_shape(shape):
    if shape is None or isinstance(shape, bool):
        return st.just(shape)
    lengths = np.array(shape, int).reshape(-1)
    forms = [shape, tuple(lengths), lengths.tolist(), lengths, tuple(lengths.astype("i2"))]
    return st.sampled_from(forms + list(lengths) * (len(lengths) == 1))
