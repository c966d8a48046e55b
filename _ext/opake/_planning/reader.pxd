from cpython.ref cimport PyObject
from libc.stdint cimport int64_t

from opake._backends.cpu cimport c_engine as c

# Tells a checked job where its `count` elements lie in a stream. False if `source` is not one.
ctypedef bint (*placer)(object source, c.fill_job *job, int64_t count) except -1

cdef struct arguments:
    PyObject *shape
    PyObject *dtype
    PyObject *offset
    PyObject *region
    PyObject *out
    PyObject *parameters[c.MOST_OPERANDS]


cdef class ResultType:
    cdef const c.recipe *recipe
    cdef object element, dtype


cdef class Reader:
    cdef object distribution, convert, new_tensor
    cdef dict result_types
    cdef ResultType usual_type
    cdef bint is_bound[c.MOST_OPERANDS]
    cdef c.bit_range limits[c.MOST_OPERANDS]
    cdef bint follows_numpy

    cdef draw(self, placer place, source, const arguments *given)
    cdef ResultType result_type(self, dtype)
