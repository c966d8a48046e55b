# The declarations of _ext/sequential. Each header explains its own.
from libc.stdint cimport uint32_t, uint64_t

from opake._backends.cpu.c_engine cimport block_counter, fill_job, kernel_table, transform_id, word_source

cdef extern from "sequential/stream.h" nogil:
    enum: BATCH_WORDS, TABLE_COUNT

    ctypedef struct word_stream:
        uint32_t cursor, filled, spare
        uint32_t tabled[TABLE_COUNT]
        void *tables
        const kernel_table *kernels
        uint32_t buffer[BATCH_WORDS]
        block_counter at
        uint64_t seed
        word_source source

    void stream_open(word_stream *s, const kernel_table *kernels, uint64_t seed, uint64_t offset)
    void stream_seek(word_stream *s, uint64_t block, uint32_t word)
    uint64_t stream_block(const word_stream *s)
    uint32_t stream_word(const word_stream *s)
    uint32_t stream_refill(word_stream *s)
    int stream_spare(const word_stream *s)
    void stream_keep_spare(word_stream *s, int width)
    int stream_seek_group(word_stream *s, transform_id transform)
    void stream_pass(word_stream *s, transform_id transform, uint64_t count)
    void stream_reserve(word_stream *s, transform_id transform, uint64_t count, fill_job *job)
    uint32_t stream_next32(void *state)
    uint64_t stream_next64(void *state)
    uint64_t stream_next_raw(void *state)
    double stream_next_double(void *state)

cdef extern from "sequential/lognormal.h" nogil:
    void exponentiate_exactly(const kernel_table *kernels, size_t count, double *values)
