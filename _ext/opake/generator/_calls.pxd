cimport cython

from opake._planning.reader cimport Reader
from opake.generator._philox cimport Philox4x32


@cython.final
cdef class Calls:
    cdef object method
    cdef Reader reader
    cdef tuple fixed
    cdef int count
    cdef bint has_numpys_out

    cdef draw(self, generator, size, dtype, out, first=*, second=*, third=*, device=*)
    cdef draw_on(self, Philox4x32 source, size, dtype, out, first, second, third, device)


cdef Philox4x32 philox_of(generator)
cdef exponentiated(normals)
