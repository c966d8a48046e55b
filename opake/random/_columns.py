"""Reads a column of ids from any container, as one digest for each id."""

from collections.abc import Sequence
from typing import Any, NoReturn, TypeAlias

import numpy as np
from numpy.typing import NDArray

from opake import _arrays
from opake._arrays.arrow import Piece, pieces_of
from opake._core.checks import item_name
from opake._core.native import address
from opake.exceptions import InputTypeError
from opake.random import _hashing
from opake.random._hashing import Kind

Digests: TypeAlias = NDArray[np.uint64]

_ARROW_INTEGERS = dict(zip("cCsSiIlL", "bBhHiIqQ", strict=True))
_ARROW_OTHERS = {"b": "a bool", "n": "null", "e": "a float", "f": "a float", "g": "a float"}
_ARROW_FAMILIES = {"t": "a date or a time", "d": "a decimal", "+": "nested or run-end encoded"}
_TEXTS = str, bytes, bytearray, memoryview


def digests_of(column: Any, name: str) -> Digests:
    """A new C-contiguous array."""
    if isinstance(column, _TEXTS) or hasattr(column, "as_py"):
        return _of_items([column], (), name)
    if hasattr(column, "columns") or hasattr(column, "levels"):
        raise InputTypeError(f"{name} is a table; pass each of its columns as an argument")
    dtype = getattr(column, "dtype", None)
    # pandas would import pyarrow to export a column that it does not already keep there.
    is_pandas = hasattr(column, "isna") and dtype is not None
    if is_pandas and getattr(dtype, "storage", None) == "pyarrow":
        return _of_arrow(getattr(column, "array", column).__arrow_array__(), name)
    if not is_pandas and any(hasattr(column, f"__arrow_c_{n}__") for n in ("stream", "array")):
        is_polars_own = str(dtype) in ("Object", "Int128", "UInt128")
        return _of_sequence(list(column), name) if is_polars_own else _of_arrow(column, name)
    if is_pandas and not isinstance(dtype, np.dtype) and column.isna().any(axis=None):
        _refuse(name, np.argwhere(column.isna())[0], "null")
    if np.ma.is_masked(column):
        _refuse(name, np.argwhere(column.mask)[0], "null")
    if (
        isinstance(column, range)
        and max(abs(column.start), abs(column.stop), abs(column.step)) < 2**62
    ):
        column = np.arange(column.start, column.stop, column.step)
    if _arrays.is_foreign_array(column) or hasattr(column, "__array__"):
        return _of_array(_arrays.to_host(column, name), name)
    if isinstance(column, Sequence):
        return _of_sequence(list(column), name)
    return _of_items([column], (), name)


def _of_sequence(items: list[Any], name: str) -> Digests:
    """NumPy must not read it, since it would turn ``[1, "a"]`` into strings and split buffers."""
    _arrays.check_memory(items, name)
    first = items[0] if items else b""
    has_rows = isinstance(first, list | range) or getattr(first, "ndim", 0) > 0
    if isinstance(first, _TEXTS) or not has_rows:
        return _of_items(items, (len(items),), name)
    rows = [digests_of(row, f"{name}[{n}]") for n, row in enumerate(items)]
    if len({row.shape for row in rows}) > 1:
        raise InputTypeError(f"{name} has rows of different lengths")
    return np.stack(rows)


def _of_items(items: list[Any], shape: tuple[int, ...], name: str) -> Digests:
    digests = np.empty(len(items), np.uint64)
    if _hashing.of_objects(items, digests) is not None:
        items = list(map(_unwrapped, items))
        if (row := _hashing.of_objects(items, digests)) is not None:
            _refuse(name, np.unravel_index(row, shape), _described(items[row]))
    return digests.reshape(shape)


