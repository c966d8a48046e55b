/* Bounded integers that take one position each, whatever their span and whatever they reject
 * (docs/spec/generator.md). A `range` is a span less one. */
#pragma once
#include <string.h>

#include "engine/lemire.h"
#include "kernels/interface.h"

/* The next of some positions that were reserved: `word` words into a block. */
typedef struct {
    const kernel_table *kernels;
    word_source source;
    block_counter at;
    uint32_t word;
} word_place;

typedef struct {
    ALIGNED uint32_t words[BATCH_WORDS + 4 * SPARE_BLOCKS + GRANULE];
} word_batch;

/* How many of `count` positions the next batch has. Every batch but the first starts a block. */
static inline size_t next_batch(const word_place *p, uint64_t count) {
    return count < BATCH_WORDS - p->word ? count : BATCH_WORDS - p->word;
}

static inline void pass_words(word_place *p, size_t count) {
    p->at.block += (p->word + count) / 4;
    p->word = (p->word + count) % 4;
}

static inline block_counter block_of(const word_place *p, size_t i, uint64_t plane) {
    return (block_counter){p->at.block + (p->word + i) / 4 + (plane << PLANE_SHIFT), p->at.offset};
}

static const uint32_t *words_on_plane(const word_place *p, int plane, size_t count, word_batch *room,
                                      wanted_memory wanted) {
    const size_t blocks = (p->word + count + 3) / 4;
    const block_counter first = block_of(p, 0, plane);
    if (blocks > FEW_BLOCKS && can_run_from(first.block))
        p->kernels->ciphers[p->source.cipher].run[BITS_32](&p->source, first, blocks, room, wanted);
    else
        for (size_t n = 0; n < blocks; n++)
            source_block(&p->source, block_of(p, 4 * n, plane), room->words + 4 * n);
    return room->words + p->word;
}

/* Lemire's method on one word, or on two if the range needs them. Returns whether it rejects. */
INLINE bool scale_words(uint32_t first, uint32_t second, uint64_t range, bool is_shared,
                        lemire_limit *latest, uint64_t *value) {
    uint64_t remainder;
    if (range <= UINT32_MAX) {
        const uint64_t product = first * (range + 1);
        *value = product >> 32, remainder = (uint32_t)product;
    } else {
        const uint64_t bits = (uint64_t)first << 32 | second;
        const unsigned __int128 product = (unsigned __int128)bits * range + bits;
        *value = (uint64_t)(product >> 64), remainder = (uint64_t)product;
    }
    if (is_shared) return remainder < latest->limit;
    return __builtin_expect(remainder <= range, 0) && remainder < limit_for(latest, range);
}

/* The rejected elements try again together, until none is left. */
static void retry_rejected(const word_place *p, const uint64_t *ranges, bool is_shared,
                           uint16_t *rejected, size_t count, uint64_t *values) {
    enum { AT_ONCE = BATCH_BLOCKS / 2 };
    block_counter counters[BATCH_BLOCKS + SPARE_BLOCKS];
    word_batch room;
    lemire_limit latest = {0, 0};
    if (is_shared) limit_for(&latest, ranges[0]);
    for (uint64_t attempt = 1; count; attempt++) {
        size_t left = 0;
        for (size_t done = 0, part; done < count; done += part) {
            part = count - done < AT_ONCE ? count - done : AT_ONCE;
            size_t blocks = 0;
            for (size_t n = done; n < done + part; n++) {
                const bool wide = ranges[is_shared ? 0 : rejected[n]] > UINT32_MAX;
                counters[blocks++] = block_of(p, rejected[n], attempt << wide);
                if (wide) counters[blocks++] = block_of(p, rejected[n], 2 * attempt + 1);
            }
            if (blocks > FEW_BLOCKS)
                p->kernels->ciphers[p->source.cipher].gather(&p->source, counters, blocks, room.words,
                                                             already_cached(&room));
            else
                for (size_t n = 0; n < blocks; n++) source_block(&p->source, counters[n], room.words + 4 * n);
            const uint32_t *block = room.words;
            for (size_t n = done; n < done + part; n++) {
                const size_t i = rejected[n], word = (p->word + i) % 4;
                const uint64_t range = ranges[is_shared ? 0 : i];
                const bool wide = range > UINT32_MAX;
                rejected[left] = i;
                left += scale_words(block[word], block[4 * wide + word], range, is_shared, &latest, values + i) &
                        (attempt < (uint64_t)LAST_RETRY >> wide);
                block += 4 << wide;
            }
        }
        count = left;
    }
}

