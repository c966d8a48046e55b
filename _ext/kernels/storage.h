/* Conversions between the 32-bit working types and narrower storage. */
#pragma once

/* Rounds to nearest even, leaving the result in the high half of each lane. */
INLINE u32v round_to_bfloat16(f32v x) { return (u32v)x + 0x7FFF + ((u32v)x >> 16 & 1); }

INLINE f32v through_bfloat16(f32v x) { return (f32v)(round_to_bfloat16(x) & 0xFFFF0000); }
INLINE f32v through_float16(f32v x) { return from_float16(to_float16(x)); }

INLINE u16v load16(const void *array, size_t n) {
    u16v halves;
    memcpy(&halves, (const char *)array + n * sizeof halves, sizeof halves);
    return halves;
}

static void narrow_float16(const void *in, size_t count, void *out) {
    for (size_t n = 0; n * LANES < count; n++) {
        u16v halves = to_float16((f32v)load(in, n));
        memcpy((char *)out + n * sizeof halves, &halves, sizeof halves);
    }
}

/* Compilers turn these fixed-length loops into the instruction set's own packs. */
#define NARROW(type, expression)                                       \
    for (size_t done = 0; done < count; done += 64)                    \
        for (size_t i = 0; i < 64; i++) {                              \
            uint32_t x;                                                \
            memcpy(&x, (const uint32_t *)in + done + i, sizeof x);     \
            type narrow = (type)(expression);                          \
            memcpy((char *)out + (done + i) * sizeof narrow, &narrow, sizeof narrow); \
        }

/* A NaN here came from a bfloat16 or from arithmetic, so its low half is zero and cannot carry. */
static void narrow_bfloat16(const void *restrict in, size_t count, void *restrict out) {
    NARROW(uint16_t, (x + 0x7FFF + (x >> 16 & 1)) >> 16)
}
static void narrow_low16(const void *restrict in, size_t count, void *restrict out) {
    NARROW(uint16_t, x)
}
static void narrow_low8(const void *restrict in, size_t count, void *restrict out) {
    NARROW(uint8_t, x)
}

static void widen_float16(const void *in, size_t count, void *out) {
    for (size_t n = 0; n * LANES < count; n++) store(out, n, (u32v)from_float16(load16(in, n)));
}

static void widen_bfloat16(const void *in, size_t count, void *out) {
    for (size_t n = 0; n * LANES < count; n++) store(out, n, widen16(load16(in, n)) << 16);
}
