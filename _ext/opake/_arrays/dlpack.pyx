"""Exports GPU memory through DLPack. A consumer may let go from any thread, or while Python exits."""

from cpython.pycapsule cimport PyCapsule_Destructor, PyCapsule_New
from cpython.ref cimport Py_DECREF, Py_INCREF, PyObject
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t, uintptr_t
from libc.stdlib cimport calloc, free

from opake._core.views import row_major

cdef extern from "Python.h":
    bint Py_IsInitialized() nogil
    bint is_valid "PyCapsule_IsValid"(PyObject *capsule, const char *name)
    void *pointer_in "PyCapsule_GetPointer"(PyObject *capsule, const char *name)

CUDA = 2
cdef dict TYPE_CODES = {"i": 0, "u": 1, "f": 2, "B": 4, "b": 6}

# The next three have the layouts of DLPack's DLTensor, DLManagedTensor and DLManagedTensorVersioned.
cdef struct tensor:
    void *data
    int32_t device_type, device_index, ndim
    uint8_t type_code, bits
    uint16_t lanes
    int64_t *shape
    int64_t *strides
    uint64_t byte_offset

cdef struct unversioned:
    tensor described
    void *context
    void (*delete_it)(unversioned *) noexcept nogil

cdef struct versioned:
    uint32_t major, minor
    void *context
    void (*delete_it)(versioned *) noexcept nogil
    uint64_t flags
    tensor described

cdef struct export:
    unversioned old
    versioned new_form
    PyObject *owner
    int64_t shape[64]
    int64_t strides[64]


cdef void release(export *held) noexcept nogil:
    if Py_IsInitialized():
        with gil:
            Py_DECREF(<object>held.owner)
    free(held)


cdef void release_unversioned(unversioned *managed) noexcept nogil:
    release(<export *>managed.context)


cdef void release_versioned(versioned *managed) noexcept nogil:
    release(<export *>managed.context)


cdef void release_unless_taken(PyObject *capsule) noexcept:
    """A consumer renames the capsule that it takes."""
    if is_valid(capsule, "dltensor"):
        release_unversioned(<unversioned *>pointer_in(capsule, "dltensor"))
    elif is_valid(capsule, "dltensor_versioned"):
        release_versioned(<versioned *>pointer_in(capsule, "dltensor_versioned"))


def capsule(array, max_version):
    """A capsule for a C-contiguous array, which keeps the array's owner alive."""
    cdef bint is_versioned = max_version is not None and max_version[0] >= 1
    cdef tensor described = tensor(<void *><uintptr_t>array.pointer, CUDA, array.device, len(array.shape),
                                   TYPE_CODES[array.type.letter], 8 * array.type.size, 1, NULL, NULL, 0)
    cdef export *held = <export *>calloc(1, sizeof(export))
    if held == NULL:
        raise MemoryError
    for axis, (length, stride) in enumerate(zip(array.shape, row_major(array.shape))):
        held.shape[axis], held.strides[axis] = length, stride
    described.shape, described.strides = held.shape, held.strides
    held.old = unversioned(described, held, release_unversioned)
    held.new_form = versioned(1, 0, held, release_versioned, 0, described)
    owner = array.owner
    Py_INCREF(owner)
    held.owner = <PyObject *>owner
    if is_versioned:
        return PyCapsule_New(&held.new_form, "dltensor_versioned", <PyCapsule_Destructor>release_unless_taken)
    return PyCapsule_New(&held.old, "dltensor", <PyCapsule_Destructor>release_unless_taken)
