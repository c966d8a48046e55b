"""`opake.random.offsets` in torch's own integer operations, which every transform can trace."""

import operator
from typing import Any

import torch

from opake._core.checks import integer_between, wrong_type
from opake.exceptions import InputTypeError
from opake.random._hashing import CONSTANTS, Kind, opening


def _signed(word: int) -> int:
    return (word + 2**63) % 2**64 - 2**63


_STEP, _FIRST, _SECOND = map(_signed, CONSTANTS)
_NOT_NEGATIVE, _NEGATIVE = (_signed(opening(n, 8)) for n in (Kind.NOT_NEGATIVE, Kind.NEGATIVE))
_WHOLE = int(Kind.WHOLE)


def offsets(*columns: Any) -> torch.Tensor:
    """`opake.random.offsets` of integer ids, as int64 with the same bits, on the tensors' device.

    Parameters
    ----------
    *columns : int or Tensor of ints
        They broadcast together.

    Examples
    --------
    >>> import torch
    >>> import opake.random
    >>> hashed = offsets(7, torch.tensor([5, 9], dtype=torch.int32))
    >>> hashed.numpy().view("uint64").tolist() == opake.random.offsets(7, [5, 9]).tolist()
    True
    """
    if not columns:
        raise InputTypeError("columns is empty: offsets needs at least one column of ids")
    away = [each.device for each in columns if isinstance(each, torch.Tensor) and not each.is_cpu]
    zero = torch.zeros((), dtype=torch.int64, device=away[0] if away else "cpu")
    state = _absorb(zero, zero + (_WHOLE + 8 * len(columns)))
    for number, column in enumerate(columns):
        state = _absorb(state, _digest(column, f"columns[{number}]", zero))
    return state


def _digest(column: Any, name: str, zero: torch.Tensor) -> torch.Tensor:
    if isinstance(column, torch.Tensor):
        if column.is_floating_point() or column.is_complex() or column.dtype == torch.bool:
            raise InputTypeError(f"{name} must hold integers, not {column.dtype}")
        words, is_signed = column.to(zero.device, torch.int64), column.dtype.is_signed
    elif type(column) is int and torch.compiler.is_compiling():
        # A symbol has only 64 signed bits, so a larger number becomes a constant.
        words = zero + (column if column < 2**63 else _signed(operator.index(column)))
        is_signed = column < 0
    elif hasattr(column, "__index__"):
        number = integer_between(column, name, -(2**63), 2**64 - 1)
        words, is_signed = zero + _signed(number), number < 0
    else:
        raise wrong_type(name, "an integer or a tensor, unlike in opake.random.offsets", column)
    return _absorb(torch.where((words < 0) & is_signed, _NEGATIVE, _NOT_NEGATIVE), words)


def _absorb(state: torch.Tensor, word: torch.Tensor) -> torch.Tensor:
    x = (state ^ word) + _STEP
    x = (x ^ _shifted(x, 30)) * _FIRST
    x = (x ^ _shifted(x, 27)) * _SECOND
    return x ^ _shifted(x, 31)


def _shifted(x: torch.Tensor, bits: int) -> torch.Tensor:
    """torch shifts the sign in, where the hash needs zeros."""
    return x >> bits & (1 << 64 - bits) - 1
