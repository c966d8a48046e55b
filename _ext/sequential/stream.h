/* One stream read in order, through a buffer: the state behind the BitGenerator. */
#pragma once
#include "kernels/interface.h"

typedef struct {
    /* The position is `cursor` words after the start of block `at.block`, modulo 2^66.
     * The buffer starts there too, and holds `filled` words. */
    uint32_t cursor, filled;
    block_counter at;
    uint64_t seed;
    word_source source;
    /* The second makes the words that NumPy reads one at a time. */
    const kernel_table *kernels, *refills;
    uint32_t buffer[BATCH_WORDS + GRANULE];
} word_stream;

/* The most elements that `stream_draw` takes. */
enum { SMALL_DRAW = 256 };

void stream_open(word_stream *s, const kernel_table *kernels, const kernel_table *refills, uint64_t seed,
                 uint64_t offset);
void stream_seek(word_stream *s, uint64_t block, uint32_t word);

static inline uint64_t stream_block(const word_stream *s) { return s->at.block + s->cursor / 4; }
static inline uint32_t stream_word(const word_stream *s) { return s->cursor % 4; }

uint32_t stream_refill(word_stream *s, const kernel_table *kernels, wanted_memory wanted);

/* The cursor, once the buffer holds `count` words from there on. */
static inline uint32_t ready_for(word_stream *s, size_t count, wanted_memory wanted) {
    const uint32_t cursor = s->cursor;
    return __builtin_expect(cursor + count <= s->filled, 1) ? cursor : stream_refill(s, s->kernels, wanted);
}

static inline uint32_t ready(word_stream *s, size_t count) {
    return ready_for(s, count, already_cached(s->buffer));
}

/* NumPy's bitgen_t functions; `state` is a word_stream. */
uint32_t stream_next32(void *state);
uint64_t stream_next64(void *state);
uint64_t stream_next_raw(void *state);
double stream_next_double(void *state);

/* Transforms the words at the position, without moving it, and stores `count` elements after
 * skipping `skip`. `parameters` holds the bits of two, or is NULL. */
void stream_draw(word_stream *s, transform_id transform, const uint64_t *parameters, size_t skip,
                 size_t count, void *out);
