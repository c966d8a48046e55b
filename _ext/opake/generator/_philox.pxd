from libc.stdint cimport uint64_t

from opake._backends.cpu.c_engine cimport fill_job, recipe, transform_id
from opake.generator.c_stream cimport word_stream
from opake.generator.numpy_classes cimport BitGenerator

cdef extern from "kernels/interface.h":
    # A formula's element lies as this transform's does: on a pair of positions, the first even.
    const transform_id ONE_PAIR "EXPONENTIAL_64"


cdef class Philox4x32(BitGenerator):
    cdef word_stream stream
    # The lock's methods. A `with` statement would look them up for each draw.
    cdef object acquire, release

    cdef uint64_t reserve(self, transform_id transform, uint64_t count, fill_job *job) except? 0


cdef inline transform_id transform_of(const recipe *drawn) noexcept nogil:
    """The transform whose elements take the same positions as the recipe's."""
    return ONE_PAIR if drawn.program or drawn.vector else drawn.transform
