from libc.stdint cimport uint64_t

from opake._backends.cpu cimport c_engine as c
from opake.generator._philox cimport Philox4x32

cdef enum:
    MOST_PARAMETERS = 3


cdef class ElementWise:
    cdef object method, element
    cdef const c.recipe *recipe
    cdef int type_number
    # Between these bits, an operand surely keeps the rules that NumPy adds to the formula's.
    cdef uint64_t lowest[MOST_PARAMETERS]
    cdef uint64_t highest[MOST_PARAMETERS]

    cdef draw(self, Philox4x32 source, size, first, second, third)
    cdef draw_plainly(self, Philox4x32 source, size, first, second, third)
    cdef bint are_plain(self, const c.fill_job *job, size_t count) noexcept
    cdef draw_one(self, Philox4x32 source, c.fill_job *job)
