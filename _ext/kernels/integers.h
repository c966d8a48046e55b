/* Words to raw bits, coin flips and bounded integers. */
#pragma once

TRANSFORM(bits_32) {
    for (size_t n = 0; n * LANES < count; n += 4) EACH(4) store(out, n + k, load(words, n + k));
    return false;
}

TRANSFORM(bits_64) {
    for (size_t n = 0; n * LANES < 2 * count; n++)
        store(out, n, (u32v)swap_halves((u64v)load(words, n)));
    return false;
}

TRANSFORM(bernoulli_32) {
    for (size_t n = 0; n * LANES < count; n++)
        store(out, n, (u32v)(load(words, n) <= load(first, n)) & load(second, n));
    return false;
}

TRANSFORM(bernoulli_64) {
    for (size_t n = 0; n * LANES < 2 * count; n++) {
        i64v word = (i64v)load_widened(words + n * LANES / 2);
        store(out, n, (u32v)(word <= (i64v)load(first, n)) & load(second, n));
    }
    return false;
}

/* A word that ties succeeds here. The caller replaces those that should not, and calls again. */
#define RARE_BERNOULLI(name, type)                                                      \
    TRANSFORM(name) {                                                                   \
        uint32_t ties = 0;                                                              \
        for (size_t i = 0; i < count; i++) {                                            \
            const type own = ((const type *)second)[i];                                 \
            const uint32_t is_rare = (uint32_t)own >> 31;                               \
            const uint32_t largest = is_rare ? tying_word(own) : ((const type *)first)[i]; \
            const type result = words[i] <= largest ? own & ~(type)RARE_BITS : 0;       \
            ties |= is_rare & (words[i] == largest);                                    \
            memcpy((char *)out + i * sizeof result, &result, sizeof result);            \
        }                                                                               \
        return ties;                                                                    \
    }

RARE_BERNOULLI(rare_bernoulli_32, uint32_t)
RARE_BERNOULLI(rare_bernoulli_64, uint64_t)

INLINE bool any(u32v lanes) {
    uint64_t all = 0;
    EACH(LANES / 2) all |= ((u64v)lanes)[k];
    return all != 0;
}

/* Lemire's method can reject only where the product's low half is below the span. */
TRANSFORM(integers_32) {
    u32v doubtful = {0};
    for (size_t n = 0; n * LANES < count; n++) {
        u32v word = load(words, n), span = load(second, n) + 1, high, low;
        multiply_wide(word, span, &high, &low);
        doubtful |= (u32v)(turn(low) < span);
        /* A span of 2^32 wraps to 0, and keeps the whole word. */
        store(out, n, load(first, n) + (turn(high) | (word & (u32v)(span == 0))));
    }
    return any(doubtful);
}

/* For a span that is a power of two, Lemire's method keeps a word's top bits and never rejects. */
static void top_bits_as_bytes(const void *restrict in, size_t count, int bits, uint8_t low, void *restrict out) {
    NARROW(uint8_t, low + (x >> (32 - bits)))
}

TRANSFORM(integers_64) {
    u32v doubtful = {0};
    for (size_t n = 0; n * LANES < 2 * count; n += 2) EACH(2) {
        u64v word = load_widened(words + (n + k) * LANES / 2), range = (u64v)load(second, n + k);
        u64v product = multiply_low64(word, range) + word;
        doubtful |= (u32v)((u32v)product <= (u32v)range);
        store(out, n + k, (u32v)((u64v)load(first, n + k) + (product >> 32)));
    }
    return any((u32v)((u64v)doubtful & UINT32_MAX));
}

/* No instruction set has a 64 x 64 bit high product, so this one is scalar. */
TRANSFORM(wide_integers_64) {
    bool doubtful = false;
    for (size_t i = 0; i < count; i++) {
        uint64_t pair = pair_at(words + 2 * i);
        uint64_t range = ((const uint64_t *)second)[i];
        unsigned __int128 product = (unsigned __int128)pair * range + pair;
        uint64_t value = ((const uint64_t *)first)[i] + (uint64_t)(product >> 64);
        doubtful |= ((uint64_t)product <= range) | (range <= UINT32_MAX);
        memcpy((char *)out + i * sizeof value, &value, sizeof value);
    }
    return doubtful;
}
