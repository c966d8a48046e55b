/* Words to uniforms, normals and exponentials. */
#pragma once
#include "elementary.h"
#include "storage.h"

enum { BATCH_VECTORS = BATCH_WORDS / LANES };

INLINE void store_scaled32(void *out, size_t n, f32v x, const void *shift, const void *scale) {
    store(out, n, (u32v)(scale ? (f32v)load(shift, n) + (f32v)load(scale, n) * x : x));
}

INLINE void store_scaled64(void *out, size_t n, f64v x, const void *shift, const void *scale) {
    store(out, n, (u32v)(scale ? (f64v)load(shift, n) + (f64v)load(scale, n) * x : x));
}

INLINE f32v top_bits(u32v words, int bits) {
    return __builtin_convertvector((i32v)(words >> (32 - bits)), f32v);
}

INLINE f32v unit32(u32v words, int bits) { return top_bits(words, bits) * (1.0f / (1 << bits)); }

/* In a 64-bit lane, a pair's first word is the low half. The fine part's last bit is the added half
 * step. Taking both bases from the coarse part is exact, so only the sum rounds. */
INLINE f64v open_unit64(u64v pairs) {
    f64v coarse = (f64v)with_high_halves(pairs, (u64v)SPLAT(f64v, 0x1p20)) - (0x1p20 + 0x1p-13);
    return coarse + fraction_of64(0x1.0000000000001p-13, pairs >> 31);
}

INLINE f64v unit64(u64v pairs) {
    /* Taking both bases from the coarse part is exact, and so is the sum. */
    f64v coarse = fraction_of64(0x1p20, pairs & 0xFFFFFFE0) - (0x1p20 + 0.5);
    return coarse + fraction_of64(0.5, pairs >> 38);
}

TRANSFORM(uniform_32) {
    for (size_t n = 0; n * LANES < count; n += WAYS)
        EACH(WAYS) store_scaled32(out, n + k, unit32(load(words, n + k), 24), first, second);
    return false;
}

TRANSFORM(uniform_64) {
    for (size_t n = 0; n * LANES < 2 * count; n += WAYS)
        EACH(WAYS) store_scaled64(out, n + k, unit64((u64v)load(words, n + k)), first, second);
    return false;
}

/* float32 has more than twice the precision of either narrow type, so rounding its sums and
 * products again gives what narrow arithmetic would. Storing does the last rounding. */
TRANSFORM(uniform_float16) {
    for (size_t n = 0; n * LANES < count; n++) {
        f32v x = unit32(load(words, n), 11);
        if (second) x = (f32v)load(first, n) + through_float16((f32v)load(second, n) * x);
        store(out, n, (u32v)x);
    }
    return false;
}

TRANSFORM(uniform_bfloat16) {
    for (size_t n = 0; n * LANES < count; n++) {
        f32v x = unit32(load(words, n), 8);
        if (second) x = (f32v)load(first, n) + through_bfloat16((f32v)load(second, n) * x);
        store(out, n, (u32v)x);
    }
    return false;
}

/* The square roots share a pass with the sines and cosines, which run while the divider is busy. */
TRANSFORM(normal_32) {
    const size_t pairs = steps_for(count, 2);
    reduced32 u[BATCH_VECTORS / 2];
    u32v angle[BATCH_VECTORS / 2];
    for (size_t n = 0; n < pairs; n++) {
        u32v front = load(words, 2 * n), back = load(words, 2 * n + 1);
        angle[n] = odds32(front, back);
        f32v fine = fraction_of32(0x1p15f, angle[n] & 255) - (0x1p15f - 0x1p-9f);
        u[n] = reduce32(top_bits(evens32(front, back), 31) + fine);
    }
    for (size_t n = 0; n < pairs; n += WAYS) {
        f32v square[WAYS], radius[WAYS], cosine[WAYS], sine[WAYS];
        half_minus_log32(u + n, square);
        EACH(WAYS) radius[k] = sqrt32(square[k]);
        polar32(radius, angle + n, cosine, sine);
        EACH(WAYS) {
            u32v c = (u32v)cosine[k], s = (u32v)sine[k];
            store_scaled32(out, 2 * (n + k), (f32v)zip_low32(c, s), first, second);
            store_scaled32(out, 2 * (n + k) + 1, (f32v)zip_high32(c, s), first, second);
        }
    }
    return false;
}

