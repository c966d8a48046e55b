/* The stream's logarithm, sine, cosine and exponential (docs/spec/normals.md), on several vectors at a time. */
#pragma once
#include "generated/coefficients.h"

/* A long float64 chain waits on itself unless more vectors run beside it. A wider vector does that too. */
#define WAYS 4
#define LONG_WAYS (VECTOR_BYTES == 32 ? 8 : WAYS)

/* AVX2's 16 registers hold the sines and cosines of three vectors. */
enum { POLAR_WAYS = VECTOR_BYTES == 32 ? 3 : WAYS };

/* How many steps of `width` vectors cover `words`, rounded up to a multiple of WAYS. */
INLINE size_t steps_for(size_t words, size_t width) {
    return (words + width * LANES * WAYS - 1) / (width * LANES * WAYS) * WAYS;
}

/* Calls step(n, ways, ...) over a multiple of WAYS vectors, LONG_WAYS at a time where it can. */
#define IN_LONG_STEPS(vectors, step, ...)                                                 \
    do {                                                                                  \
        size_t n = 0;                                                                     \
        for (; n + LONG_WAYS <= (vectors); n += LONG_WAYS) step(n, LONG_WAYS, __VA_ARGS__); \
        if (LONG_WAYS > WAYS && n < (vectors)) step(n, WAYS, __VA_ARGS__);                \
    } while (0)

#define HORNER(ways, result, x, coefficients)                                            \
    do {                                                                                 \
        enum { last = sizeof(coefficients) / sizeof(coefficients[0]) - 1 };              \
        EACH(ways) result[k] = x[k] * coefficients[last] + coefficients[last - 1];       \
        _Pragma("GCC unroll 16") for (int power = last - 2; power >= 0; power--) {       \
            EACH(ways) result[k] *= x[k];                                                \
            EACH(ways) result[k] += coefficients[power];                                 \
        }                                                                                \
    } while (0)

#define ROOT_HALF_BITS_32 0x3F3504F3u
#define ROOT_HALF_BITS_64 0x3FE6A09E667F3BCDu
#define EXPONENT_64 0x7FF0000000000000u
#define SIGN_32 0x80000000u
#define SIGN_64 0x8000000000000000u

/* OR-ing an integer into the fraction of a constant converts and scales it in one step. */
INLINE f32v fraction_of32(float base, u32v bits) { return (f32v)(bits | (u32v)SPLAT(f32v, base)); }
INLINE f64v fraction_of64(double base, u64v bits) { return (f64v)(bits | (u64v)SPLAT(f64v, base)); }

/* The logarithm comes in two halves, which callers run as separate passes over a batch: a
 * division followed by a polynomial is a longer chain than a processor can overlap.
 *
 * With u = m * 2^e and m within a factor sqrt(2) of 1, -ln(u) / 2 = atanh(s) - whole. */
typedef struct {
    f32v s, whole;
} reduced32;

typedef struct {
    f64v s, whole;
} reduced64;

/* Takes u * 2^31, which saves the caller a multiply and changes no rounding. */
INLINE reduced32 reduce32(f32v scaled) {
    f32v capped = min32(scaled, SPLAT(f32v, 0x1.fffffep30f));
    u32v shifted = (u32v)capped - (ROOT_HALF_BITS_32 + (31u << 23));
    f32v m = (f32v)((shifted & 0x7FFFFF) + ROOT_HALF_BITS_32);
    f32v e = __builtin_convertvector((i32v)shifted >> 23, f32v);
    return (reduced32){(1.0f - m) / (1.0f + m), e * HALF_LN2_32};
}

INLINE reduced64 reduce64(f64v u) {
    f64v capped = min64(u, SPLAT(f64v, 0x1.fffffffffffffp-1));
    /* The bias keeps the exponent positive: AVX2 has no signed 64-bit shift. */
    u64v shifted = (u64v)capped + (((uint64_t)1023 << 52) - ROOT_HALF_BITS_64);
    /* Scaling both sides of (1 - m) / (1 + m) by 2^e changes no rounding. */
    f64v power = (f64v)(shifted & EXPONENT_64);
    f64v e = fraction_of64(0x1p52, shifted >> 52) - (0x1p52 + 1023);
    return (reduced64){(power - capped) / (power + capped), e * HALF_LN2_64};
}

