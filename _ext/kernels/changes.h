/* Transforms that change the array in `first`: dropout and stochastic rounding (docs/spec/torch.md). */
#pragma once
#include "floats.h"

INLINE const void *third_parameter(const void *second) { return (const batch_values *)second + 1; }

TRANSFORM(dropout_32) {
    const u32v scale = load(second, 0), largest = load(third_parameter(second), 0);
    for (size_t n = 0; n * LANES < count; n++)
        store(out, n, (u32v)((f32v)load(first, n) * (f32v)((u32v)(load(words, n) <= largest) & scale)));
    return false;
}

TRANSFORM(dropout_64) {
    const i64v scale = (i64v)load(second, 0), largest = (i64v)load(third_parameter(second), 0);
    for (size_t n = 0; n * LANES < 2 * count; n++) {
        const i64v kept = (i64v)load_widened(words + n * LANES / 2) <= largest;
        store(out, n, (u32v)((f64v)load(first, n) * (f64v)(kept & scale)));
    }
    return false;
}

/* Below 2^-14, float16 has steps of 2^-24. */
INLINE f32v rounded_subnormal(u32v word, f32v size) {
    const f32v steps = min32(size, SPLAT(f32v, 1.0f)) * 0x1p24f;
    const i32v whole = __builtin_convertvector(steps, i32v);
    const i32v goes_up = unit32(word, 24) < steps - __builtin_convertvector(whole, f32v);
    return __builtin_convertvector(whole - goes_up, f32v) * 0x1p-24f;
}

TRANSFORM(rounding_32) {
    const uint32_t dropped = *(const uint32_t *)second;
    for (size_t n = 0; n * LANES < count; n++) {
        const u32v word = load(words, n), bits = load(first, n), size = bits & INT32_MAX;
        f32v rounded = (f32v)((size + (~word >> (32 - dropped))) >> dropped << dropped);
        if (dropped == 13) rounded = choose32(size - (113 << 23), rounded_subnormal(word, (f32v)size), rounded);
        store(out, n, (u32v)choose32((255 << 23) - size, (f32v)bits, (f32v)((u32v)rounded | (bits ^ size))));
    }
    return false;
}
