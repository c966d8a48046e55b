# The C engine's declarations. Each header explains its own.
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int64_t, uint32_t, uint64_t, uintptr_t

cdef enum:
    WORTH_RELEASING_GIL = 4096  # elements

cdef extern from "kernels.h" nogil:
    enum: GRANULE, BATCH_WORDS

    ctypedef enum transform_id:
        BITS_32, BITS_64, UNIFORM_FLOAT16, UNIFORM_BFLOAT16, UNIFORM_32, UNIFORM_64
        NORMAL_32, NORMAL_64, EXPONENTIAL_32, EXPONENTIAL_64, BERNOULLI_32, BERNOULLI_64
        INTEGERS_32, INTEGERS_64, WIDE_INTEGERS_64

    ctypedef enum storage_id:
        AS_WORKING, AS_FLOAT16, AS_BFLOAT16, AS_LOW_16, AS_LOW_8

    ctypedef struct philox_key:
        pass

    ctypedef struct philox_counter:
        uint64_t block, offset

    ctypedef struct kernel_table:
        const char *name

    const kernel_table *supported_kernels(int rank)
    void philox_schedule(uint64_t seed, philox_key *key)
    int words_per_element(transform_id transform)
    int working_size(transform_id transform)

cdef extern from "fill.h" nogil:
    enum: OUT, INDEX, OFFSET, FIRST, SECOND, OPERAND_COUNT, MAX_AXES

    ctypedef struct fill_axis:
        int64_t length
        int64_t stride[OPERAND_COUNT]

    ctypedef struct fill_job:
        const kernel_table *kernels
        transform_id transform
        storage_id storage
        philox_key key
        uint64_t block
        int shift
        uint64_t start[OPERAND_COUNT]
        bint is_array[OPERAND_COUNT]
        bint has_parameters, first_is_addend
        int axis_count
        fill_axis axes[MAX_AXES]

    int stored_size(const fill_job *job)
    void fill(const fill_job *job, int64_t begin, int64_t end)

cdef extern from "tiles.h" nogil:
    ctypedef struct tiling:
        int64_t count

    tiling plan_tiles(fill_job *job)
    void fill_tile(const fill_job *job, const tiling *tiles, int64_t number)

cdef extern from "float_mode.h" nogil:
    ctypedef struct float_mode:
        pass

    float_mode enter_ieee_mode()
    void leave_ieee_mode(float_mode saved)

cdef extern from "pages.h" nogil:
    void prefer_huge_pages(uintptr_t start, size_t size)

cdef extern from "sharing.h" nogil:
    ctypedef struct shared_task:
        void (*do_chunk)(void *context, int64_t begin, int64_t count) noexcept nogil
        void *context
        int64_t size, unit
        int most_helpers

    void start_sharing(shared_task *task, int most_helpers)
    bint do_chunks(shared_task *task, int chunks)
    bint stop_sharing(shared_task *task)

cdef extern from "sampling.h" nogil:
    void permute(const kernel_table *kernels, uint64_t seed, uint64_t offset, uint64_t n,
                 uint64_t first, int64_t step, size_t count, uint64_t *out)
    void exponentiate_exactly(const kernel_table *kernels, size_t count, double *values)
    bint accumulate_weights(const kernel_table *kernels, const void *logits, int logit_size,
                            size_t classes, double *sums)
    void pick_classes(const double *sums, size_t classes, const double *uniforms, size_t count,
                      int64_t *out)

cdef extern from "stream.h" nogil:
    enum: SMALL_DRAW

    ctypedef struct word_stream:
        philox_counter at
        uint64_t seed

    void stream_open(word_stream *s, const kernel_table *kernels, uint64_t seed, uint64_t offset)
    void stream_seek(word_stream *s, uint64_t block, uint32_t word)
    uint64_t stream_block(const word_stream *s)
    uint32_t stream_word(const word_stream *s)
    uint32_t stream_next32(void *state)
    uint64_t stream_next64(void *state)
    uint64_t stream_next_raw(void *state)
    double stream_next_double(void *state)
    void stream_draw(word_stream *s, transform_id transform, const uint64_t *parameters,
                     size_t skip, size_t count, void *out)
    size_t stream_integers(word_stream *s, uint64_t low, uint64_t range, int size, size_t count,
                           size_t quota, char *out)
    void stream_shuffle(word_stream *s, char *items, size_t size, ptrdiff_t stride, uint32_t top,
                        uint32_t bottom)
