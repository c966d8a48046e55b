/* What one instruction set provides. kernels/table.h fills this in, once per isa_*.c. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "philox.h"

/* Kernels work on several whole vectors at once, so they may read and write past `count`: up to
 * the next multiple of GRANULE elements, or fewer than SPARE_BLOCKS more blocks. */
enum { GRANULE = 128, SPARE_BLOCKS = 96 };

/* The most that a transform takes at once. A batch and its scratch stay in the L1 cache. */
enum { BATCH_BLOCKS = 192, BATCH_WORDS = 4 * BATCH_BLOCKS };

/* How many blocks from this one on can go to `run`, which does not carry. */
static inline int64_t longest_run(uint64_t block) { return UINT32_MAX - (uint32_t)block; }

static inline bool can_run_from(uint64_t block) { return longest_run(block) > BATCH_BLOCKS; }

enum { CACHE_LINE = 64 };

#define ALIGNED _Alignas(64)
#define INLINE static inline __attribute__((always_inline))

/* A transform maps words to elements of its working type, 4 or 8 bytes wide. */
typedef enum {
    BITS_32,
    BITS_64,
    UNIFORM_FLOAT16, /* works in float32 and rounds each step to the narrow type */
    UNIFORM_BFLOAT16,
    UNIFORM_32,
    UNIFORM_64,
    NORMAL_32,
    NORMAL_64,
    EXPONENTIAL_32,
    EXPONENTIAL_64,
    BERNOULLI_32,
    BERNOULLI_64,
    INTEGERS_32,
    INTEGERS_64,      /* one word to a 64-bit element */
    WIDE_INTEGERS_64, /* spans beyond 2^32: a pair of words to an element */
    TRANSFORM_COUNT
} transform_id;

static inline int words_per_element(transform_id t) {
    bool pair = t == BITS_64 || t == UNIFORM_64 || t == NORMAL_64 || t == EXPONENTIAL_64 ||
                t == WIDE_INTEGERS_64;
    return pair ? 2 : 1;
}

static inline int working_size(transform_id t) {
    return words_per_element(t) == 2 || t == BERNOULLI_64 || t == INTEGERS_64 ? 8 : 4;
}

/* A parameter or a result for every element of a batch. */
typedef union {
    ALIGNED uint32_t narrow[BATCH_WORDS];
    uint64_t wide[BATCH_WORDS];
} batch_values;

static inline void repeat_value(batch_values *to, uint64_t bits, int size, size_t count) {
    if (size == 4) bits = (uint32_t)bits | bits << 32, count = (count + 1) / 2;
    for (size_t i = 0; i < count; i++) to->wide[i] = bits;
}

/* `first` and `second` hold one parameter per element, in the working type:
 *
 *   uniform       low, high - low        normal      mean, std
 *   exponential   unused, scale          bernoulli   largest word that succeeds, value on success
 *   integers      low, high - low - 1
 *
 * The float transforms give their standard form when `second` is NULL. The result is true when
 * Lemire's method may reject a word, which the caller must then check. */
typedef bool transform_kernel(const uint32_t *words, size_t count, const void *first,
                              const void *second, void *out);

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
typedef void run_kernel(const philox_key *key, philox_counter first, size_t count, void *out,
                        wanted_memory wanted);

enum { FEISTEL_ROUNDS = 16 };

/* A keyed bijection of [0, rows << column_bits). */
typedef struct {
    uint32_t keys[2 * FEISTEL_ROUNDS];
    uint32_t rows;
    int column_bits;
} feistel_network;

typedef struct {
    const char *name;
    /* Makes a transform's standard form in one pass. BITS_32 gives the words; most are NULL. */
    run_kernel *run[TRANSFORM_COUNT];
    /* `count` blocks from anywhere. */
    void (*gather)(const philox_key *key, const philox_counter *at, size_t count, uint32_t *words,
                   wanted_memory wanted);
    transform_kernel *transform[TRANSFORM_COUNT];
    convert_kernel *narrow[STORAGE_COUNT];
    convert_kernel *widen[STORAGE_COUNT];
    void (*feistel)(const feistel_network *network, size_t count, uint64_t *values);
    void (*exponentiate)(size_t count, double lowest, double *values);
} kernel_table;

/* The instruction sets that this processor runs, fastest first; NULL past the last. */
const kernel_table *supported_kernels(int rank);