INLINE void reduce_for_normals(size_t n, const int ways, const uint32_t *words, reduced64 *u, u64v *angle) {
    f64v unit[LONG_WAYS];
    EACH(ways) {
        u32v front = load(words, 2 * (n + k)), back = load(words, 2 * (n + k) + 1);
        angle[n + k] = swap_halves((u64v)zip_high64(front, back));
        unit[k] = open_unit64((u64v)zip_low64(front, back));
    }
    EACH(ways) u[n + k] = reduce64(unit[k]);
}

INLINE void log_step(size_t n, const int ways, const reduced64 *u, f64v *squares) {
    half_minus_log64(ways, u + n, squares + n);
}

/* With registers to spare, the logarithms share this pass. Otherwise an earlier one made the `squares`. */
INLINE void normal_step(size_t n, const int ways, const reduced64 *u, const f64v *squares, const u64v *angle,
                        const void *first, const void *second, void *out) {
    f64v square[WAYS], radius[WAYS], cosine[WAYS], sine[WAYS];
    if (POLAR_WAYS == WAYS) half_minus_log64(ways, u + n, square);
    EACH(ways) radius[k] = sqrt64(POLAR_WAYS == WAYS ? square[k] : squares[n + k]);
    polar64(ways, radius, angle + n, cosine, sine);
    EACH(ways) {
        u32v c = (u32v)cosine[k], s = (u32v)sine[k];
        store_scaled64(out, 2 * (n + k), (f64v)zip_low64(c, s), first, second);
        store_scaled64(out, 2 * (n + k) + 1, (f64v)zip_high64(c, s), first, second);
    }
}

/* Inlined, this would cost the main loop some of its registers. */
static __attribute__((noinline)) void last_normals(size_t n, size_t pairs, const f64v *squares, const u64v *angle,
                                                   const void *first, const void *second, void *out) {
    for (; n < pairs; n++) normal_step(n, 1, NULL, squares, angle, first, second, out);
}

TRANSFORM(normal_64) {
    const size_t pairs = steps_for(2 * count, 2);
    reduced64 u[BATCH_VECTORS / 2];
    u64v angle[BATCH_VECTORS / 2];
    f64v squares[BATCH_VECTORS / 2];
    IN_LONG_STEPS(pairs, reduce_for_normals, words, u, angle);
    if (POLAR_WAYS < WAYS) IN_LONG_STEPS(pairs, log_step, u, squares);
    size_t n = 0;
    for (; n + POLAR_WAYS <= pairs; n += POLAR_WAYS) normal_step(n, POLAR_WAYS, u, squares, angle, first, second, out);
    if (POLAR_WAYS < WAYS && n < pairs) last_normals(n, pairs, squares, angle, first, second, out);
    return false;
}

TRANSFORM(exponential_32) {
    const size_t vectors = steps_for(count, 1);
    reduced32 u[BATCH_VECTORS];
    for (size_t n = 0; n < vectors; n++) u[n] = reduce32(top_bits(load(words, n), 31) + 0.5f);
    for (size_t n = 0; n < vectors; n += WAYS) {
        f32v x[WAYS];
        half_minus_log32(u + n, x);
        EACH(WAYS) x[k] += x[k];
        EACH(WAYS) store(out, n + k, (u32v)(second ? x[k] * (f32v)load(second, n + k) : x[k]));
    }
    return false;
}

INLINE void reduce_for_exponentials(size_t n, const int ways, const uint32_t *words, reduced64 *u) {
    f64v unit[LONG_WAYS];
    EACH(ways) unit[k] = open_unit64((u64v)load(words, n + k));
    EACH(ways) u[n + k] = reduce64(unit[k]);
}

INLINE void exponential_step(size_t n, const int ways, const reduced64 *u, const void *scale, void *out) {
    f64v x[LONG_WAYS];
    half_minus_log64(ways, u + n, x);
    EACH(ways) x[k] += x[k];
    EACH(ways) store(out, n + k, (u32v)(scale ? x[k] * (f64v)load(scale, n + k) : x[k]));
}

TRANSFORM(exponential_64) {
    const size_t vectors = steps_for(2 * count, 1);
    reduced64 u[BATCH_VECTORS];
    IN_LONG_STEPS(vectors, reduce_for_exponentials, words, u);
    IN_LONG_STEPS(vectors, exponential_step, u, second, out);
    return false;
}
