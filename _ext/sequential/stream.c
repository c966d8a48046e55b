#include "stream.h"

static void move_buffer(word_stream *s, uint64_t block, uint32_t filled) {
    s->at.block = block, s->filled = filled, s->spare = 0;
    memset(s->tabled, 0, sizeof s->tabled);
}

void stream_open(word_stream *s, const kernel_table *kernels, uint64_t seed, uint64_t offset) {
    s->kernels = kernels;
    s->seed = seed;
    source_open(&s->source, PHILOX, &seed);
    s->at.offset = offset, s->cursor = 0;
    move_buffer(s, 0, 0);
}

void stream_seek(word_stream *s, uint64_t block, uint32_t word) {
    if (block - s->at.block >= s->filled / 4) move_buffer(s, block, 0);
    s->cursor = (uint32_t)(block - s->at.block) * 4 + word, s->spare = 0;
}

static int normal_width(transform_id transform) { return transform == NORMAL_32 ? 32 : transform == NORMAL_64 ? 64 : 0; }

int stream_seek_group(word_stream *s, transform_id transform) {
    const int width = normal_width(transform), group = TRANSFORM_FACTS[transform].alignment;
    const int skip = width && stream_spare(s) == width, here = stream_word(s);
    const int word = skip ? here - group : (here + group - 1) & -group;
    stream_seek(s, stream_block(s) + (word >> 2), word & 3);
    return skip;
}

void stream_pass(word_stream *s, transform_id transform, uint64_t count) {
    const int spare = count % 2 ? normal_width(transform) : 0;
    const uint64_t word = stream_word(s) + (count + (spare > 0)) * words_per_element(transform);
    stream_seek(s, stream_block(s) + word / 4, word % 4);
    stream_keep_spare(s, spare);
}

void stream_reserve(word_stream *s, transform_id transform, uint64_t count, fill_job *job) {
    const int skip = stream_seek_group(s, transform), word = stream_word(s), words = words_per_element(transform);
    job->source = s->source, job->block = stream_block(s), job->shift = word & (words - 1);
    job->start[OFFSET] = s->at.offset, job->start[INDEX] = (word >> (words - 1)) + skip;
    stream_pass(s, transform, skip + count);
}

/* Callers use the cursor that was checked, never a second read of it. Threads that race through
 * NumPy's unlocked interfaces then get wrong values, but touch no stray memory. */
__attribute__((noinline)) uint32_t stream_refill(word_stream *s) {
    const uint32_t cursor = s->cursor;
    const block_counter at = {s->at.block + cursor / 4, s->at.offset};
    if (can_run_from(at.block)) {
        s->kernels->ciphers[PHILOX].run[BITS_32](&s->source, at, BATCH_BLOCKS, s->buffer, already_cached(s->buffer));
    } else {
        for (int i = 0; i < BATCH_BLOCKS; i++)
            source_block(&s->source, (block_counter){at.block + i, at.offset}, s->buffer + 4 * i);
    }
    move_buffer(s, at.block, BATCH_WORDS);
    return s->cursor = cursor % 4;
}

static inline const uint32_t *take(word_stream *s, uint32_t count) {
    uint32_t cursor = s->cursor;
    if (__builtin_expect(cursor + count > s->filled, 0)) cursor = stream_refill(s);
    s->cursor = cursor + count;
    return s->buffer + cursor;
}

static inline double unit_double(const uint32_t *words) {
    return (double)((int64_t)(words[0] >> 5) << 26 | words[1] >> 6) * 0x1p-53;
}

uint32_t stream_next32(void *state) { return *take(state, 1); }
uint64_t stream_next_raw(void *state) { return *take(state, 1); }
uint64_t stream_next64(void *state) { return pair_at(take(state, 2)); }

static __attribute__((noinline)) double next_double_slowly(word_stream *s) {
    return unit_double(take(s, 2));
}

/* NumPy calls this once for each value. With the refill in a tail call, it needs no stack frame,
 * and fits in one cache line. */
__attribute__((aligned(64))) double stream_next_double(void *state) {
    word_stream *s = state;
    const uint32_t cursor = s->cursor;
    if (__builtin_expect(cursor + 2 > s->filled, 0)) return next_double_slowly(s);
    s->cursor = cursor + 2;
    return unit_double(s->buffer + cursor);
}