def _of_array(array: NDArray[Any], name: str) -> Digests:
    kind, flat = array.dtype.kind, array.reshape(-1)
    if kind in "iu":
        return _of_integers(flat).reshape(array.shape)
    if kind in "OT":
        return _of_items(flat.tolist(), array.shape, name)
    digests, bad_row = np.empty(flat.size, np.uint64), None
    if kind == "U":
        points = np.ascontiguousarray(flat, flat.dtype.newbyteorder("=")).view(np.uint32)
        bad_row = _hashing.of_code_points(points.reshape(flat.size, flat.itemsize // 4), digests)
    elif kind == "S":
        starts = address(flat) + flat.strides[0] * np.arange(flat.size)
        _hashing.of_spans(Kind.BYTES, starts, np.strings.str_len(flat).astype(np.int64), digests)
    elif flat.size:  # A column of integers that has a null often arrives as floats.
        bad_row = int(np.argmax(flat != flat)) if kind == "f" else 0
    if bad_row is not None:
        _refuse(name, np.unravel_index(bad_row, array.shape), _described(flat[bad_row]))
    return digests.reshape(array.shape)


def _unwrapped(item: Any) -> Any:
    """A list may hold Arrow's scalars, or the tensors without axes that a loader's batch has."""
    if hasattr(item, "as_py"):
        return item.as_py()
    if isinstance(item, memoryview):
        return item.tobytes()
    is_time = getattr(getattr(item, "dtype", None), "kind", "") in ("m", "M")
    is_lone = getattr(item, "ndim", None) == 0 and not np.ma.is_masked(item)
    return item.item() if is_lone and not is_time else item


def _of_integers(flat: NDArray[Any]) -> Digests:
    words = flat.astype(np.uint64)
    _hashing.of_integers(words, flat.dtype.kind == "i")
    return words


def _of_arrow(column: Any, name: str) -> Digests:
    parts, first_row = [np.empty(0, np.uint64)], 0
    for piece in pieces_of(column):
        if piece.length:
            digests, nulls = _of_piece(piece, name, first_row)
            if nulls.any():
                _refuse(name, [first_row + np.argmax(nulls)], "null")
            parts.append(digests)
        first_row += piece.length
    return np.concatenate(parts)


def _of_piece(piece: Piece, name: str, first_row: int) -> tuple[Digests, NDArray[np.bool]]:
    """The digests, and which of them stand for nulls."""
    end, form = piece.start + piece.length, piece.format
    nulls = np.zeros(piece.length, bool)
    if piece.may_have_nulls:
        bits = np.unpackbits(piece.buffer(0, np.uint8, -(-end // 8)), bitorder="little")
        nulls = bits[piece.start : end] == 0
    extension = piece.metadata.get(b"ARROW:extension:name", b"arrow.uuid")
    if extension != b"arrow.uuid":
        _refuse(name, [first_row], f"of the type {extension.decode()}")
    if form in _ARROW_INTEGERS:
        numbers = piece.buffer(1, _ARROW_INTEGERS[form], end)[piece.start :]
        if piece.dictionary is None or nulls.any():
            return _of_integers(numbers), nulls
        digests, nulls = _of_piece(piece.dictionary, name, first_row)
        return digests[numbers], nulls[numbers]
    if form.lower() not in ("u", "z", "vu", "vz") and not form.startswith("w:"):
        if nulls.size and nulls[0]:
            _refuse(name, [first_row], "null")
        family = _ARROW_FAMILIES.get(form[0], f"of Arrow's type {form!r}")
        _refuse(name, [first_row], _ARROW_OTHERS.get(form, family))
    kind = Kind.STRING if form[-1] in "uU" else Kind.BYTES
    starts, lengths = _spans(piece)
    digests = np.empty(piece.length, np.uint64)
    _hashing.of_spans(kind, starts, np.where(nulls, np.int64(0), lengths), digests)
    return digests, nulls


def _spans(piece: Piece) -> tuple[NDArray[np.int64], Any]:
    """The address and the length of each string, in any of Arrow's three layouts."""
    end, form = piece.start + piece.length, piece.format
    if form.startswith("w:"):
        width = int(form[2:])
        return piece.addresses[1] + width * np.arange(piece.start, end), width
    if not form.startswith("v"):
        bounds = piece.buffer(1, np.int64 if form.isupper() else np.int32, end + 1)[piece.start :]
        return np.add(bounds[:-1], piece.addresses[2], dtype=np.int64), np.diff(bounds)
    # A view holds a string of up to 12 bytes itself, and otherwise says where that lies.
    lengths, _, buffers, places = piece.buffer(1, np.int32, 4 * end).reshape(-1, 4)[piece.start :].T
    within = piece.addresses[1] + 4 + 16 * np.arange(piece.start, end)
    apart = np.array([*piece.addresses[2:], 0]).take(buffers, mode="clip") + places
    return np.where(lengths <= 12, within, apart), lengths


def _described(item: object) -> str:
    if isinstance(item, str):
        return "a string with no UTF-8 form"
    if isinstance(item, tuple):
        return "a tuple, whose parts go in columns of their own"
    is_nan = isinstance(item, float | np.floating) and item != item
    if is_nan or item is None or type(item).__name__ in ("NAType", "NaTType", "MaskedConstant"):
        return "null"
    return "a float" if isinstance(item, np.floating) else f"a {type(item).__name__}"


def _refuse(name: str, index: Sequence[Any] | NDArray[Any], described: str) -> NoReturn:
    raise InputTypeError(
        f"{item_name(name, [*map(int, index)])} is {described}, but an id is an integer, a string, "
        "bytes or a UUID"
    )
