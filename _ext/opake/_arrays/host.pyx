# cython: boundscheck=False, wraparound=False
"""Describes ordinary NumPy arrays and CPU tensors to compiled code.

It passes over anything doubtful. The Python modules beside it then accept that, or say what is wrong.
"""

cimport numpy as cnp
from libc.stdint cimport int64_t, uintptr_t
from libc.stdlib cimport llabs

import sys

import numpy as np

from opake._core.dtypes import element_type

cnp.import_array()


cdef class Torch:
    """The parts of torch that are used here, since looking them up costs as much as calling them."""

    cdef object Tensor, Parameter, is_grad_enabled, forward_ad, tracing_state, dispatch_modes, increment_version
    cdef dict elements

    def __init__(self, module):
        self.Tensor, self.Parameter, self.elements = module.Tensor, module.nn.Parameter, {}
        self.is_grad_enabled, self.forward_ad = module.is_grad_enabled, module.autograd.forward_ad
        self.tracing_state, self.dispatch_modes = module._C._get_tracing_state, module._C._len_torch_dispatch_stack
        self.increment_version = module._C._increment_version


cdef list LOADED = []


cdef Torch torch_for(value):
    """None unless `value` is a tensor, and not of a subclass that could keep its items elsewhere."""
    if not LOADED:
        if "torch" not in sys.modules:
            return None
        LOADED.append(Torch(sys.modules["torch"]))
    cdef Torch torch = LOADED[0]
    return torch if type(value) is torch.Tensor or type(value) is torch.Parameter else None


cdef describe(array, host_array *to, bint writing):
    """Returns what keeps the memory alive, or None if the array is passed over."""
    cdef Torch torch
    if cnp.PyArray_CheckExact(array):
        owner = describe_ndarray(array, to, writing)
    else:
        torch = torch_for(array)
        owner = None if torch is None else describe_tensor(torch, array, to, writing)
    return None if owner is None or (writing and may_overlap_itself(to)) else owner


cdef describe_ndarray(cnp.ndarray array, host_array *to, bint writing):
    cdef int axis
    to.ndim, to.size = cnp.PyArray_NDIM(array), 1
    if to.ndim > MOST_AXES or (writing and not cnp.PyArray_ISWRITEABLE(array)):
        return None
    for axis in range(to.ndim):
        to.shape[axis], to.strides[axis] = cnp.PyArray_DIM(array, axis), cnp.PyArray_STRIDE(array, axis)
        to.size *= to.shape[axis]
    to.data, to.kind, to.itemsize = cnp.PyArray_BYTES(array), array.descr.kind, cnp.PyArray_ITEMSIZE(array)
    to.swapped = cnp.PyArray_ISBYTESWAPPED(array)
    if to.kind == c'V' and array.dtype.type.__name__ == "bfloat16":
        to.kind = c'B'
    return array


cdef describe_tensor(Torch torch, tensor, host_array *to, bint writing):
    if not tensor.is_cpu or tensor.is_neg() or torch.dispatch_modes():
        return None
    if writing and tensor.is_inference() and not sys.modules["torch"].is_inference_mode_enabled():
        return None
    dtype = tensor.dtype
    code = torch.elements.get(dtype)
    if code is None:
        element = element_type(dtype)
        code = torch.elements[dtype] = ord(element.letter) << 4 | element.size
    to.kind, to.itemsize = <int>code >> 4, <int>code & 15
    if to.kind in b"fB" and is_tracked(torch, tensor):
        return None
    cdef tuple shape = <tuple>tensor.shape, strides = tensor.stride() if shape else ()
    cdef int axis
    to.ndim, to.size, to.swapped = len(shape), 1, False
    # Under torch.jit.trace a length is a tensor, which is quicker to see than to ask about.
    if to.ndim > MOST_AXES or (type(shape[0]) is not int if shape else torch.tracing_state()):
        return None
    for axis in range(to.ndim):
        to.shape[axis], to.strides[axis] = shape[axis], <int64_t>strides[axis] * to.itemsize
        to.size *= to.shape[axis]
    # A freed storage keeps its tensor's shape. `lacks_memory` in _core/unreadable.py is this test.
    storage, to.data = tensor.untyped_storage(), <char *><uintptr_t>tensor.data_ptr()
    cdef uintptr_t start = <uintptr_t>tensor.storage_offset() * to.itemsize
    cdef uintptr_t end = start + bounds_of(to).end - <uintptr_t>to.data
    return None if to.size and (<uintptr_t>to.data <= start or end > <uintptr_t>storage.nbytes()) else storage


cdef bint is_tracked(Torch torch, tensor) except -1:
    """Whether autograd may need to know what becomes of a tensor."""
    return (tensor.requires_grad and torch.is_grad_enabled()) or torch.forward_ad._current_level >= 0


cdef empty_like(array):
    return np.empty_like(array) if cnp.PyArray_CheckExact(array) else sys.modules["torch"].empty_like(array)


cdef note_write(array):
    """Tells autograd that a tensor which was described is about to change."""
    if not cnp.PyArray_CheckExact(array):
        (<Torch>LOADED[0]).increment_version((array,))


cdef struct byte_bounds:
    uintptr_t start, end


cdef byte_bounds bounds_of(const host_array *array) noexcept:
    cdef byte_bounds bounds = byte_bounds(<uintptr_t>array.data, <uintptr_t>array.data + array.itemsize)
    cdef int axis
    for axis in range(array.ndim):
        if array.strides[axis] < 0:
            bounds.start += <uintptr_t>(array.shape[axis] - 1) * array.strides[axis]
        else:
            bounds.end += <uintptr_t>(array.shape[axis] - 1) * array.strides[axis]
    return bounds


cdef bint may_overlap_itself(const host_array *array) noexcept:
    """No elements overlap if each axis steps past all that the axes with shorter steps cover."""
    cdef int axis, other
    cdef uintptr_t covered
    for axis in range(array.ndim):
        covered = array.itemsize
        for other in range(array.ndim):
            if other != axis and llabs(array.strides[other]) <= llabs(array.strides[axis]):
                covered += <uintptr_t>llabs(array.strides[other]) * (array.shape[other] - 1)
        if array.size and array.shape[axis] > 1 and <uintptr_t>llabs(array.strides[axis]) < covered:
            return True
    return False


cdef bint may_collide(const host_array *written, const host_array *read) noexcept:
    """Whether writing one element could change what is read for another."""
    cdef int axis
    cdef bint alike = written.data == read.data and written.itemsize == read.itemsize and written.ndim == read.ndim
    for axis in range(written.ndim if alike else 0):
        alike &= written.shape[axis] == read.shape[axis] and written.strides[axis] == read.strides[axis]
    cdef byte_bounds first = bounds_of(written), second = bounds_of(read)
    return not alike and first.start < second.end and second.start < first.end
