"""Checks each distribution's parameters, and puts them in the form that a `Request` holds."""

import functools
import math
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from opake._arrays import to_host
from opake._checks import integer
from opake._dtypes import TYPES, ElementType, rounded
from opake._engine import IeeeMode
from opake._request import Draw, Parameters
from opake.exceptions import ConfigurationError, InputTypeError

Prepared = tuple[Draw, Parameters | None]
Prepare = TypeVar("Prepare", bound=Callable[..., Prepared])


def _cached_for_scalars(prepare: Prepare) -> Prepare:
    """NumPy's checks on scalars take several times as long as a small draw."""
    cached = functools.lru_cache(256, typed=True)(prepare)

    def call(element: ElementType, *values: object) -> Prepared:
        with IeeeMode():  # the lookup too, or a flushed subnormal would find the entry for 0.0
            for value in values:
                # So would -0.0.
                if type(value) is not int and not (
                    type(value) is float and (value or math.copysign(1, value) > 0)
                ):
                    return prepare(element, *values)
            return cached(element, *values)

    return call  # type: ignore[return-value]


def bits(element: ElementType) -> Prepared:
    return "bits", None


@_cached_for_scalars
def uniform(element: ElementType, low: object, high: object) -> Prepared:
    exact_low, exact_high = reals(low, "low"), reals(high, "high")
    lows, highs = _fitted(exact_low, "low", element), _fitted(exact_high, "high", element)
    _check_together(lows, highs, "low and high")
    if (exact_low > exact_high).any():
        raise ConfigurationError("low must not be greater than high")
    with np.errstate(over="ignore"):
        # In float64, this rounds as a subtraction in any narrower type would.
        exact_spans = np.asarray(np.subtract(highs, lows, dtype=np.float64))
    spans = _fitted(exact_spans, "high - low", element)
    return "uniform", None if _is(lows, 0) and _is(spans, 1) else (lows, spans)


@_cached_for_scalars
def normal(element: ElementType, mean: object, std: object) -> Prepared:
    means = _fitted(reals(mean, "mean"), "mean", _working_float(element))
    stds = _scales(std, "std", element)
    _check_together(means, stds, "mean and std")
    return "normal", None if _is(means, 0) and _is(stds, 1) else (means, stds)


@_cached_for_scalars
def added_normal(element: ElementType, std: object) -> Prepared:
    stds = _scales(std, "std", element)
    return "normal", (np.zeros((), stds.dtype), stds)


@_cached_for_scalars
def exponential(element: ElementType, scale: object) -> Prepared:
    scales = _scales(scale, "scale", element)
    return "exponential", None if _is(scales, 1) else (np.zeros((), scales.dtype), scales)


@_cached_for_scalars
def bernoulli(element: ElementType, p: object) -> Prepared:
    chances = reals(p, "p")
    if not ((chances >= 0) & (chances <= 1)).all():
        raise ConfigurationError("p must lie in [0, 1]")
    unsigned = f"u{element.working_size}"
    one = np.ones((), f"f{element.working_size}" if element.kind == "f" else unsigned)
    successes = np.floor(chances * 2.0**32)
    largest = np.array(np.maximum(successes - 1, 0), unsigned)
    value = one.view(unsigned)
    return "bernoulli", (largest, value if successes.all() else np.where(successes, value, 0))


@_cached_for_scalars
def integers(element: ElementType, low: object, high: object) -> Prepared:
    lows, highs = whole_numbers(low, "low"), whole_numbers(high, "high")
    _check_together(lows, highs, "low and high")
    if np.any(lows >= highs):
        raise ConfigurationError("low must be less than high, which is excluded")
    limits = np.iinfo(element.numpy)
    if np.any(lows < limits.min):
        raise ConfigurationError(f"low must be at least {limits.min} for {element.name}")
    if np.any(highs > limits.max + 1):
        raise ConfigurationError(f"high must be at most {limits.max + 1} for {element.name}")
    starts = wrapped(lows)
    ranges = np.add(wrapped(highs), ~starts)  # high - low - 1, modulo 2**64
    unsigned = f"u{element.working_size}"
    draw: Draw = "wide_integers" if np.any(ranges >= 2**32) else "integers"
    return draw, (starts.astype(unsigned), np.asarray(ranges).astype(unsigned))


def reals(value: object, name: str) -> NDArray[np.float64]:
    if type(value) is int:
        # Past 64 bits, NumPy would make an array of objects.
        return np.array(float(value) if value.bit_length() < 1024 else math.inf)
    array = to_host(value, name)
    if array.dtype.kind not in "fiu":
        raise InputTypeError(f"{name} must be real, not {_described(value, array)}")
    with np.errstate(over="ignore"):
        return array.astype(np.float64, copy=False)


def whole_numbers(value: object, name: str) -> NDArray[Any]:
    """An array of an integer type, or of Python ints where no one type holds them all."""
    array = to_host(value, name)
    if array.dtype.kind in "iu":
        return array
    if not isinstance(value, int | list | tuple | range) and array.dtype != object:
        raise InputTypeError(f"{name} must hold integers, not {_described(value, array)}")
    items = np.array(value, object)
    return np.array([integer(item, name) for item in items.flat], object).reshape(items.shape)


def wrapped(numbers: NDArray[Any]) -> NDArray[np.uint64]:
    """A copy of `numbers`, modulo 2**64."""
    if numbers.dtype == object:
        return np.array(numbers % 2**64, np.uint64)
    return numbers.astype(np.uint64)


def _described(value: object, array: NDArray[Any]) -> str:
    return f"an array of {array.dtype.name}" if array.ndim else type(value).__name__


def _working_float(element: ElementType) -> ElementType:
    return element if element.size == 8 else TYPES["float32"]


def _fitted(values: NDArray[np.float64], name: str, element: ElementType) -> NDArray[Any]:
    fitted = rounded(values, element)
    if not np.isfinite(fitted).all():
        raise ConfigurationError(f"{name} must be finite in {element.name}")
    return fitted


def _scales(value: object, name: str, element: ElementType) -> NDArray[Any]:
    exact = reals(value, name)
    if (exact < 0).any():
        raise ConfigurationError(f"{name} must not be negative")
    return _fitted(exact, name, _working_float(element))


def _is(values: NDArray[Any], number: int) -> bool:
    return values.ndim == 0 and values.item() == number


def _check_together(first: NDArray[Any], second: NDArray[Any], names: str) -> None:
    if any(a != b and 1 not in (a, b) for a, b in zip(first.shape[::-1], second.shape[::-1])):  # noqa: B905
        raise ConfigurationError(
            f"{names} have shapes {first.shape} and {second.shape}, which do not broadcast"
        )
