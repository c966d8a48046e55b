from opake._backends.cpu cimport c_engine as c
from opake.generator._philox cimport Philox4x32


cdef class Vectors:
    cdef object distribution, element
    cdef const c.recipe *recipe
    cdef int type_number

    cdef draw(self, Philox4x32 source, size, count, vector)
    cdef draw_plainly(self, Philox4x32 source, size, count, vector)
