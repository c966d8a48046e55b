/* The state behind the BitGenerator: a position in one stream, and a buffer for NumPy's own code
 * and for compiled loops, which read a word at a time. */
#pragma once
#include "engine/job.h"

enum { TABLE_COUNT = 12 };

typedef struct {
    /* The position is `cursor` words after the start of block `at.block`, modulo 2^66.
     * The buffer starts there too, and holds `filled` words. */
    uint32_t cursor, filled;
    /* If a pair of normals has one to spare, this is 256 times the cursor at its end, plus its width. */
    uint32_t spare;
    /* For each of a compiled loop's tables, how many of the buffer's words it has values for. */
    uint32_t tabled[TABLE_COUNT];
    void *tables;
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

/* Fills the buffer from the present block on, and returns the cursor. */
uint32_t stream_refill(word_stream *s);

/* The width of the spare normal, 32 or 64, or else 0. Any move of the position drops it. */
static inline int stream_spare(const word_stream *s) { return s->spare >> 8 == s->cursor ? s->spare & 255 : 0; }
static inline void stream_keep_spare(word_stream *s, int width) { s->spare = s->cursor << 8 | width; }

/* Goes to the words that make the next element. Returns 1 if they made another before it. */
int stream_seek_group(word_stream *s, transform_id transform);
/* Passes `count` elements, from the start of a group. */
void stream_pass(word_stream *s, transform_id transform, uint64_t count);
/* Does both, and tells `job` where the elements lie. */
void stream_reserve(word_stream *s, transform_id transform, uint64_t count, fill_job *job);

/* NumPy's bitgen_t functions; `state` is a word_stream. */
uint32_t stream_next32(void *state);
uint64_t stream_next64(void *state);
uint64_t stream_next_raw(void *state);
double stream_next_double(void *state);
