"""Reads a caller's parameters as operands. An array stays where it is, in the type that it has."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from opake._arrays import downloaded, stored_on_host, to_host, uploaded
from opake._arrays.ndarrays import view_of
from opake._core.checks import integer, item_name, shown, wrong_type
from opake._core.distribution import Distribution, Parameter
from opake._core.dtypes import TYPES, ElementType, item_type
from opake._core.native import IeeeMode
from opake._core.request import Operand
from opake._core.views import View, broadcast_strides, stored_shape
from opake.exceptions import ConfigurationError, InputTypeError


def operands_of(distribution: Distribution, values: Sequence[object]) -> tuple[Operand, ...]:
    """A value may be a `View` on a GPU."""
    operands: list[Operand] = []
    nearest_reals: list[Operand] = []
    for parameter, value in zip(distribution.parameters, values, strict=True):
        if parameter.kind in ("real", "vector"):
            operands.append(real_operand(value, parameter.name))
            continue
        if isinstance(value, View):
            operands.append(holding_integers(value, parameter.name))
            nearest_reals += [value] * (parameter.kind == "bound")
            continue
        numbers = value if type(value) is int else whole_numbers(value, parameter.name)
        operands.append(_low_bits(numbers, parameter))
        if parameter.kind == "bound":
            nearest_reals.append(_nearest_reals(numbers))
    return (*operands, *nearest_reals)


def real_number(value: object, name: str) -> float:
    number = real_operand(value, name)
    if isinstance(number, View):
        raise wrong_type(name, "a single number", value)
    return number


def real_operand(value: object, name: str) -> Operand:
    if type(value) is float or type(value) is View:
        return value
    if type(value) is int and -(2**53) <= value <= 2**53:  # which no mode can round
        return float(value)
    with IeeeMode():
        if type(value) is int:
            # Past 64 bits, NumPy would make an array of objects.
            return float(value) if value.bit_length() < 1024 else math.inf
        array, element = real_array(value, name)
        return view_of(array, element) if array.ndim else float(to_host(array, name))


def real_array(value: object, name: str) -> tuple[NDArray[Any], ElementType]:
    """Real numbers as they are stored, and their type."""
    if type(value) is np.ndarray and (element := item_type(value.dtype)):
        return value, element
    with IeeeMode():
        array = stored_on_host(value, name)
    if (element := item_type(array.dtype)) is None:
        raise InputTypeError(f"{name} must be real, not {_described(value, array)}")
    return array, element


def array_operand(array: NDArray[Any]) -> View:
    element = item_type(array.dtype)
    assert element is not None
    return view_of(array, element)


def holding_integers(array: View, name: str) -> View:
    if array.type.kind not in "iu":
        raise InputTypeError(f"{name} must hold integers, not an array of {array.type.name}")
    return array


def on_gpu(operand: Any, gpu: int) -> Any:
    """A host array's stored items, uploaded. Any other operand is returned as it is."""
    if not isinstance(operand, View) or operand.device is not None:
        return operand
    stored = operand.owner[(*map(slice, stored_shape(operand)), ...)]
    element = TYPES.get(operand.type.name, TYPES["float64"])
    native = stored.dtype if element.name == "bfloat16" else element.numpy
    copy = uploaded(np.asarray(stored, native, order="C"), element, gpu)
    return replace(copy, shape=operand.shape, strides=broadcast_strides(copy, len(copy.shape)))


def on_host(operand: Operand) -> Operand:
    if not isinstance(operand, View) or operand.device is None:
        return operand
    return view_of(downloaded(operand), operand.type)


def whole_numbers(value: object, name: str) -> NDArray[Any]:
    """An array of an integer type, or of Python ints where no one type holds them all."""
    array = stored_on_host(value, name)
    if array.dtype.kind in "iu":
        return array
    _check_no_nulls(array, name)
    if not isinstance(value, int | list | tuple | range) and array.dtype != object:
        raise InputTypeError(f"{name} must hold integers, not {_described(value, array)}")
    items = np.array(value, object)
    return np.array([integer(item, name) for item in items.ravel()], object).reshape(items.shape)


def _check_no_nulls(array: NDArray[Any], name: str) -> None:
    """pandas, Polars and Arrow hand over an integer column that has a null as floats or objects."""
    nulls: Any
    if array.dtype == object:
        nulls = [
            x is None or type(x).__name__ == "NAType" or (isinstance(x, float) and x != x)
            for x in array.ravel()
        ]
    else:
        nulls = np.isnan(array) if array.dtype.kind == "f" else False
    if array.ndim and np.any(nulls):
        index = np.unravel_index(np.argmax(nulls), array.shape)
        raise InputTypeError(f"{name} must hold integers, but {item_name(name, index)} is null")


def wrapped(numbers: NDArray[Any]) -> NDArray[Any]:
    """An array of an integer type that equals `numbers` modulo 2**64."""
    return np.array(numbers % 2**64, np.uint64) if numbers.dtype == object else numbers


def _low_bits(numbers: int | NDArray[Any], parameter: Parameter) -> Operand:
    if parameter.kind == "integer" and (isinstance(numbers, int) or numbers.dtype == object):
        for number in [numbers] if isinstance(numbers, int) else numbers.ravel():
            if not -(2**63) <= number < 2**63:
                raise ConfigurationError(f"{parameter.name} must fit int64, not be {shown(number)}")
    if isinstance(numbers, int) or numbers.ndim == 0:
        return int(numbers) % 2**64
    return array_operand(wrapped(numbers))


def _nearest_reals(numbers: int | NDArray[Any]) -> Operand:
    if isinstance(numbers, int) or numbers.ndim == 0:
        return _nearest_real(int(numbers))
    if numbers.dtype == object:
        numbers = np.array([*map(_nearest_real, numbers.ravel())], float).reshape(numbers.shape)
    return array_operand(numbers)


def _nearest_real(number: int) -> float:
    """The float nearest to an integer bound, or infinity for one that is out of range."""
    with IeeeMode():
        return -math.inf if number < -(2**63) else math.inf if number > 2**64 else float(number)


def _described(value: object, array: NDArray[Any]) -> str:
    name = (item_type(array.dtype) or array.dtype).name
    return f"an array of {name}" if array.ndim else type(value).__name__
