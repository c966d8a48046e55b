#include "stream.h"

#include <string.h>

#include "float_mode.h"
#include "lemire.h"

void stream_open(word_stream *s, const kernel_table *kernels, uint64_t seed, uint64_t offset) {
    s->kernels = kernels;
    s->seed = seed;
    philox_schedule(seed, &s->key);
    s->at = (philox_counter){0, offset};
    s->cursor = s->filled = 0;
}

void stream_seek(word_stream *s, uint64_t block, uint32_t word) {
    if (block - s->at.block >= s->filled / 4) s->at.block = block, s->filled = 0;
    s->cursor = (uint32_t)(block - s->at.block) * 4 + word;
}

/* Callers use the cursor that was checked, never a second read of it. Threads that race through
 * NumPy's unlocked interfaces then get wrong values, but touch no stray memory. */
static __attribute__((noinline)) uint32_t refill(word_stream *s, wanted_memory wanted) {
    const uint32_t cursor = s->cursor;
    const philox_counter at = {s->at.block + cursor / 4, s->at.offset};
    if (can_run_from(at.block)) {
        s->kernels->run[BITS_32](&s->key, at, BATCH_BLOCKS, s->buffer, wanted);
    } else {
        for (int i = 0; i < BATCH_BLOCKS; i++)
            philox_block(&s->key, (philox_counter){at.block + i, at.offset}, s->buffer + 4 * i);
    }
    s->at = at, s->filled = BATCH_WORDS;
    return s->cursor = cursor % 4;
}

/* The cursor, once the buffer holds `count` words from there on. */
static inline uint32_t ready_for(word_stream *s, size_t count, wanted_memory wanted) {
    const uint32_t cursor = s->cursor;
    return __builtin_expect(cursor + count <= s->filled, 1) ? cursor : refill(s, wanted);
}

static inline uint32_t ready(word_stream *s, size_t count) {
    return ready_for(s, count, already_cached(s->buffer));
}

static inline const uint32_t *take(word_stream *s, uint32_t count) {
    const uint32_t cursor = ready(s, count);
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

void stream_draw(word_stream *s, transform_id transform, const uint64_t *parameters, size_t skip,
                 size_t count, void *out) {
    const int size = working_size(transform);
    const size_t slots = skip + count;
    const uint32_t *words = s->buffer + ready(s, (slots + 1) * words_per_element(transform));
    batch_values first, second, results;
    if (parameters) {
        /* Padded, since leftovers on the stack could be slow subnormals. */
        const size_t padded = slots < 64 ? 64 : slots;
        repeat_value(&first, parameters[0], size, padded);
        repeat_value(&second, parameters[1], size, padded);
    }
    float_mode mode = enter_ieee_mode();
    s->kernels->transform[transform](words, slots, &first, parameters ? &second : NULL, &results);
    leave_ieee_mode(mode);
    memcpy(out, (char *)&results + skip * size, count * size);
}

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

INLINE void swap_items(char *a, char *b, size_t size) {
    char held[64];
    for (size_t done = 0; done < size; done += sizeof held) {
        const size_t part = size - done < sizeof held ? size - done : sizeof held;
        memcpy(held, a + done, part);
        memmove(a + done, b + done, part);
        memcpy(b + done, held, part);
    }
}

enum { PREFETCH_AHEAD = 24 };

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
