cimport numpy as cnp
from libc.stdint cimport uint64_t

from opake.generator._philox cimport Philox4x32


cdef write_integers(Philox4x32 source, uint64_t low, uint64_t range, int size, size_t count, char *out)
cdef plainly_between(Philox4x32 source, low, high, bint endpoint)
cpdef shuffle_rows(Philox4x32 source, cnp.ndarray rows)
cdef shuffle_list(Philox4x32 source, list items)
