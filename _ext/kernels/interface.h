/* What one instruction set provides. kernels/table.h fills this in, once per isa_*.c. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "ciphers/source.h"
#include "generated/transforms.h"

/* Kernels work on several whole vectors at once, so they may read and write past `count`: up to
 * the next multiple of GRANULE elements, or fewer than SPARE_BLOCKS more blocks. */
enum { GRANULE = 128, SPARE_BLOCKS = 96 };

/* The most that a transform takes at once. A batch and its scratch stay in the L1 cache. */
enum { BATCH_BLOCKS = 192, BATCH_WORDS = 4 * BATCH_BLOCKS };

/* How many blocks from this one on can go to `run`, which does not carry. */
static inline int64_t longest_run(uint64_t block) { return UINT32_MAX - (uint32_t)block; }

static inline bool can_run_from(uint64_t block) { return longest_run(block) > BATCH_BLOCKS; }

/* Up to this many blocks are quicker one at a time than as a step of whole vectors. */
enum { FEW_BLOCKS = 4 };

enum { CACHE_LINE = 64 };

#define ALIGNED _Alignas(64)
#define INLINE static inline __attribute__((always_inline))

/* A transform maps words to elements of its working type, 4 or 8 bytes wide. */
static inline int words_per_element(transform_id t) { return TRANSFORM_FACTS[t].words; }
static inline int working_size(transform_id t) { return TRANSFORM_FACTS[t].working_size; }

/* A parameter or a result for every element of a batch. */
typedef union {
    ALIGNED uint32_t narrow[BATCH_WORDS];
    uint64_t wide[BATCH_WORDS];
} batch_values;

static inline void repeat_value(batch_values *to, uint64_t bits, int size, size_t count) {
    if (size == 4) bits = (uint32_t)bits | bits << 32, count = (count + 1) / 2;
    for (size_t i = 0; i < count; i++) to->wide[i] = bits;
}

/* `first` and `second` hold the parameters of opake/_core/transforms.py, one for each element.
 * A third is in the `batch_values` after `second`.
 * The float transforms give their standard form when `second` is NULL. The result is true when
 * Lemire's method may reject a word, or a rare chance ties, which the caller must then settle. */
typedef bool transform_kernel(const uint32_t *words, size_t count, const void *first,
                              const void *second, void *out);

/* The word that ties for a rare chance, from the second parameter of `rare_bernoulli`. */
static inline uint32_t tying_word(uint32_t second) { return (second & (RARE_BITS ^ RARE_MARK)) >> 1; }

/* How an element is stored when that differs from the working type. */
typedef enum { AS_WORKING, AS_FLOAT16, AS_BFLOAT16, AS_LOW_16, AS_LOW_8, STORAGE_COUNT } storage_id;

typedef void convert_kernel(const void *in, size_t count, void *out);

/* Two stretches of memory, each as long as the words being made, to fetch into the cache meanwhile.
 * Otherwise a batch would first compute and then wait for memory. Any address will do. */
typedef struct {
    uintptr_t first, second;
} wanted_memory;

static inline wanted_memory already_cached(const void *words) {
    return (wanted_memory){(uintptr_t)words, (uintptr_t)words};
}

static inline wanted_memory contiguous_from(uintptr_t start) {
    return (wanted_memory){start, start + 4 * BATCH_WORDS};
}

/* `count` consecutive blocks, over which the low word of the block number must not wrap.
 * A multiple of BATCH_BLOCKS writes nothing past its end. */
typedef void run_kernel(const word_source *source, block_counter first, size_t count, void *out,
                        wanted_memory wanted);

enum { FEISTEL_ROUNDS = 16 };

/* A keyed bijection of [0, rows << column_bits). */
typedef struct {
    uint32_t keys[2 * FEISTEL_ROUNDS];
    uint32_t rows;
    int column_bits;
} feistel_network;

/* A formula's value for each element of a batch, in 64 bits. Element i is `data[i & mask]`. A mask
 * of 0 is a value that all share, which is then stored GROUP times. */
