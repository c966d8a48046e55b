"""The only place that knows NumPy arrays, torch tensors and CUDA arrays apart.

Each library has a module here with `describe` and `empty_like`, and all but NumPy with `to_host`.
"""

import functools
import importlib
import sys
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from opake._arrays import ndarrays
from opake._arrays.devices import device_index as device_index
from opake._arrays.devices import is_cupy_device as is_cupy_device
from opake._arrays.nesting import visit_arrays
from opake._arrays.overlap import overlaps_itself
from opake._core.checks import MAX_AXES, wrong_type
from opake._core.dtypes import TYPES, ElementType, item_type
from opake._core.unreadable import check_stored, check_unmasked, is_tensor
from opake._core.views import DEFAULT_STREAM, View
from opake.exceptions import ConfigurationError, InputTypeError

# These libraries' arrays that have the interface are always on a GPU. Reading it just to see that
# would take time, and would mark opake's own array as shared. JAX's raises for a host array.
_GPU_LIBRARIES = "opake.", "cupy", "numba."


def _library(array: object) -> ModuleType | None:
    if isinstance(array, np.ndarray):
        is_unified = type(array) is not np.ndarray and hasattr(array, "__cuda_ndarray__")
        return _load("unified_arrays") if is_unified else ndarrays
    if is_tensor(array):
        return _load("tensors")
    kind = type(array)
    holder = kind if str(kind.__module__).startswith(_GPU_LIBRARIES) else array
    return _load("cuda_arrays") if hasattr(holder, "__cuda_array_interface__") else None


@functools.cache
def _load(module: str) -> ModuleType:
    # Unlike a look in sys.modules, this waits for another thread that is still importing it.
    return importlib.import_module(f"{__name__}.{module}")


def _known_library(array: object, name: str) -> ModuleType:
    library = _library(array)
    if library is None:
        raise wrong_type(name, "a NumPy array, a torch tensor or a CUDA array", array)
    return library


def _check_aligned(array: View, name: str) -> None:
    """A GPU faults on an access that is not aligned to its size."""
    bits = array.pointer
    if array.strides:
        for length, stride in zip(array.shape, array.strides, strict=True):
            bits |= stride if length > 1 else 0
    if bits % array.type.size:
        raise ConfigurationError(f"{name}'s elements must be aligned to their size on a GPU")


def _described(array: object, name: str, writing: bool) -> View:
    described: View = _known_library(array, name).describe(array, name, writing)
    if len(described.shape) > MAX_AXES:
        raise ConfigurationError(f"{name} may have {MAX_AXES} axes, not {len(described.shape)}")
    if described.device is not None:
        _check_aligned(described, name)
        if described.stream == DEFAULT_STREAM:
            _load("cuda_arrays").leave_default_stream(described, name)
    return described


def readable(array: object, name: str) -> View:
    """Describe an array that will only be read."""
    return _described(array, name, False)


def writable(array: object, name: str = "out", device: object = None) -> View:
    """Describe an array that will be filled. If `device` is given, the array must be there."""
    described = _described(array, name, True)
    if overlaps_itself(described):
        raise ConfigurationError(f"{name} has elements that share memory with each other")
    if device is not None:
        on_gpu, index = device_index(device)
        if on_gpu != (described.device is not None) or index not in (None, described.device):
            actual = "cpu" if described.device is None else f"cuda:{described.device}"
            raise ConfigurationError(f"device is {device!r}, but {name} is on {actual!r}")
    return described


def is_captured(device: int, stream: int) -> bool:
    """Whether a CUDA graph is capturing this stream, or the thread's current one."""
    captured: bool = _load("captures").reaches(device, stream)
    return captured


def gpu_index(device: object) -> int | None:
    """The GPU that `device` names, or None for the host."""
    on_gpu, index = (False, None) if device is None else device_index(device)
    return _load("cuda_arrays").driver.current_index() if on_gpu and index is None else index


