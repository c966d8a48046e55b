/* NEON on 64-bit Arm. */
#pragma once
#include <arm_neon.h>
#define VECTOR_BYTES 16
#include "vectors.h"

enum { PHILOX_WAYS = 3 };

INLINE u32v evens32(u32v a, u32v b) { return vuzp1q_u32(a, b); }
INLINE u32v odds32(u32v a, u32v b) { return vuzp2q_u32(a, b); }
INLINE u32v zip_low32(u32v a, u32v b) { return vzip1q_u32(a, b); }
INLINE u32v zip_high32(u32v a, u32v b) { return vzip2q_u32(a, b); }
INLINE u32v zip_low64(u32v a, u32v b) { return (u32v)vzip1q_u64((uint64x2_t)a, (uint64x2_t)b); }
INLINE u32v zip_high64(u32v a, u32v b) { return (u32v)vzip2q_u64((uint64x2_t)a, (uint64x2_t)b); }
INLINE u32v evens128(u32v a, u32v b) { return (void)b, a; }
INLINE u32v odds128(u32v a, u32v b) { return (void)a, b; }

/* A shift that inserts takes only a literal count. */
INLINE u32v rotate_left(u32v a, int bits) {
    const u32v bytes = {0x02010003, 0x06050407, 0x0A09080B, 0x0E0D0C0F};
    switch (bits) {
    case 7: return vsriq_n_u32(a << 7, a, 25);
    case 8: return (u32v)vqtbl1q_u8((uint8x16_t)a, (uint8x16_t)bytes);
    case 12: return vsriq_n_u32(a << 12, a, 20);
    case 16: return (u32v)vrev32q_u16((uint16x8_t)a);
    default: return a << bits | a >> (32 - bits);
    }
}

INLINE u64v with_high_halves(u64v a, u64v high) { return (a & UINT32_MAX) | high; }
INLINE u64v swap_halves(u64v a) { return (u64v)vrev64q_u32((u32v)a); }

INLINE u64v multiply_low64(u64v a, u64v b) {
    return (u64v)vmull_u32(vmovn_u64((uint64x2_t)a), vmovn_u64((uint64x2_t)b));
}

INLINE void multiply_wide(u32v a, u32v b, u32v *high, u32v *low) {
    u32v first = (u32v)vmull_u32(vget_low_u32(a), vget_low_u32(b));
    u32v second = (u32v)vmull_high_u32(a, b);
    *high = odds32(first, second);
    *low = evens32(first, second);
}
INLINE u32v turn(u32v a) { return a; }

INLINE u64v load_widened(const uint32_t *words) { return (u64v)vmovl_u32(vld1_u32(words)); }

INLINE f32v sqrt32(f32v a) { return vsqrtq_f32(a); }
INLINE f64v sqrt64(f64v a) { return vsqrtq_f64(a); }
INLINE f32v min32(f32v a, f32v b) { return vminq_f32(a, b); }
INLINE f64v min64(f64v a, f64v b) { return vbslq_f64(vcltq_f64(a, b), a, b); }
INLINE f64v max64(f64v a, f64v b) { return vbslq_f64(vcgtq_f64(a, b), a, b); }
INLINE f32v choose32(u32v selector, f32v set, f32v clear) {
    return vbslq_f32(vcltzq_s32((int32x4_t)selector), set, clear);
}
INLINE f64v choose64(u64v selector, f64v set, f64v clear) {
    return vbslq_f64(vcltzq_s64((int64x2_t)selector), set, clear);
}

INLINE u16v to_float16(f32v a) { return (u16v)vcvt_f16_f32(a); }
INLINE f32v from_float16(u16v a) { return vcvt_f32_f16((float16x4_t)a); }
INLINE u32v widen16(u16v a) { return vmovl_u16(a); }

INLINE uint8_t marks_of(u64v truth) { return (truth[0] & 1) | (truth[1] & 2); }
#include "lane_truths.h"
