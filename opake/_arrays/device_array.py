"""The array that ``device="cuda"`` returns, and copies from any GPU array to the host."""

import importlib
import math
import sys
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from opake._arrays import captures, dlpack
from opake._arrays.device_memory import memory_of
from opake._arrays.ndarrays import from_bfloat16
from opake._arrays.overlap import byte_bounds
from opake._core import cuda_driver as driver
from opake._core.checks import integer_between
from opake._core.dtypes import BFLOAT16_BITS, ElementType
from opake._core.native import address
from opake._core.views import DEFAULT_STREAM, View

# Nothing would keep its memory for as long as the graph may write to it.
NO_NEW_ARRAYS = "a CUDA graph cannot capture a new array; make one first, and fill it in place"


class DeviceArray:
    """A C-contiguous array on a GPU, whose work is ordered on the default stream.

    It does no arithmetic. ``torch.from_dlpack`` and ``cupy.from_dlpack`` wrap it without a copy,
    and a Numba kernel takes it as it is.
    """

    __slots__ = ("__weakref__", "_device", "_pointer", "_shape", "_shared", "_size", "_type")

    def __init__(self, shape: tuple[int, ...], element: ElementType, device: driver.Device) -> None:
        self._shape, self._type, self._device = shape, element, device
        self._pointer, self._shared = 0, False
        self._size = max(math.prod(shape), 1) * element.size
        captures.refuse(device.index, DEFAULT_STREAM, NO_NEW_ARRAYS)
        self._pointer = memory_of(device).allocate(self._size)

    def __del__(self, is_finalizing: Any = sys.is_finalizing) -> None:
        if self._pointer and not is_finalizing():
            memory_of(self._device).release(self._pointer, self._size, self._shared)

    @property
    def shape(self) -> tuple[int, ...]:
        """The length of each axis."""
        return self._shape

    @property
    def dtype(self) -> np.dtype[Any]:
        """The NumPy type. Naming bfloat16 takes the `bfloat16` extra."""
        return self._type.numpy

    @property
    def device(self) -> str:
        """The GPU, as ``"cuda:N"``."""
        return f"cuda:{self._device.index}"

    def copy_to_host(self) -> NDArray[Any]:
        """Wait for the values, and return them as a NumPy array. bfloat16 comes as float32."""
        values = download(self._view())
        return from_bfloat16(values) if values.dtype == BFLOAT16_BITS else values

    @property
    def ndim(self) -> int:
        """How many axes it has."""
        return len(self._shape)

    def __len__(self) -> int:
        return len(np.empty(self._shape, "V0"))

    # Python's own answers would be silently wrong, so these wait for the values.
    def __bool__(self) -> bool:
        return bool(self.copy_to_host())

    def __int__(self) -> int:
        return int(self.copy_to_host())

    def __float__(self) -> float:
        return float(self.copy_to_host())

    def __eq__(self, other: object) -> Any:
        return self.copy_to_host() == other

    def __ne__(self, other: object) -> Any:
        return self.copy_to_host() != other

    __hash__ = object.__hash__

    def _view(self) -> View:
        index = self._device.index
        return View(self, self._pointer, self._shape, None, self._type, index, DEFAULT_STREAM)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("an array on a GPU cannot reach NumPy without a copy")
        return np.asarray(self.copy_to_host(), dtype)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        self._shared = True
        return {
            "version": 3,
            "data": (0 if 0 in self._shape else self._pointer, False),
            "shape": self._shape,
            "strides": None,
            "typestr": "<V2" if self._type.name == "bfloat16" else self._type.numpy.str,
            "stream": DEFAULT_STREAM,
        }

    def __jax_array__(self) -> Any:
        """JAX prefers this to the interface above, through which it would keep no reference."""
        return importlib.import_module("jax.dlpack").from_dlpack(self)

    def __dlpack_device__(self) -> tuple[int, int]:
        return dlpack.CUDA, self._device.index

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        if copy or (dl_device is not None and tuple(dl_device) != self.__dlpack_device__()):
            raise BufferError(f"this array can only be shared as it is, on {self.device!r}")
        if stream is not None and stream != -1:  # -1 asks for no ordering
            # cuda.core hands over a CUstream rather than an integer.
            handle = integer_between(int(stream), "stream", 0, 2**64 - 1)
            with self._device as device:
                if handle > DEFAULT_STREAM and any(
                    map(device.is_captured, (handle, DEFAULT_STREAM))
                ):
                    raise BufferError("share this array before a CUDA graph's capture begins")
                device.order(DEFAULT_STREAM, handle or DEFAULT_STREAM)
        self._shared = True
        return dlpack.capsule(self._view(), max_version)

    def __reduce__(self) -> NoReturn:
        raise TypeError("an array on a GPU cannot be pickled or copied; use copy_to_host()")

    def __repr__(self) -> str:
        return f"<opake array of shape {self._shape}, {self._type.name}, on {self.device}>"


def download(array: View) -> NDArray[Any]:
    dtype = BFLOAT16_BITS if array.type.name == "bfloat16" else array.type.numpy
    if 0 in array.shape:
        values = np.empty(array.shape, dtype)
    else:
        assert array.device is not None
        captures.refuse(
            array.device, array.stream, "a CUDA graph cannot capture a copy to the host"
        )
        start, end = byte_bounds(array)
        memory = np.empty(end - start, np.uint8)
        with driver.device(array.device) as device:
            device.download(address(memory), start, memory.size, array.stream)
        values = np.ndarray(array.shape, dtype, memory, array.pointer - start, array.strides)
    return values
