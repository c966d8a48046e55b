"""NumPy arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from opake._dtypes import ElementType, element_type
from opake._engine import address
from opake._request import Destination
from opake.exceptions import ConfigurationError


def describe(array: NDArray[Any], name: str, writing: bool) -> Destination:
    plain = np.asarray(array)  # a subclass may misreport its layout
    element = element_type(plain.dtype, f"{name}'s dtype")
    flags = plain.flags
    if writing and not flags.writeable:
        raise ConfigurationError(f"{name} is read-only")
    strides = None if flags.c_contiguous else plain.strides
    return Destination(array, address(plain), plain.shape, strides, element)


def allocate(shape: tuple[int, ...], element: ElementType) -> Destination:
    array = np.empty(shape, element.numpy)
    return Destination(array, address(array), shape, None, element)


def empty_like(array: NDArray[Any]) -> NDArray[Any]:
    return np.empty_like(array)


def to_host(array: NDArray[Any]) -> NDArray[Any]:
    return np.asarray(array)
