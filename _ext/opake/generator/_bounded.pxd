cimport numpy as cnp

from opake.generator._philox cimport Philox4x32


cdef usual_integers(Philox4x32 source, low, high, size, dtype, endpoint)
cdef next_bytes(Philox4x32 source, Py_ssize_t length)
cpdef shuffle_rows(Philox4x32 source, cnp.ndarray rows)
cdef bint shuffle_if_simple(Philox4x32 source, x) except -1
cdef usual_choice(Philox4x32 source, a, size)
