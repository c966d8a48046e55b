"""Between a caller's arguments and an operator's. torch.compile traces the way there.

An integer may be past int64, so it travels as its high and low parts. Whatever may be a number or
a tensor takes two arguments, and the number counts only if the tensor is None.

Older compilers cannot trace `isinstance` with a union, so the traced code uses tuples.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from opake import _arrays
from opake._core.checks import integer
from opake._core.dtypes import item_type
from opake._core.keys import seed_of
from opake._planning.operands import real_number, whole_numbers, wrapped
from opake.exceptions import ConfigurationError, InputTypeError

_PUBLISHED = "an operator's arguments are written into graphs, exported programs and profiles"


def parts(number: int) -> list[int]:
    return [number // 2**32, number % 2**32]


def joined(halves: Sequence[int]) -> int:
    high, low = halves
    return high * 2**32 + low


def seed_argument(key: object) -> list[int]:
    return parts(seed_of(key, "key", _PUBLISHED))


def real_arguments(value: Any, name: str) -> tuple[torch.Tensor | None, float]:
    if isinstance(value, torch.Tensor):
        return value, 0.0
    if type(value) is float or isinstance(value, torch.SymFloat):
        return None, value  # type: ignore[return-value]
    if _is_int_or_symbol(value) and torch.compiler.is_compiling():
        return None, value * 1.0
    if torch.compiler.is_dynamo_compiling():
        return torch.as_tensor(np.array(value)), 0.0
    if isinstance(value, (int, np.generic)):
        return None, real_number(value, name)
    array = _arrays.to_host(value, name)
    if item_type(array.dtype) is None:
        raise InputTypeError(f"{name} must be real, not {type(value).__name__}")
    return torch.from_numpy(array.astype(np.float64, order="C")), 0.0


def integer_arguments(value: Any, name: str) -> tuple[torch.Tensor | None, list[int]]:
    if isinstance(value, torch.Tensor):
        if value.is_floating_point() or value.is_complex() or value.dtype == torch.bool:
            raise InputTypeError(f"{name} must hold integers, not {value.dtype}")
        return value, [0, 0]
    if not _is_int_or_symbol(value):
        if torch.compiler.is_dynamo_compiling():
            return integer_arguments(torch.as_tensor(np.array(value)), name)
        if not isinstance(value, (int, np.generic)):
            return torch.from_numpy(_in_64_bits(whole_numbers(value, name), name)), [0, 0]
        value = integer(value, name)
    if not torch.compiler.is_compiling() and abs(value) > 2**64:
        raise ConfigurationError(f"{name} must fit 64 bits")
    return None, parts(value)


def _is_int_or_symbol(value: object) -> bool:
    return type(value) is int or isinstance(value, torch.SymInt)


def _in_64_bits(numbers: Any, name: str) -> Any:
    lowest, highest = int(numbers.min(initial=0)), int(numbers.max(initial=0))
    # An offset wraps, but a parameter must keep its value.
    may_be_unsigned = name == "offset" or lowest >= 0
    if lowest < -(2**63) or highest >= (2**64 if may_be_unsigned else 2**63):
        raise ConfigurationError(f"{name} must fit int64 or uint64")
    return wrapped(numbers).astype(np.int64 if highest < 2**63 else np.uint64, order="C")


def offset_value(given: dict[str, Any]) -> Any:
    return joined(given["offset"]) if given["offsets"] is None else given["offsets"]


def beside(value: Any, device: torch.device) -> Any:
    """A CUDA graph would freeze a host tensor's value, so a traced one moves to the GPU."""
    is_apart = isinstance(value, torch.Tensor) and value.is_cpu and device.type == "cuda"
    return value.to(device) if is_apart and torch.compiler.is_compiling() else value
