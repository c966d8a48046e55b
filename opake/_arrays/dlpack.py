"""Exports GPU memory through DLPack.

A consumer may release a tensor from any thread, or while Python exits, which only C code can serve
safely. So NumPy makes the capsule, for an array over the same addresses that nothing ever reads,
and the two fields that NumPy gets wrong are then corrected.
"""

import ctypes
from types import SimpleNamespace
from typing import Any

import numpy as np

from opake._core.views import View

CUDA = 2
_BFLOAT = 4

# A versioned tensor comes after a version, a context, a deleter and flags.
_TENSOR_OFFSETS = {b"dltensor": 0, b"dltensor_versioned": 32}

_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class _TensorStart(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("type_code", ctypes.c_uint8),
    )


def capsule(array: View, max_version: tuple[int, int] | None) -> Any:
    """A capsule for a C-contiguous array, which keeps the array's owner alive."""
    is_bfloat16 = array.type.name == "bfloat16"
    interface = {
        "version": 3,
        "data": (array.pointer, False),
        "shape": array.shape,
        "typestr": "<u2" if is_bfloat16 else array.type.numpy.str,
    }
    unread = np.asarray(SimpleNamespace(__array_interface__=interface, owner=array.owner))
    try:
        exported = unread.__dlpack__(max_version=max_version)
    except TypeError:  # NumPy 2.0 has only the unversioned form, which every consumer takes
        exported = unread.__dlpack__()
    name = _capsule_name(exported)
    tensor = _TensorStart.from_address(_capsule_pointer(exported, name) + _TENSOR_OFFSETS[name])
    tensor.device_type, tensor.device_id = CUDA, array.device
    if is_bfloat16:
        tensor.type_code = _BFLOAT
    return exported
