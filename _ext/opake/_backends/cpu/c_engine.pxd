# The C engine's declarations. Each header explains its own.
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t

cdef enum:
    WORTH_RELEASING_GIL = 4096  # elements

cdef extern from "kernels/interface.h" nogil:
    enum: GRANULE, MOST_OPERANDS, MOST_SETUP_VALUES, MOST_KEY_WORDS
    const uint64_t SWITCH_FLAG, COARSE_FLAG

    ctypedef enum cipher_id:
        PHILOX, CHACHA20

    ctypedef enum transform_id:
        BITS_32, NORMAL_32, NORMAL_64, EXPONENTIAL_32, EXPONENTIAL_64

    ctypedef struct word_source:
        pass

    ctypedef struct block_counter:
        uint64_t block, offset

    ctypedef struct item_format:
        char kind
        uint8_t size
        bint swapped

    ctypedef bint (*transform_kernel)(const uint32_t *words, size_t count, const void *first, const void *second,
                                      void *out) noexcept nogil

    ctypedef struct kernel_table:
        transform_kernel *transform
        const char *name
        void (*read_items)(item_format format, bint as_reals, const char *start, int64_t stride, size_t count,
                           uint64_t *values) noexcept nogil

    const kernel_table *supported_kernels(int rank)
    const kernel_table *kernels_amid_scalar_code(const kernel_table *usual)
    void source_open(word_source *source, cipher_id cipher, const uint64_t *key)
    int words_per_element(transform_id transform)

cdef extern from "engine/recipe.h" nogil:
    enum: SHARES

    ctypedef struct recipe:
        const char *distribution
        const char *type
        item_format format
        int operand_count, setup_count
        bint is_real[MOST_OPERANDS]
        uint8_t parameter[MOST_OPERANDS]
        uint64_t (*check)(const uint64_t *operands) noexcept nogil
        void (*set_up)(const uint64_t *operands, uint64_t *setup) noexcept nogil
        const void *program
        uint64_t (*draw)(const word_source *source, block_counter origin, uint64_t index,
                         const uint64_t *operands) noexcept nogil
        transform_id transform
        int vector
        bint adds, saturates, sums_to_one

    const recipe *RECIPES

cdef extern from "engine/fill.h" nogil:
    ctypedef struct interruption:
        int (*handle_signals)() except -1 nogil
        bint happened

    enum: OUT, INDEX, OFFSET, OPERAND, TRACK_COUNT, MAX_AXES

    ctypedef struct fill_axis:
        int64_t length
        int64_t stride[TRACK_COUNT]

    ctypedef struct bit_range:
        uint64_t lowest, highest

    ctypedef struct fill_job:
        const kernel_table *kernels
        const recipe *recipe
        word_source source
        uint64_t block
        int shift
        uint64_t start[TRACK_COUNT]
        uint64_t parameters[3]
        item_format format[TRACK_COUNT]
        const bit_range *limits
        interruption *interruption
        int axis_count
        fill_axis axes[MAX_AXES]

    bint is_one_row(const fill_axis *rows, const fill_axis *columns)
    bint has_array_operands(const fill_job *job)
    void settle_job(fill_job *job, bint switched)
    bint fill(const fill_job *job, int64_t begin, int64_t end)

cdef extern from "engine/scan.h" nogil:
    bint plan_scan(const fill_job *job, bint by_rows, fill_job *scan)
    void check_operands(const fill_job *job, int64_t begin, int64_t end, uint64_t *flags)
    void convert_operands(const fill_job *job, int64_t count, int number, int size, char *to)

cdef extern from "engine/splits.h" nogil:
    void check_sums(const fill_job *job, int64_t begin, int64_t end, uint64_t *flags)
    void weigh_trees(const fill_job *job, int64_t rows, double *left, double *right)

cdef extern from "engine/tiles.h" nogil:
    ctypedef struct tiling:
        int64_t count

    tiling plan_tiles(fill_job *job)
    void fill_tile(const fill_job *job, const tiling *tiles, int64_t number)

cdef extern from "engine/thread_pool.h" nogil:
    ctypedef struct shared_task:
        void (*do_chunk)(void *context, int64_t begin, int64_t count) noexcept nogil
        void *context
        int64_t size, unit
        int most_helpers

    void start_sharing(shared_task *task, int most_helpers)
    bint do_next_chunk(shared_task *task)
    bint stop_sharing(shared_task *task)