typedef struct {
    uint64_t *data;
    size_t mask;
} column;

enum { GROUP = 32 };

static inline size_t in_groups(size_t count) { return (count + GROUP - 1) / GROUP * GROUP; }

/* A stretch of a formula that has no branch, from element `start` on. It works in whole groups, and may do so in place.
 * An output of marks has one byte for each vector, and in that a bit for each element. */
typedef void stage_kernel(size_t start, size_t count, const column *in, uint64_t *const *out);

/* A table has an entry for each value of a pair's top bits. */
enum { TABLE_BITS = 11, UNSETTLED = 255 };

/* How an array's items are stored. `kind` is NumPy's letter, or 'B' for bfloat16. */
typedef struct {
    char kind;
    uint8_t size;
    bool swapped;
} item_format;

typedef struct {
    /* Makes a transform's standard form in one pass. BITS_32 gives the words; most are NULL. */
    run_kernel *run[TRANSFORM_COUNT];
    /* `count` blocks from anywhere. */
    void (*gather)(const word_source *source, const block_counter *at, size_t count,
                   uint32_t *words, wanted_memory wanted);
    /* For each element, its pair of words in the stream whose first block is `origin`. Without a mask,
     * the indices count up from the first. It works in whole groups. */
    void (*pairs)(const word_source *source, uint64_t origin, column indices, column offsets, size_t count,
                  uint64_t *pairs);
} cipher_kernels;

typedef struct {
    const char *name;
    int vector_length; /* in 64-bit elements */
    cipher_kernels ciphers[CIPHER_COUNT];
    /* The narrow ones work a vector at a time, and so leave the rest of a group unwritten. */
    stage_kernel *const *stages, *const *narrow_stages;
    /* Each pair's entry, with a mark where that is UNSETTLED. */
    void (*look_up)(const uint8_t *table, const uint64_t *pairs, size_t count, uint64_t *results,
                    uint8_t *marks);
    /* These two move exactly `count` items between strided memory and a column's data. Integers are
     * read as the nearest reals or else sign-extended, and written saturated or else wrapped. */
    void (*read_items)(item_format format, bool as_reals, const char *from, int64_t stride,
                       size_t count, uint64_t *values);
    void (*write_items)(item_format format, bool saturate, const uint64_t *values, size_t count,
                        char *to, int64_t stride);
    transform_kernel *transform[TRANSFORM_COUNT]; /* NULL for the private ones */
    convert_kernel *narrow[STORAGE_COUNT];
    convert_kernel *widen[STORAGE_COUNT];
    void (*top_bits_as_bytes)(const void *words, size_t count, int bits, uint8_t low, void *out);
    void (*feistel)(const feistel_network *network, size_t count, uint64_t *values);
    void (*exponentiate)(size_t count, double lowest, double *values);
    /* kernels/logits.h explains these. */
    double (*largest_of)(size_t count, const double *values);
    size_t (*find_pairs)(const uint32_t *words, size_t count, uint32_t limit, uint16_t *found);
    uint64_t (*mass_of)(size_t count, const double *logits, double least, double top, double temperature,
                        double unit);
    /* kernels/private_noise.h explains these. */
    size_t (*round_roughly)(const uint32_t *words, size_t count, const float *values, double std, double grid,
                            float *out, uint16_t *doubtful);
    bool (*deep_normals)(const uint32_t *coarse, const uint32_t *fine, const double *tails, size_t pairs,
                         double *normals);
    void (*add_on_grid)(const double *normals, size_t count, const double *values, double std, double grid,
                        double *out);
    uint64_t (*checksum)(const uint32_t *words, size_t count, const void *values, int size);
} kernel_table;

/* The instruction sets that this processor runs, fastest first; NULL past the last. */
const kernel_table *supported_kernels(int rank);

/* For short bursts. On some processors, AVX-512 would slow all the code between them. */
const kernel_table *kernels_amid_scalar_code(const kernel_table *usual);
