"""Numba's arrays, CuPy's, opake's own, and anything else with ``__cuda_array_interface__``."""

import operator
import sys
from typing import Any

from numpy.typing import NDArray

from opake._arrays import captures
from opake._arrays.device_array import NO_NEW_ARRAYS, DeviceArray, download
from opake._arrays.overlap import byte_bounds
from opake._core import cuda_driver as driver
from opake._core.dtypes import TYPES, ElementType, element_type
from opake._core.native import address
from opake._core.views import DEFAULT_STREAM, View, row_major
from opake.exceptions import ConfigurationError, InputTypeError

_BY_TYPESTR = {each.numpy.str: each for name, each in TYPES.items() if name != "bfloat16"}


def describe(array: Any, name: str, writing: bool) -> View:
    if isinstance(array, DeviceArray):
        return array._view()
    device = None
    if _is_cupy(array):
        device = array.device.id
        # CuPy names the stream of the current GPU rather than of the array's, or may name none.
        with array.device:
            interface = array.__cuda_array_interface__
            if "stream" not in interface:
                interface["stream"] = sys.modules["cupy"].cuda.get_current_stream().ptr
    else:
        if hasattr(array, "block_until_ready"):  # JAX names no stream, and does not wait by itself.
            array.block_until_ready()
        interface = array.__cuda_array_interface__
    try:
        pointer, read_only = interface["data"]
        pointer = operator.index(pointer)
        stream = operator.index(interface.get("stream") or DEFAULT_STREAM)
        shape = tuple(map(operator.index, interface["shape"]))
        # Numba's interface calls a broadcast array contiguous.
        strides = array.strides if _is_numba(array) else interface.get("strides")
        strides = None if strides is None else tuple(map(operator.index, strides))
        # bfloat16 has no typestr of its own.
        element = _BY_TYPESTR.get(interface["typestr"])
        dtype = None if element else getattr(array, "dtype", interface["typestr"])
    except (KeyError, TypeError, ValueError) as error:
        raise InputTypeError(f"{name}'s __cuda_array_interface__ is malformed: {error!r}") from None
    element = element or element_type(dtype, f"{name}'s dtype")
    if min(shape, default=0) < 0 or (strides is not None and len(strides) != len(shape)):
        raise InputTypeError(f"{name} has an impossible shape {shape} or strides {strides}")
    if not 0 <= stream < 2**64:
        raise InputTypeError(f"{name}'s stream is not a handle")
    if interface.get("mask") is not None:
        raise InputTypeError(f"{name} must not be a masked array")
    if writing and read_only:
        raise ConfigurationError(f"{name} is read-only")
    if strides is not None and strides == row_major(shape, element.size):
        strides = None
    described = View(array, pointer, shape, strides, element, device, stream)
    if device is None:
        described.device = driver.current_index() if 0 in shape else _device_of(described, name)
    return described


def leave_default_stream(array: View, name: str) -> None:
    """No graph can capture the default stream, so during a capture its work goes to the graph's."""
    with driver.device(array.device) as device:
        if stream := captures.current(device):
            array.stream = stream
            if isinstance(array.owner, DeviceArray):
                array.owner._shared = True  # a replay may run on any stream
        elif device.is_captured(DEFAULT_STREAM):
            raise ConfigurationError(
                f"{name} is on the default stream, which cannot be used while a CUDA graph "
                "captures a blocking stream"
            )


def allocate(shape: tuple[int, ...], element: ElementType, index: int | None) -> View:
    device = driver.device(driver.current_index() if index is None else index)
    return DeviceArray(shape, element, device)._view()


def uploaded(array: NDArray[Any], element: ElementType, index: int) -> View:
    captures.refuse(index, DEFAULT_STREAM, driver.NO_UPLOADS)
    copy = allocate(array.shape, element, index)
    with driver.device(index) as device:
        device.upload(copy.pointer, address(array), array.nbytes, copy.stream)
    return copy


def empty_like(array: Any) -> Any:
    """The interface has no way to allocate, so an unknown library's array gets one of opake's."""
    if _is_cupy(array):
        with array.device:
            return sys.modules["cupy"].empty_like(array)
    like = describe(array, "array", False)
    assert like.device is not None
    captures.refuse(like.device, like.stream, NO_NEW_ARRAYS)
    if _is_numba(array):
        cuda = sys.modules["numba.cuda"]
        with cuda.gpus[like.device]:
            return cuda.device_array(like.shape, array.dtype, stream=array.stream)
    return allocate(like.shape, like.type, like.device).owner


def to_host(array: Any) -> NDArray[Any]:
    return download(describe(array, "the array", False))


def _is_cupy(array: object) -> bool:
    return "cupy" in sys.modules and isinstance(array, sys.modules["cupy"].ndarray)


def _is_numba(array: object) -> bool:
    return hasattr(array, "__cuda_ndarray__")


def _device_of(array: View, name: str) -> int:
    start, end = byte_bounds(array)
    index = driver.index_of(start) if start > 0 and end < 2**64 else None
    if index is None or driver.index_of(end - 1) != index:
        raise ConfigurationError(f"{name} does not lie in a GPU's memory")
    return index