/* A value from 0 to its range for each position of a batch, whose words on plane 0 are `first`. */
INLINE void scale_batch(const word_place *p, const uint32_t *first, size_t count, const uint64_t *ranges,
                        const bool is_shared, const bool has_wide, uint64_t *restrict values) {
    word_batch room;
    const uint32_t *second = has_wide ? words_on_plane(p, 1, count, &room, already_cached(&room)) : first;
    const uint64_t shared = ranges[0];
    lemire_limit latest = {0, 0};
    if (is_shared) limit_for(&latest, shared);
    if (is_shared && has_wide && shared <= UINT32_MAX) __builtin_unreachable();
    uint16_t rejected[BATCH_WORDS];
    size_t left = 0;
    for (size_t i = 0; i < count; i++) {
        const uint64_t range = is_shared ? shared : ranges[i];
        rejected[left] = i;
        left += scale_words(first[i], second[i], has_wide ? range : (uint32_t)range, is_shared, &latest, values + i);
    }
    if (left) retry_rejected(p, ranges, is_shared, rejected, left, values);
}

/* Past this range, most batches hold a doubtful word and a vector pass would be wasted. */
enum { LONGEST_VECTOR_RANGE = (1 << 22) - 1 };

/* Draws one batch whose elements have their own ranges, none above `longest`, and passes it. */
static void draw_in_ranges(word_place *p, size_t count, const uint64_t *ranges, uint64_t longest,
                           uint64_t *values) {
    static const batch_values zeros;
    word_batch room;
    const uint32_t *words = words_on_plane(p, 0, count, &room, already_cached(&room));
    const bool vectors = count % GROUP == 0 && longest <= LONGEST_VECTOR_RANGE;
    if (longest > UINT32_MAX) scale_batch(p, words, count, ranges, false, true, values);
    else if (!vectors || p->kernels->transform[INTEGERS_64](words, count, &zeros, ranges, values))
        scale_batch(p, words, count, ranges, false, false, values);
    pass_words(p, count);
}

/* Each high is included, unless `excluded` is 1. All of this is modulo 2^64. */
static inline void draw_between(word_place *p, size_t count, column lows, column highs, uint64_t excluded,
                                uint64_t *out) {
    uint64_t ranges[BATCH_WORDS];
    for (size_t done = 0, part; (part = next_batch(p, count - done)); done += part) {
        uint64_t all = 0;
        for (size_t i = done; i < done + part; i++)
            all |= ranges[i - done] = highs.data[i & highs.mask] - excluded - lows.data[i & lows.mask];
        draw_in_ranges(p, part, ranges, all, out + done);
        for (size_t i = done; i < done + part; i++) out[i] += lows.data[i & lows.mask];
    }
}

INLINE void store_above(uint64_t low, const uint64_t *values, size_t count, const size_t size, char *out) {
    for (size_t i = 0; i < count; i++) memcpy(out + i * size, &(uint64_t){low + values[i]}, size);
}

/* `size` is 1, 2, 4 or 8 bytes. */
static inline void draw_integers(word_place *p, uint64_t low, uint64_t range, int size, size_t count,
                                 char *out) {
    const bool wide = range > UINT32_MAX, never_rejects = (range & (range + 1)) == 0;
    const bool vectors = count >= GRANULE / 2 && !wide && (range <= LONGEST_VECTOR_RANGE || never_rejects);
    const bool takes_top_bits = vectors && size == 1 && never_rejects && range;
    const size_t padded = count < BATCH_WORDS ? in_groups(count) : BATCH_WORDS;
    transform_kernel *transform = p->kernels->transform[size == 8 ? INTEGERS_64 : INTEGERS_32];
    batch_values lows, ranges, values, narrowed;
    word_batch room;
    if (vectors && !takes_top_bits) {
        repeat_value(&lows, low, size == 8 ? 8 : 4, padded);
        repeat_value(&ranges, range, size == 8 ? 8 : 4, padded);
    }
    for (size_t part; (part = next_batch(p, count)); pass_words(p, part), count -= part, out += part * size) {
        /* The kernel reads on to the end of a group, where stale words would often look doubtful. */
        const size_t read = vectors ? in_groups(part) : part;
        const uint32_t *words = words_on_plane(p, 0, read, &room, contiguous_from((uintptr_t)out));
        char *to = part == BATCH_WORDS ? out : (char *)&narrowed;
        if (takes_top_bits) {
            p->kernels->top_bits_as_bytes(words, part, __builtin_ctzll(range + 1), (uint8_t)low, to);
            if (to != out) memcpy(out, to, part);
            continue;
        }
        if (vectors && (!transform(words, part, &lows, &ranges, size < 4 ? (char *)&values : to) || never_rejects)) {
            if (size < 4) p->kernels->narrow[size == 2 ? AS_LOW_16 : AS_LOW_8](&values, part, to);
            if (to != out) memcpy(out, to, part * size);
            continue;
        }
        if (wide) scale_batch(p, words, part, &range, true, true, values.wide);
        else scale_batch(p, words, part, &range, true, false, values.wide);
        if (size == 8) store_above(low, values.wide, part, 8, out);
        else if (size == 4) store_above(low, values.wide, part, 4, out);
        else if (size == 2) store_above(low, values.wide, part, 2, out);
        else store_above(low, values.wide, part, 1, out);
    }
}