INLINE void half_minus_log32(const reduced32 *u, f32v *result) {
    f32v z[WAYS], series[WAYS];
    EACH(WAYS) z[k] = u[k].s * u[k].s;
    HORNER(WAYS, series, z, ATANH_32);
    EACH(WAYS) result[k] = (u[k].s + u[k].s * z[k] * series[k]) - u[k].whole;
}

INLINE void half_minus_log64(const int ways, const reduced64 *u, f64v *result) {
    f64v z[LONG_WAYS], series[LONG_WAYS];
    EACH(ways) z[k] = u[k].s * u[k].s;
    HORNER(ways, series, z, ATANH_64);
    EACH(ways) result[k] = (u[k].s + u[k].s * z[k] * series[k]) - u[k].whole;
}

/* 2 cos t and 2 sin t, times `radius`, for the angle in the top 24 bits of `angle`. */
INLINE void polar32(const f32v *radius, const u32v *angle, f32v *cosine, f32v *sine) {
    f32v x[WAYS], z[WAYS], s[WAYS], c[WAYS];
    u32v turned[WAYS];
    EACH(WAYS) {
        turned[k] = angle[k] + (1u << 29); /* the top two bits are now the nearest quarter turn */
        x[k] = fraction_of32(0x1.000002p0f, turned[k] >> 7 & 0x7FFFFE) - 1.5f;
        z[k] = x[k] * x[k];
    }
    HORNER(WAYS, s, z, SINE_32);
    HORNER(WAYS, c, z, COSINE_32);
    EACH(WAYS) {
        f32v r = (f32v)((u32v)radius[k] ^ (turned[k] & SIGN_32));
        f32v along = r * c[k], across = r * (x[k] * s[k]);
        cosine[k] = choose32(turned[k] << 1, -across, along);
        sine[k] = choose32(turned[k] << 1, along, across);
    }
}

/* The same for the top 52 bits of `angle`. */
INLINE void polar64(const int ways, const f64v *radius, const u64v *angle, f64v *cosine, f64v *sine) {
    f64v x[WAYS], z[WAYS], s[WAYS], c[WAYS];
    u64v turned[WAYS];
    EACH(ways) {
        turned[k] = angle[k] + ((uint64_t)1 << 61);
        x[k] = fraction_of64(0x1.0000000000001p1, turned[k] >> 11 & 0x7FFFFFFFFFFFEu) - 2.5;
        z[k] = x[k] * x[k];
    }
    HORNER(ways, s, z, SINE_64);
    HORNER(ways, c, z, COSINE_64);
    EACH(ways) {
        f64v r = (f64v)((u64v)radius[k] ^ (turned[k] & SIGN_64));
        f64v along = r * c[k], across = r * (x[k] * s[k]);
        cosine[k] = choose64(turned[k] << 1, -across, along);
        sine[k] = choose64(turned[k] << 1, along, across);
    }
}

INLINE void exp_step(size_t n, const int ways, double lowest, double *values) {
    const double rounder = 0x1.8p52; /* adding it leaves the nearest integer in the low bits */
    f64v r[LONG_WAYS], series[LONG_WAYS];
    u64v biased[LONG_WAYS], vanishes[LONG_WAYS];
    EACH(ways) {
        f64v x = (f64v)load(values, n + k);
        vanishes[k] = (u64v)(x < lowest);
        x = (f64v)((u64v)min64(SPLAT(f64v, 710.0), x) & ~vanishes[k]);
        f64v shifted = (x * LOG2_E - 0.5) + rounder, power = shifted - rounder;
        r[k] = (x - power * LN2_PARTS[0]) - power * LN2_PARTS[1];
        biased[k] = (u64v)shifted + 2 * 1023;
    }
    HORNER(ways, series, r, EXP_64);
    EACH(ways) {
        /* 2^power comes in two factors, since one could overflow or be subnormal. */
        u64v half = biased[k] >> 1;
        f64v result = series[k] * (f64v)(half << 52) * (f64v)((biased[k] - half) << 52);
        store(values, n + k, (u32v)((u64v)result & ~vanishes[k]));
    }
}

/* In place. Below `lowest`, which is at least -746, the result is 0. */
static void exponentiate(size_t count, double lowest, double *values) {
    IN_LONG_STEPS(steps_for(2 * count, 1), exp_step, lowest, values);
}
