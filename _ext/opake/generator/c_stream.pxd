# The declarations of _ext/sequential. Each header explains its own.
from libc.stdint cimport uint32_t, uint64_t

from opake._backends.cpu.c_engine cimport block_counter, kernel_table, word_source

cdef extern from "sequential/stream.h" nogil:
    ctypedef struct word_stream:
        block_counter at
        uint64_t seed
        word_source source

    void stream_open(word_stream *s, const kernel_table *kernels, uint64_t seed, uint64_t offset)
    void stream_seek(word_stream *s, uint64_t block, uint32_t word)
    uint64_t stream_block(const word_stream *s)
    uint32_t stream_word(const word_stream *s)
    uint32_t stream_next32(void *state)
    uint64_t stream_next64(void *state)
    uint64_t stream_next_raw(void *state)
    double stream_next_double(void *state)

cdef extern from "sequential/lognormal.h" nogil:
    void exponentiate_exactly(const kernel_table *kernels, size_t count, double *values)
