/* AVX-512 F, BW and DQ. */
#pragma once
#define VECTOR_BYTES 64
#include "vectors.h"

enum { PHILOX_WAYS = 6 }; /* Zen 5 needs this many chains in flight */

INLINE u32v evens32(u32v a, u32v b) { return (u32v)_mm512_shuffle_ps((__m512)a, (__m512)b, 0x88); }
INLINE u32v odds32(u32v a, u32v b) { return (u32v)_mm512_shuffle_ps((__m512)a, (__m512)b, 0xDD); }
INLINE u32v zip_low32(u32v a, u32v b) { return (u32v)_mm512_unpacklo_epi32((__m512i)a, (__m512i)b); }
INLINE u32v zip_high32(u32v a, u32v b) { return (u32v)_mm512_unpackhi_epi32((__m512i)a, (__m512i)b); }
INLINE u32v zip_low64(u32v a, u32v b) { return (u32v)_mm512_unpacklo_epi64((__m512i)a, (__m512i)b); }
INLINE u32v zip_high64(u32v a, u32v b) { return (u32v)_mm512_unpackhi_epi64((__m512i)a, (__m512i)b); }
INLINE u32v evens128(u32v a, u32v b) { return (u32v)_mm512_shuffle_i32x4((__m512i)a, (__m512i)b, 0x88); }
INLINE u32v odds128(u32v a, u32v b) { return (u32v)_mm512_shuffle_i32x4((__m512i)a, (__m512i)b, 0xDD); }

/* GCC and clang both make one vprold of this. */
INLINE u32v rotate_left(u32v a, int bits) { return a << bits | a >> (32 - bits); }

INLINE u64v with_high_halves(u64v a, u64v high) { return (a & UINT32_MAX) | high; }
INLINE u64v swap_halves(u64v a) { return a << 32 | a >> 32; }

INLINE u64v multiply_low64(u64v a, u64v b) { return (u64v)_mm512_mul_epu32((__m512i)a, (__m512i)b); }

/* A masked shuffle swaps one product's halves and merges the other's, so lanes keep their order. */
INLINE void multiply_wide(u32v a, u32v b, u32v *high, u32v *low) {
    __m512i even = (__m512i)multiply_low64((u64v)a, (u64v)b);
    __m512i odd = (__m512i)multiply_low64((u64v)a >> 32, (u64v)b >> 32);
    *high = (u32v)_mm512_mask_shuffle_epi32(odd, 0x5555, even, _MM_PERM_CDAB);
    *low = (u32v)_mm512_mask_shuffle_epi32(even, 0xAAAA, odd, _MM_PERM_CDAB);
}
INLINE u32v turn(u32v a) { return a; }

INLINE u64v load_widened(const uint32_t *words) {
    return (u64v)_mm512_cvtepu32_epi64(_mm256_loadu_si256((const __m256i *)words));
}

INLINE f32v sqrt32(f32v a) { return _mm512_sqrt_ps(a); }
INLINE f64v sqrt64(f64v a) { return _mm512_sqrt_pd(a); }
INLINE f32v min32(f32v a, f32v b) { return _mm512_min_ps(a, b); }
INLINE f64v min64(f64v a, f64v b) { return _mm512_min_pd(a, b); }
INLINE f64v max64(f64v a, f64v b) { return _mm512_max_pd(a, b); }
INLINE f32v choose32(u32v selector, f32v set, f32v clear) {
    return _mm512_mask_blend_ps(_mm512_movepi32_mask((__m512i)selector), clear, set);
}
INLINE f64v choose64(u64v selector, f64v set, f64v clear) {
    return _mm512_mask_blend_pd(_mm512_movepi64_mask((__m512i)selector), clear, set);
}

INLINE u16v to_float16(f32v a) { return (u16v)_mm512_cvtps_ph(a, _MM_FROUND_TO_NEAREST_INT); }
INLINE f32v from_float16(u16v a) { return _mm512_cvtph_ps((__m256i)a); }
INLINE u32v widen16(u16v a) { return (u32v)_mm512_cvtepu16_epi32((__m256i)a); }

typedef __mmask8 truthv;

INLINE truthv less_real(f64v a, f64v b) { return _mm512_cmp_pd_mask(a, b, _CMP_LT_OQ); }
INLINE truthv at_most_real(f64v a, f64v b) { return _mm512_cmp_pd_mask(a, b, _CMP_LE_OQ); }
INLINE truthv equal_real(f64v a, f64v b) { return _mm512_cmp_pd_mask(a, b, _CMP_EQ_OQ); }
INLINE truthv less_integer(u64v a, u64v b) { return _mm512_cmplt_epi64_mask((__m512i)a, (__m512i)b); }
INLINE truthv at_most_integer(u64v a, u64v b) { return _mm512_cmple_epi64_mask((__m512i)a, (__m512i)b); }
INLINE truthv equal_integer(u64v a, u64v b) { return _mm512_cmpeq_epi64_mask((__m512i)a, (__m512i)b); }

INLINE u64v choose_lanes(truthv truth, u64v set, u64v clear) {
    return (u64v)_mm512_mask_blend_epi64(truth, (__m512i)clear, (__m512i)set);
}
INLINE u64v lanes_of(truthv truth) { return (u64v)_mm512_movm_epi64(truth); }
INLINE truthv truth_of(u64v lanes) { return _mm512_movepi64_mask((__m512i)lanes); }
INLINE uint8_t marks_of(truthv truth) { return truth; }
