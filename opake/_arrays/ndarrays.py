"""NumPy arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from opake._core.dtypes import ElementType, element_type
from opake._core.native import address
from opake._core.unreadable import check_unmasked
from opake._core.views import View
from opake.exceptions import ConfigurationError


def describe(array: NDArray[Any], name: str, writing: bool) -> View:
    check_unmasked(array, name)
    base = np.asarray(array)  # a subclass may misreport its layout
    element = element_type(base.dtype, f"{name}'s dtype")
    flags = base.flags
    if writing and not flags.writeable:
        raise ConfigurationError(f"{name} is read-only")
    strides = None if flags.c_contiguous else base.strides
    return View(array, address(base), base.shape, strides, element)


def allocate(shape: tuple[int, ...], element: ElementType) -> View:
    array = np.empty(shape, element.numpy)
    return View(array, address(array), shape, None, element)


def empty_like(array: NDArray[Any]) -> NDArray[Any]:
    return np.empty_like(array)


def view_of(array: NDArray[Any], element: ElementType) -> View:
    strides = None if array.flags.c_contiguous else array.strides
    return View(array, address(array), array.shape, strides, element)


def from_bfloat16(array: NDArray[Any]) -> NDArray[np.float32]:
    return np.asarray(array.view(np.uint16).astype(np.uint32) << 16).view(np.float32)


def lone_value(array: Any) -> Any:
    """A NumPy scalar in place of a NumPy array that has no axes. Any other array is left alone."""
    return array[()] if type(array) is np.ndarray and array.ndim == 0 else array
