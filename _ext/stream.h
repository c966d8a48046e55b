/* One stream read in order, through a buffer: the state behind the BitGenerator. */
#pragma once
#include "kernels.h"

typedef struct {
    /* The position is `cursor` words after the start of block `at.block`, modulo 2^66.
     * The buffer starts there too, and holds `filled` words. */
    uint32_t cursor, filled;
    philox_counter at;
    uint64_t seed;
    philox_key key;
    const kernel_table *kernels;
    uint32_t buffer[BATCH_WORDS + GRANULE];
} word_stream;

/* The most elements that `stream_draw` takes. */
enum { SMALL_DRAW = 256 };

void stream_open(word_stream *s, const kernel_table *kernels, uint64_t seed, uint64_t offset);
void stream_seek(word_stream *s, uint64_t block, uint32_t word);

static inline uint64_t stream_block(const word_stream *s) { return s->at.block + s->cursor / 4; }
static inline uint32_t stream_word(const word_stream *s) { return s->cursor % 4; }

/* NumPy's bitgen_t functions; `state` is a word_stream. */
uint32_t stream_next32(void *state);
uint64_t stream_next64(void *state);
uint64_t stream_next_raw(void *state);
double stream_next_double(void *state);

/* Transforms the words at the position, without moving it, and stores `count` elements after
 * skipping `skip`. `parameters` holds the bits of two, or is NULL. */
void stream_draw(word_stream *s, transform_id transform, const uint64_t *parameters, size_t skip,
                 size_t count, void *out);

/* These two read the words that numpy.random.Generator would, and give what it gives.
 *
 * `range` is the span less one, and not 0; `size` is 1, 2, 4 or 8 bytes. This may pause before
 * `count`, once it has written `quota`, and returns how many it wrote. */
size_t stream_integers(word_stream *s, uint64_t low, uint64_t range, int size, size_t count,
                       size_t quota, char *out);
/* Does the swaps for items `top` down to `bottom`, where `bottom` is at least 1. */
void stream_shuffle(word_stream *s, char *items, size_t size, ptrdiff_t stride, uint32_t top,
                    uint32_t bottom);
