/* The arithmetic of noise under a secret key (docs/spec/grid.md). engine/private_noise.c drives it. */
#pragma once
#include "floats.h"

INLINE f32v nearest_whole32(f32v x) { return (x + 0x1.8p23f) - 0x1.8p23f; }
INLINE f32v minus_size32(f32v x) { return (f32v)((u32v)x | SIGN_32); }

/* Its top bit is set for a NaN, and for a size that `nearest_whole32` cannot take. */
INLINE u32v is_too_large(f32v steps) { return ((127u + 22) << 23) - 1 - ((u32v)steps & INT32_MAX); }

/* Finds each pair's two cells in float32, from plane 0 alone. A pair that could lie across a boundary
 * keeps its values, and is listed. docs/spec/grid.md derives the margin. */
static size_t round_roughly(const uint32_t *words, size_t count, const float *values, double std, double grid,
                            float *out, uint16_t *doubtful) {
    const float step = (float)grid, inverse = (float)(1 / grid), scale = (float)(std / grid);
    const size_t vectors = steps_for(count, 2);
    reduced32 u[BATCH_VECTORS / 2];
    u32v angle[BATCH_VECTORS / 2];
    size_t listed = 0;
    for (size_t n = 0; n < vectors; n++) {
        const u32v front = load(words, 2 * n), back = load(words, 2 * n + 1);
        angle[n] = odds32(front, back), u[n] = reduce32(top_bits(evens32(front, back), 31) + 0.5f);
    }
    for (size_t n = 0; n < vectors; n += WAYS) {
        f32v square[WAYS], radius[WAYS], scaled[WAYS], noise[2][WAYS];
        half_minus_log32(u + n, square);
        EACH(WAYS) radius[k] = sqrt32(square[k]), scaled[k] = radius[k] * scale;
        polar32(scaled, angle + n, noise[0], noise[1]);
        EACH(WAYS) {
            const u32v front = load(values, 2 * (n + k)), back = load(values, 2 * (n + k) + 1);
            const f32v x[2] = {(f32v)evens32(front, back), (f32v)odds32(front, back)};
            f32v y[2], off_centre[2];
            u32v doubt = (u32v)(4.41f - square[k]);
            _Pragma("GCC unroll 2") for (int side = 0; side < 2; side++) {
                const f32v steps = x[side] * inverse, whole = nearest_whole32(steps);
                const f32v moved = (steps - whole) + noise[side][k], cell = nearest_whole32(moved);
                y[side] = (whole + cell) * step, off_centre[side] = minus_size32(moved - cell);
                doubt |= is_too_large(steps);
            }
            const f32v slack = 0.5f + min32(off_centre[0], off_centre[1]);
            doubt |= (u32v)(slack * radius[k] - (square[k] * (scale * 0x3p-20f) + scale * 0x1p-23f));
            if (__builtin_expect(marks_of(less_integer((u64v)doubt | (u64v)doubt << 32, (u64v){0})), 0)) {
                y[0] = choose32(doubt, x[0], y[0]), y[1] = choose32(doubt, x[1], y[1]);
                uint32_t lanes[LANES];
                store(lanes, 0, doubt);
                _Pragma("GCC unroll 1") for (int lane = 0; lane < LANES; lane++) {
                    doubtful[listed] = (uint16_t)((n + k) * LANES + (lane & 2) * LANES / 4 + lane / 4 * 2 + lane % 2);
                    listed += lanes[lane] >> 31;
                }
            }
            store(out, 2 * (n + k), zip_low32((u32v)y[0], (u32v)y[1]));
            store(out, 2 * (n + k) + 1, zip_high32((u32v)y[0], (u32v)y[1]));
        }
    }
    return listed;
}

/* Two normals for each pair of words in `coarse` and its fellow in `fine`. The result is true if some
 * `u` must be drawn again. The caller then passes `tails`, which has each such `u`, and 0 for the others. */
