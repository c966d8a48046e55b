/* The state behind the BitGenerator: a position in one stream, and a buffer for NumPy's own code,
 * which reads a word at a time. */
#pragma once
#include "kernels/interface.h"

typedef struct {
    /* The position is `cursor` words after the start of block `at.block`, modulo 2^66.
     * The buffer starts there too, and holds `filled` words. */
    uint32_t cursor, filled;
    block_counter at;
    uint64_t seed;
    word_source source;
    const kernel_table *kernels;
    uint32_t buffer[BATCH_WORDS];
} word_stream;

void stream_open(word_stream *s, const kernel_table *kernels, uint64_t seed, uint64_t offset);
void stream_seek(word_stream *s, uint64_t block, uint32_t word);

static inline uint64_t stream_block(const word_stream *s) { return s->at.block + s->cursor / 4; }
static inline uint32_t stream_word(const word_stream *s) { return s->cursor % 4; }

/* NumPy's bitgen_t functions; `state` is a word_stream. */
uint32_t stream_next32(void *state);
uint64_t stream_next64(void *state);
uint64_t stream_next_raw(void *state);
double stream_next_double(void *state);
