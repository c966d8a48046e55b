#include "like_numpy.h"

#include <string.h>

#include "engine/lemire.h"
#include "swaps.h"

/* Writes the value of every candidate, and keeps the accepted ones. Returns how many. */
static size_t keep_accepted(const uint32_t *words, size_t count, uint64_t low, uint64_t range,
                            uint64_t limit, int size, char *out) {
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t value, remainder;
        if (range <= UINT32_MAX) {
            uint64_t product = words[i] * (range + 1);
            value = low + (product >> 32), remainder = (uint32_t)product;
        } else {
            uint64_t pair = pair_at(words + 2 * i);
            unsigned __int128 product = (unsigned __int128)pair * range + pair;
            value = low + (uint64_t)(product >> 64), remainder = (uint64_t)product;
        }
        if (size == 8) memcpy(out + kept * 8, &value, 8);
        else memcpy(out + kept * 4, &value, 4);
        kept += remainder >= limit;
    }
    return kept;
}

/* NumPy cuts each word into 8-bit or 16-bit candidates, and drops what its last word has left. */
INLINE size_t small_integers(
    word_stream *s, uint32_t low, uint32_t span, const size_t size, size_t count, size_t quota,
    char *out) {
    const uint32_t mask = (1u << 8 * size) - 1, limit = (mask + 1) % span;
    size_t kept = 0;
    while (kept < count && kept < quota) {
        const uint32_t cursor = ready(s, 1);
        const char *candidates = (const char *)(s->buffer + cursor);
        size_t used = 0;
        for (; used < 4 * (BATCH_WORDS - cursor) && kept < count; used += size) {
            uint32_t candidate = 0;
            memcpy(&candidate, candidates + used, size);
            const uint32_t product = candidate * span, value = low + (product >> 8 * size);
            memcpy(out + kept * size, &value, size);
            kept += (product & mask) >= limit;
        }
        s->cursor = cursor + (uint32_t)(used + 3) / 4;
    }
    return kept;
}

size_t stream_integers(word_stream *s, uint64_t low, uint64_t range, int size, size_t count,
                       size_t quota, char *out) {
    if (size == 1) return small_integers(s, low, range + 1, 1, count, quota, out);
    if (size == 2) return small_integers(s, low, range + 1, 2, count, quota, out);
    const size_t written = count = count < quota ? count : quota;
    const bool wide = range > UINT32_MAX;
    transform_kernel *transform = s->kernels->transform[size == 4 ? INTEGERS_32 : INTEGERS_64];
    const uint64_t limit = limit_for(&(lemire_limit){0, 0}, range);
    /* Past this span, most batches hold a doubtful word and the vector pass would be wasted. */
    const bool vectors = (range < (1 << 22) || (limit == 0 && !wide)) && count > BATCH_WORDS + GRANULE;
    batch_values lows, ranges;
    if (vectors) {
        repeat_value(&lows, low, size, BATCH_WORDS);
        repeat_value(&ranges, range, size, BATCH_WORDS);
    }
    while (count > 0) {
        const uint32_t cursor = ready_for(s, 1 + wide, contiguous_from((uintptr_t)out));
        const uint32_t *words = s->buffer + cursor;
        size_t taken = (BATCH_WORDS - cursor) >> wide;
        if (taken > count) taken = count;
        size_t kept = taken;
        if (!vectors || count < taken + GRANULE ||
            (transform(words, taken, &lows, &ranges, out) && limit > 0))
            kept = keep_accepted(words, taken, low, range, limit, size, out);
        s->cursor = cursor + (uint32_t)(taken << wide);
        count -= kept, out += kept * size;
    }
    return written;
}

INLINE void swap_down(
    char *items, size_t size, ptrdiff_t stride, uint32_t top, const uint32_t *partners, size_t count) {
    for (size_t i = 0; i < count; i++) {
        __builtin_prefetch(items + (ptrdiff_t)partners[i + PREFETCH_AHEAD] * stride, 1);
        swap_items(items + (ptrdiff_t)(top - i) * stride, items + (ptrdiff_t)partners[i] * stride, size);
    }
}

/* Fisher-Yates with NumPy's masked rejection. A buffer's partners are chosen first, without
 * branches, so that the swaps can be prefetched. */
void stream_shuffle(word_stream *s, char *items, size_t size, ptrdiff_t stride, uint32_t top,
                    uint32_t bottom) {
    uint32_t partners[BATCH_WORDS + PREFETCH_AHEAD];
    while (top >= bottom) {
        const uint32_t mask = UINT32_MAX >> __builtin_clz(top);
        /* The mask serves items down to its top bit, and each word settles at most one item. */
        const uint32_t lowest = mask / 2 + 1 > bottom ? mask / 2 + 1 : bottom;
        const uint32_t cursor = ready(s, 1), *words = s->buffer + cursor;
        uint32_t taken = BATCH_WORDS - cursor, next = top;
        if (taken > top - lowest + 1) taken = top - lowest + 1;
        for (uint32_t i = 0; i < taken; i++) {
            const uint32_t partner = words[i] & mask;
            partners[top - next] = partner;
            next -= partner <= next;
        }
        s->cursor = cursor + taken;
        const size_t count = top - next;
        memset(partners + count, 0, PREFETCH_AHEAD * sizeof *partners);
        if (size == 8) swap_down(items, 8, stride, top, partners, count);
        else if (size == 4) swap_down(items, 4, stride, top, partners, count);
        else swap_down(items, size, stride, top, partners, count);
        top = next;
    }
}
