"""Checks of scalar arguments, shared by every public function."""

import math
import operator
from collections.abc import Mapping, Sequence, Sized
from typing import Any, SupportsIndex, TypeAlias

import numpy as np
from numpy.typing import NDArray

from opake._core.unreadable import check_stored, check_unmasked, is_tensor
from opake.exceptions import ConfigurationError, InputTypeError

Integer: TypeAlias = SupportsIndex
ShapeLike: TypeAlias = Integer | Sequence[Integer]

MAX_ELEMENTS = 2**56
MAX_AXES = 64


def wrong_type(name: str, expected: str, value: object) -> InputTypeError:
    return InputTypeError(f"{name} must be {expected}, not {type(value).__name__}")


def shown(value: int) -> str:
    """An integer for a message. Python refuses to print very long ones."""
    return str(value) if value.bit_length() <= 256 else f"an integer of {value.bit_length()} bits"


def item_name(name: str, index: Sequence[Any]) -> str:
    """How a message refers to one item of an argument."""
    return f"{name}{[*map(int, index)] or ''}"


def refuse_first(is_bad: Any, values: NDArray[Any], name: str, rule: str) -> None:
    """Raise for the first of an array's values that is marked as bad, if one is."""
    if np.any(is_bad):
        index = np.unravel_index(np.argmax(is_bad), values.shape)
        raise ConfigurationError(
            f"{name} must {rule}, but {item_name(name, index)} is {values[index]}"
        )


def integer(value: object, name: str) -> int:
    """Anything with ``__index__`` as an int, except booleans and arrays that have axes."""
    if type(value) is int:
        return value
    if isinstance(value, int | np.integer) and not isinstance(value, bool | np.timedelta64):
        return int(value)
    check_unmasked(value, name)
    # torch.compile hands NumPy's integers over as 0-d arrays.
    if isinstance(value, np.ndarray) and value.ndim == 0 and value.dtype.kind in "iu":
        return int(value)
    if not is_index(value):
        raise wrong_type(name, "an integer", value)
    if isinstance(value, bool) or "bool" in str(getattr(value, "dtype", "")):
        raise InputTypeError(f"{name} must be an integer, not a bool")
    number: Any = _items(value, name) if is_tensor(value) else value
    try:
        return operator.index(number)
    except TypeError as error:
        raise wrong_type(name, "an integer", number) from error


def is_index(value: object) -> bool:
    """Whether it is for `integer` to judge. To torch, a tensor of one item is an index too."""
    return hasattr(type(value), "__index__") and getattr(value, "ndim", 0) == 0


def _items(array: Any, name: str) -> Any:
    """As Python's numbers. A tensor's own ``__index__`` stops short of 2**63."""
    check_unmasked(array, name)
    try:
        if is_tensor(array):
            check_stored(array)
        return array.tolist()
    except (TypeError, RuntimeError) as error:
        raise InputTypeError(f"{name} cannot be read: {error}") from error


def integer_between(value: object, name: str, lowest: int, highest: int) -> int:
    number = integer(value, name)
    if not lowest <= number <= highest:
        raise ConfigurationError(f"{name} must be from {lowest} to {highest}, not {shown(number)}")
    return number


def unsigned64(value: object, name: str) -> int:
    """64 bits, where a negative number stands for its two's complement."""
    number = integer(value, name)
    if not -(2**63) <= number < 2**64:
        raise ConfigurationError(f"{name} must lie in [-2**63, 2**64), not {shown(number)}")
    return number % 2**64


def logical_shape(shape: object, name: str = "shape") -> tuple[int, ...]:
    if getattr(shape, "ndim", None) == 1 and hasattr(shape, "tolist"):
        shape = _items(shape, name)
    if not isinstance(shape, tuple | list):
        if not is_index(shape):
            raise wrong_type(name, "an integer or a tuple of integers", shape)
        shape = (shape,)
    if len(shape) > MAX_AXES:
        raise ConfigurationError(f"{name} may have {MAX_AXES} axes, not {len(shape)}")
    each = f"each length in {name}"
    lengths = tuple([integer_between(length, each, 0, MAX_ELEMENTS) for length in shape])
    check_size(lengths, name)
    return lengths


def check_broadcast(name: str, shape: tuple[int, ...], whole: tuple[int, ...]) -> None:
    extra = len(whole) - len(shape)
    if extra < 0 or any(n not in (1, whole[extra + axis]) for axis, n in enumerate(shape)):
        raise ConfigurationError(
            f"{name} must broadcast to the result's shape {whole}, but shape {shape} does not"
        )


def flag(value: object, name: str) -> bool:
    if not isinstance(value, bool | np.bool):
        raise wrong_type(name, "a bool", value)
    return bool(value)


def check_size(shape: tuple[int, ...], name: str) -> None:
    # NumPy cannot make even an empty array whose other lengths overflow.
    if math.prod(filter(None, shape)) > MAX_ELEMENTS or len(shape) > MAX_AXES:
        raise ConfigurationError(f"{name} {shape} is past 2**56 elements or {MAX_AXES} axes")


def common_shape(shapes: Mapping[str, tuple[int, ...]]) -> tuple[int, ...]:
    """The shape to which the named ones broadcast. NumPy's own function stops at 32 axes."""
    common: list[int] = []
    for shape in shapes.values():
        common[:0] = [1] * (len(shape) - len(common))
        for axis, length in enumerate(shape, len(common) - len(shape)):
            if common[axis] == 1:
                common[axis] = length
            elif length not in (1, common[axis]):
                listed = " and ".join(map(str, shapes.values()))
                raise ConfigurationError(
                    f"{' and '.join(shapes)} have shapes {listed}, which do not broadcast"
                )
    return tuple(common)


def classes_of(shape: tuple[int, ...], name: str) -> int:
    """The last length of a parameter that has a value for each class."""
    if not shape or shape[-1] == 0:
        raise ConfigurationError(f"{name} needs a last axis of classes, not shape {shape}")
    return shape[-1]


def data_size(data_source: Sized, name: str = "data_source") -> int:
    try:
        size = len(data_source)
    except TypeError:
        raise wrong_type(name, "sized, such as range(n)", data_source) from None
    except OverflowError:
        raise ConfigurationError(f"len({name}) must be at most 2**56") from None
    return integer_between(size, f"len({name})", 1, MAX_ELEMENTS)


def positive_count(value: object, name: str) -> int:
    return integer_between(value, name, 1, 2**63 - 1)


def one_of(value: object, name: str, *choices: str) -> str:
    if not isinstance(value, str):
        raise wrong_type(name, "a string", value)
    if value not in choices:
        raise ConfigurationError(f"{name} must be {' or '.join(map(repr, choices))}, not {value!r}")
    return str(value)