def uploaded(array: NDArray[Any], element: ElementType, gpu: int) -> View:
    """A copy of a C-contiguous array, on a GPU."""
    copy: View = _load("cuda_arrays").uploaded(array, element, gpu)
    return copy


def downloaded(array: View) -> NDArray[Any]:
    values: NDArray[Any] = _load("device_array").download(array)
    return values


def allocate(shape: tuple[int, ...], element: ElementType, device: object = None) -> View:
    """A new C-contiguous array: NumPy's on the host, and on a GPU opake's own or CuPy's."""
    if is_cupy_device(device):
        with device:  # type: ignore[attr-defined]
            return writable(sys.modules["cupy"].empty(shape, element.numpy))
    if device is not None:
        on_gpu, index = device_index(device)
        if on_gpu:
            allocated: View = _load("cuda_arrays").allocate(shape, element, index)
            return allocated
    return ndarrays.allocate(shape, element)


def allocate_like(array: View) -> View:
    """A new array of the same library, shape, type and device."""
    library = _known_library(array.owner, "array")
    empty = library.empty_like(array.owner)
    if array.strides is None and is_tensor(empty):  # describing it costs as much as a small draw
        return View(
            empty, empty.data_ptr(), array.shape, None, array.type, array.device, array.stream
        )
    return writable(empty)


def allocate_beside(array: View, shape: tuple[int, ...], element: ElementType) -> View:
    """A new C-contiguous array on the same device, and a tensor if `array` is one."""
    if is_tensor(array.owner):
        return writable(_load("tensors").empty_beside(array.owner, shape, element))
    return allocate(shape, element, None if array.device is None else f"cuda:{array.device}")


def stored_on_host(value: object, name: str) -> NDArray[Any]:
    """Any array or nested sequence as a NumPy array, which may share its memory.

    Its items are as they were stored, so bfloat16 may come as BFLOAT16_BITS.
    """
    if type(value) is np.ndarray and not value.dtype.hasobject:
        return value
    library = _library(value)
    try:
        if library is not None and library is not ndarrays:
            array: NDArray[Any] = library.to_host(value)
            return array
        if hasattr(value, "__array__"):
            value = np.asanyarray(value)  # once only, since it may compute or read a file
        visit_arrays(value, _unmasked_array)
        return np.asarray(value)
    except (LookupError, TypeError, ValueError, RuntimeError) as error:
        raise _unreadable(name, error) from error


def to_host(value: object, name: str) -> NDArray[Any]:
    """Any array or nested sequence as one that NumPy can compute with: bfloat16 is widened."""
    array = stored_on_host(value, name)
    return ndarrays.from_bfloat16(array) if item_type(array.dtype) is TYPES["bfloat16"] else array


def for_checkpoint(array: object, name: str) -> Any:
    """A tensor as it is, since torch saves those on any device, and any other array as NumPy's."""
    return array if is_tensor(array) else to_host(array, name)


def is_foreign_array(value: object) -> bool:
    """Whether it is a tensor or a CUDA array, which NumPy would read even if it had no memory."""
    return _library(value) not in (None, ndarrays)


def check_memory(value: object, name: str) -> None:
    """Refuse a tensor without memory, alone or at any depth of sequences and object arrays.

    Call it on whatever NumPy's own code will read. It leaves masks to NumPy.
    """
    try:
        visit_arrays(value, _stored_array)
    except (LookupError, ValueError, RuntimeError) as error:
        raise _unreadable(name, error) from error


def _stored_array(value: object) -> NDArray[Any] | None:
    if is_tensor(value):
        check_stored(value)
    return None if is_foreign_array(value) else np.asanyarray(value)


def _unmasked_array(value: object) -> NDArray[Any] | None:
    array = _stored_array(value)
    check_unmasked(array, "it")
    return array


def _unreadable(name: str, error: Exception) -> InputTypeError:
    return InputTypeError(f"{name} cannot be read as an array: {error}")
