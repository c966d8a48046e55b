# What both generators' compiled paths ask about their arguments.
cimport numpy as cnp

from opake._backends.cpu cimport small_jobs as small


cdef inline bint names_type(dtype):
    """Whether it is safe to look up. Anything else may not hash, or may equal a name by mistake."""
    return type(dtype) is str or type(dtype) is type or isinstance(dtype, cnp.dtype)


cdef inline cnp.ndarray new_array(size, cnp.dtype dtype, empty):
    """`empty` is NumPy's, which this file cannot import."""
    cdef cnp.npy_intp length
    if type(size) is int and 0 <= size <= small.LARGEST_SMALL:
        length = size
        return cnp.PyArray_SimpleNew(1, &length, dtype.type_num)
    return empty(size, dtype)


cdef inline bint has_plain_rows(x):
    """Whether shuffling `x` only swaps runs of bytes."""
    return (cnp.PyArray_CheckExact(x) and cnp.PyArray_ISWRITEABLE(x) and cnp.PyArray_NBYTES(x) > 0
            and (cnp.PyArray_NDIM(x) == 1 or (cnp.PyArray_NDIM(x) and cnp.PyArray_IS_C_CONTIGUOUS(x))))
