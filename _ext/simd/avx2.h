/* AVX2 with F16C. */
#pragma once
#define VECTOR_BYTES 32
#include "vectors.h"

enum { PHILOX_WAYS = 4 };
#define SEPARATE_XORS /* there is no three-way XOR */

INLINE u32v evens32(u32v a, u32v b) { return (u32v)_mm256_shuffle_ps((__m256)a, (__m256)b, 0x88); }
INLINE u32v odds32(u32v a, u32v b) { return (u32v)_mm256_shuffle_ps((__m256)a, (__m256)b, 0xDD); }
INLINE u32v zip_low32(u32v a, u32v b) { return (u32v)_mm256_unpacklo_epi32((__m256i)a, (__m256i)b); }
INLINE u32v zip_high32(u32v a, u32v b) { return (u32v)_mm256_unpackhi_epi32((__m256i)a, (__m256i)b); }
INLINE u32v zip_low64(u32v a, u32v b) { return (u32v)_mm256_unpacklo_epi64((__m256i)a, (__m256i)b); }
INLINE u32v zip_high64(u32v a, u32v b) { return (u32v)_mm256_unpackhi_epi64((__m256i)a, (__m256i)b); }
INLINE u32v evens128(u32v a, u32v b) { return (u32v)_mm256_permute2x128_si256((__m256i)a, (__m256i)b, 0x20); }
INLINE u32v odds128(u32v a, u32v b) { return (u32v)_mm256_permute2x128_si256((__m256i)a, (__m256i)b, 0x31); }

INLINE u32v rotate_left(u32v a, int bits) {
    if (bits % 8) return a << bits | a >> (32 - bits);
    const u32v bytes = {0x03020100, 0x07060504, 0x0B0A0908, 0x0F0E0D0C,
                        0x03020100, 0x07060504, 0x0B0A0908, 0x0F0E0D0C};
    return (u32v)_mm256_shuffle_epi8((__m256i)a, (__m256i)(bytes << bits | bytes >> (32 - bits)));
}

INLINE u64v with_high_halves(u64v a, u64v high) { return (u64v)_mm256_blend_epi32((__m256i)a, (__m256i)high, 0xAA); }
INLINE u64v swap_halves(u64v a) { return (u64v)_mm256_shuffle_epi32((__m256i)a, 0xB1); }

INLINE u64v multiply_low64(u64v a, u64v b) { return (u64v)_mm256_mul_epu32((__m256i)a, (__m256i)b); }

/* On Intel, a shift would compete with the multiplies for their ports. */
INLINE u64v odds_twice(u32v a) { return (u64v)(u32v){a[1], a[1], a[3], a[3], a[5], a[5], a[7], a[7]}; }

/* One shuffle gathers each half of the products, if lanes 1 and 2 may trade places. */
INLINE void multiply_wide(u32v a, u32v b, u32v *high, u32v *low) {
    u64v even = multiply_low64((u64v)a, (u64v)b);
    u64v odd = multiply_low64(odds_twice(a), odds_twice(b));
    *high = odds32((u32v)even, (u32v)odd);
    *low = evens32((u32v)even, (u32v)odd);
}
INLINE u32v turn(u32v a) { return (u32v)_mm256_shuffle_epi32((__m256i)a, 0xD8); }

/* This takes only a load port. GCC would keep a plain word in a scalar register, and move it over each time. */
INLINE u32v load_repeated(const uint32_t *word) { return (u32v)_mm256_broadcast_ss((const float *)word); }

INLINE u64v load_widened(const uint32_t *words) {
    return (u64v)_mm256_cvtepu32_epi64(_mm_loadu_si128((const __m128i *)words));
}

INLINE f32v sqrt32(f32v a) { return _mm256_sqrt_ps(a); }
INLINE f64v sqrt64(f64v a) { return _mm256_sqrt_pd(a); }
INLINE f32v min32(f32v a, f32v b) { return _mm256_min_ps(a, b); }
INLINE f64v min64(f64v a, f64v b) { return _mm256_min_pd(a, b); }
INLINE f64v max64(f64v a, f64v b) { return _mm256_max_pd(a, b); }
INLINE f32v choose32(u32v selector, f32v set, f32v clear) {
    return _mm256_blendv_ps(clear, set, (__m256)selector);
}
INLINE f64v choose64(u64v selector, f64v set, f64v clear) {
    return _mm256_blendv_pd(clear, set, (__m256d)selector);
}

INLINE u16v to_float16(f32v a) { return (u16v)_mm256_cvtps_ph(a, _MM_FROUND_TO_NEAREST_INT); }
INLINE f32v from_float16(u16v a) { return _mm256_cvtph_ps((__m128i)a); }
INLINE u32v widen16(u16v a) { return (u32v)_mm256_cvtepu16_epi32((__m128i)a); }

INLINE uint8_t marks_of(u64v truth) { return (uint8_t)_mm256_movemask_pd((__m256d)truth); }
#include "lane_truths.h"
