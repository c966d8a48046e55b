"""Reads a generator's `word_stream` in jitted code. The usual case is inlined, and C does the rest.

A `stream` here is its address. `_ext/sequential/stream.h` explains the fields.
"""

from types import SimpleNamespace
from typing import Any

import numpy as np

from opake._backends.llvm.formulas import of_operands
from opake._backends.llvm.registers import Register
from opake._backends.llvm.scalars import philox_origin
from opake._core.formula import Scope, Value, recording
from opake._distributions._elementary import exp
from opake.generator import _compiled
from opake.numba._hooks import external, inlined, numba
from opake.numba._types import cgutils, extending, types

#: The functions of `_compiled.pyx`.
C = SimpleNamespace(
    **{
        name: external(f"opake_stream_{name}", address, numba.int64(*[numba.int64] * count))
        for name, (address, count) in _compiled.FUNCTIONS.items()
    }
)
_next_below, _next_standard, _next_words = C.next_below, C.next_standard, C.next_words

_CURSOR, _FILLED, _SPARE, _TABLED, _TABLES, _BUFFER = (
    _compiled.OFFSETS[name] for name in ("cursor", "filled", "spare", "tabled", "tables", "buffer")
)
_TABLE_SIZE = _compiled.TABLE_SIZE


@extending.intrinsic  # type: ignore[untyped-decorator]
def stream_of(_: Any, generator: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, given: Any) -> Any:
        source = cgutils.create_struct_proxy(generator)(context, builder, *given).bit_generator
        kind = types.NumPyRandomBitGeneratorType("bit_generator")
        return cgutils.create_struct_proxy(kind)(context, builder, source).state

    return types.int64(generator), generate


def _pointer(context: Any, builder: Any, address: Any, kind: Any) -> Any:
    return builder.inttoptr(address, context.get_value_type(kind).as_pointer())


def _loader(stored: Any, result: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, given: Any) -> Any:
        value = builder.load(_pointer(context, builder, given[0], stored))
        return context.cast(builder, value, stored, result)

    return extending.intrinsic(lambda _, address: (result(types.int64), generate))


_word, _address = _loader(types.uint32, types.int64), _loader(types.int64, types.int64)


@extending.intrinsic  # type: ignore[untyped-decorator]
def _set_word(_: Any, address: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, given: Any) -> None:
        builder.store(given[1], _pointer(context, builder, given[0], types.uint32))

    return types.void(types.int64, types.uint32), generate


@extending.intrinsic  # type: ignore[untyped-decorator]
def exponential_of(_: Any, x: Any) -> Any:
    """The stream's `exp`, which is a formula's."""
    operand = Value("operand", "real", detail=0, depends=frozenset([0]))
    token = recording.set(Scope())
    result = exp(operand)
    recording.reset(token)

    def generate(context: Any, builder: Any, _: Any, given: Any) -> Any:
        bits = Register(builder, given[0]).as_bits()
        return of_operands([result], {operand: bits}, philox_origin(bits, bits))[0].llvm

    return types.float64(types.float64), generate


@inlined
def next_uniform8(stream: int) -> Any:
    """This and the next five are named for their result's bytes."""
    cursor = _word(stream + _CURSOR)
    if cursor + 2 > _word(stream + _FILLED):
        pair = _next_words(stream, 2)
        high, low = pair >> 32 & 0xFFFFFFFF, pair & 0xFFFFFFFF
    else:
        high, low = _word(stream + _BUFFER + 4 * cursor), _word(stream + _BUFFER + 4 * cursor + 4)
        _set_word(stream + _CURSOR, cursor + 2)
    return (high >> 5 << 26 | low >> 6) * 2.0**-53


@inlined
def next_uniform4(stream: int) -> Any:
    return np.float32((_next_words(stream, 1) >> 8) * 2.0**-24)


def _table_for(name: str, size: int) -> tuple[int, int, Any]:
    """Its number, the words that an element takes, and what reads one."""
    real = types.float64 if size == 8 else types.float32
    return _compiled.STANDARD_TABLES.index((name, size)), size // 4, _loader(real, real)


def _exponentials(size: int) -> Any:
    number, words, value_at = _table_for("exponential", size)

    def next_exponential(stream: int) -> Any:
        cursor = _word(stream + _CURSOR) + words - 1 & -words
        if cursor >= _word(stream + _TABLED + 4 * number):
            return value_at(_next_standard(stream, number))
        _set_word(stream + _CURSOR, cursor + words)
        return value_at(_address(stream + _TABLES) + number * _TABLE_SIZE + 4 * cursor)

    return inlined(next_exponential)


def _normals(size: int) -> Any:
    number, words, value_at = _table_for("normal", size)

    def next_normal(stream: int) -> Any:
        cursor, tabled = _word(stream + _CURSOR), _word(stream + _TABLED + 4 * number)
        table = _address(stream + _TABLES) + number * _TABLE_SIZE
        end = cursor + 4 * words - 1 & -2 * words
        if _word(stream + _SPARE) == cursor << 8 | 8 * size:
            if 0 < cursor <= tabled:
                _set_word(stream + _SPARE, 0)
                return value_at(table + 4 * cursor - size)
        elif end <= tabled:
            _set_word(stream + _CURSOR, end)
            _set_word(stream + _SPARE, end << 8 | 8 * size)
            return value_at(table + 4 * end - 2 * size)
        return value_at(_next_standard(stream, number))

    return inlined(next_normal)


next_exponential4, next_exponential8 = _exponentials(4), _exponentials(8)
next_normal4, next_normal8 = _normals(4), _normals(8)


@inlined
def next_below(stream: int, span_less_one: Any) -> Any:
    """Lemire's method. Both this argument and the result are uint64."""
    cursor = _word(stream + _CURSOR)
    if span_less_one < np.uint64(2**32) and cursor < _word(stream + _FILLED):
        product = np.uint64(_word(stream + _BUFFER + 4 * cursor)) * (span_less_one + np.uint64(1))
        if np.uint32(product) > span_less_one or span_less_one == np.uint64(2**32 - 1):
            _set_word(stream + _CURSOR, cursor + 1)
            return product >> np.uint64(32)
    return np.uint64(_next_below(stream, span_less_one))


@inlined
def next_class(stream: int, chances: Any, total: float) -> int:
    """The first class whose running sum passes a uniform share of the total."""
    share, running = next_uniform8(stream) * total, 0.0
    for place in range(len(chances) - 1):
        running += chances[place]
        if running > share:
            return place
    return len(chances) - 1


@inlined
def total_of(chances: Any) -> Any:
    """Their sum in order, or NaN if one is negative."""
    total = 0.0
    for chance in chances:
        total += chance if chance >= 0 else np.nan
    return total