static bool deep_normals(const uint32_t *coarse, const uint32_t *fine, const double *tails, size_t pairs,
                         double *normals) {
    const size_t vectors = steps_for(2 * pairs, 1);
    reduced64 u[BATCH_VECTORS];
    u64v angle[BATCH_VECTORS], in_tail = {0};
    for (size_t n = 0; n < vectors; n++) {
        const u64v first = (u64v)load(coarse, n), second = (u64v)load(fine, n), top = first & UINT32_MAX;
        const u64v rest = (second & UINT32_MAX) << 12 | (second >> 32 & 0xFFF);
        f64v unit = (fraction_of64(0x1p20, top) - 0x1p20) + (fraction_of64(0x1p-24, rest) - (0x1p-24 - 0x1p-77));
        if (tails) unit = choose64(0 - (u64v)load(tails, n), (f64v)load(tails, n), unit);
        in_tail |= top - TAIL_WORD;
        u[n] = reduce64(unit), angle[n] = (first ^ top) | second >> 32;
    }
    for (size_t n = 0; n < vectors; n += WAYS) {
        f64v square[WAYS], radius[WAYS], cosine[WAYS], sine[WAYS];
        half_minus_log64(WAYS, u + n, square);
        EACH(WAYS) radius[k] = sqrt64(square[k]);
        polar64(WAYS, radius, angle + n, cosine, sine);
        EACH(WAYS) {
            u32v front = zip_low64((u32v)cosine[k], (u32v)sine[k]), back = zip_high64((u32v)cosine[k], (u32v)sine[k]);
            for (int apart = 1; apart < GROUPS; apart *= 2) {
                const u32v evens = evens128(front, back);
                back = odds128(front, back), front = evens;
            }
            store(normals, 2 * (n + k), front), store(normals, 2 * (n + k) + 1, back);
        }
    }
    return marks_of(less_integer(in_tail, (u64v){0}));
}

/* With a `grid` of 0, the sums are not rounded. */
static void add_on_grid(const double *normals, size_t count, const double *values, double std, double grid,
                        double *out) {
    const double inverse = grid ? 1 / grid : 0;
    for (size_t n = 0; n * LANES < 2 * count; n++) {
        const f64v x = (f64v)load(values, n), noise = std * (f64v)load(normals, n);
        if (!grid) {
            store(out, n, (u32v)(x + noise));
            continue;
        }
        const u64v sign = (u64v)x & SIGN_64;
        const f64v steps = (f64v)((u64v)x ^ sign) * inverse;
        const truthv is_small = less_real(steps, SPLAT(f64v, 0x1p52));
        const f64v whole = (f64v)choose_lanes(is_small, (u64v)(((steps + 0x1p52) - 0x1p52) * grid) | sign, (u64v)x);
        const f64v rest = (f64v)choose_lanes(is_small, (u64v)(x - whole), (u64v){0});
        const f64v cell = ((rest + noise) * inverse + 0x1.8p52) - 0x1.8p52; /* never -0.0, so neither is the sum */
        store(out, n, (u32v)(whole + cell * grid));
    }
}

/* The sum of each value's bits times an odd number from its word. */
static uint64_t checksum(const uint32_t *words, size_t count, const void *values, int size) {
    u64v sums = {0};
    for (size_t n = 0; size == 4 && n * LANES < count; n++) {
        const u64v bits = (u64v)load(values, n), odd = (u64v)(load(words, n) | 1);
        sums += multiply_low64(bits, odd) + multiply_low64(bits >> 32, odd >> 32);
    }
    for (size_t n = 0; size == 8 && n * LANES < 2 * count; n++) {
        const u64v bits = (u64v)load(values, n), word = load_widened(words + n * LANES / 2);
        sums += multiply_low64(bits, word | 1) + multiply_low64(bits >> 32, word << 16 | word >> 16 | 1);
    }
    uint64_t total = 0;
    EACH(LANES / 2) total += sums[k];
    return total;
}
