# Reads integers and shapes. Each function gives False for a value that it does not take.
cimport numpy as cnp
from cpython.long cimport PyLong_AsLongLongAndOverflow, PyLong_AsUnsignedLongLongMask
from cpython.number cimport PyNumber_Index
from libc.stdint cimport INT64_MAX, int64_t

from opake._arrays.host cimport MOST_AXES

cdef extern from "numpy/arrayscalars.h":
    """
    #define is_numpy_integer(x) (PyArray_IsScalar(x, Integer) && !PyArray_IsScalar(x, Timedelta))
    #define MOST_ELEMENTS ((int64_t)1 << 56)
    """
    ctypedef long long int128 "__int128"
    bint is_numpy_integer(object)
    const int64_t MOST_ELEMENTS

cdef struct lengths:
    int ndim
    int64_t size
    # The product of the lengths that are not 0, which NumPy limits even in an empty array.
    int64_t extent
    cnp.npy_intp shape[MOST_AXES + 1]


cdef inline bint read_bound(value, int128 *to) except -1:
    """An integer from -2**63 to 2**64."""
    cdef int overflow = 0
    if type(value) is not int:
        if not is_numpy_integer(value):
            return False
        value = PyNumber_Index(value)
    to[0] = PyLong_AsLongLongAndOverflow(value, &overflow)
    if overflow > 0 and value <= 0x10000000000000000:
        to[0] = <int128>(PyLong_AsUnsignedLongLongMask(value) - 1) + 1
        return True
    return overflow == 0


cdef inline bint read_integer(value, int64_t *to) except -1:
    cdef int128 wide
    if not read_bound(value, &wide) or wide > INT64_MAX:
        return False
    to[0] = <int64_t>wide
    return True


cdef inline void clear_lengths(lengths *to) noexcept:
    to.ndim, to.size, to.extent = 0, 1, 1


cdef inline bint add_length(lengths *to, int64_t length) noexcept:
    if length < 0 or <int128>to.extent * length > MOST_ELEMENTS:
        return False
    to.shape[to.ndim] = length
    to.ndim += 1
    to.size *= length
    to.extent *= length or 1
    return True


cdef inline bint read_shape(value, lengths *to) except -1:
    cdef int64_t length
    clear_lengths(to)
    if type(value) is not int and cnp.PyArray_CheckExact(value) and cnp.PyArray_ISINTEGER(value):
        if cnp.PyArray_SIZE(value) > MOST_AXES or cnp.PyArray_NDIM(value) > 1:
            return False
        value = value.tolist()
    if not isinstance(value, (tuple, list)):
        return read_integer(value, &length) and add_length(to, length)
    for item in value:
        if to.ndim == MOST_AXES or not (read_integer(item, &length) and add_length(to, length)):
            return False
    return True
