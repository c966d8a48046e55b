/* No intrinsics: the compiler maps these onto whatever the baseline processor has. */
#pragma once
#define VECTOR_BYTES 16
#include "vectors.h"

enum { PHILOX_WAYS = 2 };

INLINE u32v evens32(u32v a, u32v b) { return (u32v){a[0], a[2], b[0], b[2]}; }
INLINE u32v odds32(u32v a, u32v b) { return (u32v){a[1], a[3], b[1], b[3]}; }
INLINE u32v zip_low32(u32v a, u32v b) { return (u32v){a[0], b[0], a[1], b[1]}; }
INLINE u32v zip_high32(u32v a, u32v b) { return (u32v){a[2], b[2], a[3], b[3]}; }
INLINE u32v zip_low64(u32v a, u32v b) { return (u32v)(u64v){((u64v)a)[0], ((u64v)b)[0]}; }
INLINE u32v zip_high64(u32v a, u32v b) { return (u32v)(u64v){((u64v)a)[1], ((u64v)b)[1]}; }
INLINE u32v evens128(u32v a, u32v b) { return (void)b, a; }
INLINE u32v odds128(u32v a, u32v b) { return (void)a, b; }

INLINE u32v rotate_left(u32v a, int bits) { return a << bits | a >> (32 - bits); }

INLINE u64v with_high_halves(u64v a, u64v high) { return (a & UINT32_MAX) | high; }
INLINE u64v swap_halves(u64v a) { return a << 32 | a >> 32; }

INLINE u64v multiply_low64(u64v a, u64v b) { return (a & UINT32_MAX) * (b & UINT32_MAX); }

INLINE void multiply_wide(u32v a, u32v b, u32v *high, u32v *low) {
    uint32_t x[LANES], y[LANES];
    uint64_t products[LANES];
    store(x, 0, a);
    store(y, 0, b);
    /* Left as a loop, GCC recognises a widening multiply. */
    _Pragma("GCC unroll 1") for (int i = 0; i < LANES; i++) products[i] = (uint64_t)x[i] * y[i];
    *high = odds32(load(products, 0), load(products, 1));
    *low = evens32(load(products, 0), load(products, 1));
}
INLINE u32v turn(u32v a) { return a; }

INLINE u64v load_widened(const uint32_t *words) { return (u64v){words[0], words[1]}; }

INLINE f32v sqrt32(f32v a) {
    EACH(4) a[k] = __builtin_sqrtf(a[k]);
    return a;
}
INLINE f64v sqrt64(f64v a) { return (f64v){__builtin_sqrt(a[0]), __builtin_sqrt(a[1])}; }

INLINE u32v blend(u32v mask, u32v set, u32v clear) { return (mask & set) | (~mask & clear); }
INLINE f32v min32(f32v a, f32v b) { return (f32v)blend((u32v)(a < b), (u32v)a, (u32v)b); }
INLINE f64v min64(f64v a, f64v b) { return (f64v)blend((u32v)(a < b), (u32v)a, (u32v)b); }
INLINE f64v max64(f64v a, f64v b) { return (f64v)blend((u32v)(a > b), (u32v)a, (u32v)b); }
INLINE f32v choose32(u32v selector, f32v set, f32v clear) {
    return (f32v)blend((u32v)((i32v)selector >> 31), (u32v)set, (u32v)clear);
}
INLINE f64v choose64(u64v selector, f64v set, f64v clear) {
    return (f64v)blend((u32v)((i64v)selector >> 63), (u32v)set, (u32v)clear);
}

INLINE u32v widen16(u16v a) { return __builtin_convertvector(a, u32v); }

INLINE u16v to_float16(f32v a) {
    u32v size = (u32v)a & INT32_MAX;
    /* Floats near 0.5 are 2^-24 apart, as float16's subnormals are, so the addition rounds. */
    u32v subnormal = (u32v)((f32v)size + 0.5f) - (126u << 23);
    u32v normal = (size - (112u << 23) + 0xFFF + (size >> 13 & 1)) >> 13;
    u32v half = blend((u32v)((f32v)size < 0x1p-14f), subnormal, normal);
    half = blend((u32v)((f32v)size >= 0x1p16f), SPLAT(u32v, 0x7C00), half);
    half = blend((u32v)(a != a), 0x7E00 | (size >> 13 & 0x3FF), half);
    return __builtin_convertvector(half | ((u32v)a >> 16 & 0x8000), u16v);
}

INLINE f32v from_float16(u16v a) {
    u32v half = widen16(a), size = (half & 0x7FFF) << 13;
    u32v finite = (u32v)((f32v)size * 0x1p112f);
    u32v single = blend((u32v)((half & 0x7C00) == 0x7C00), size | 0x7F800000, finite);
    return (f32v)(single | (half & 0x8000) << 16);
}

INLINE uint8_t marks_of(u64v truth) { return (truth[0] & 1) | (truth[1] & 2); }
#include "lane_truths.h"
