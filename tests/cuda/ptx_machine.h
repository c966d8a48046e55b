/* What ptx_machine.py's translations run on. Every register is held as 64 bits. */
#include <stdint.h>
#include <string.h>

typedef uint8_t u8;
typedef uint16_t u16, b16;
typedef uint32_t u32, b32;
typedef uint64_t u64, b64;
typedef int16_t s16;
typedef int32_t s32;
typedef int64_t s64;

static inline float to_f32(u32 bits) { float x; memcpy(&x, &bits, 4); return x; }
static inline double to_f64(u64 bits) { double x; memcpy(&x, &bits, 8); return x; }

/* A GPU's float32 and float16 arithmetic gives only this one NaN. */
static inline u64 from_f32(float x) { u32 b; memcpy(&b, &x, 4); return x != x ? 0x7FFFFFFF : b; }
static inline u64 from_f64(double x) { u64 b; memcpy(&b, &x, 8); return b; }

static inline float to_f16(u16 bits) {
    int exponent = bits >> 10 & 31, fraction = bits & 1023;
    float size = exponent == 31 ? (fraction ? __builtin_nanf("") : __builtin_inff())
                 : exponent     ? __builtin_ldexpf(1024 + fraction, exponent - 25)
                                : __builtin_ldexpf(fraction, -24);
    return bits >> 15 ? -size : size;
}

static inline u64 from_f16(float x) {
    if (x != x) return 0x7FFF;
    u64 sign = from_f32(x) >> 31 << 15;
    float size = __builtin_fabsf(x);
    if (size >= 65520) return sign | 0x7C00;
    int exponent = size < 0x1p-14f ? -14 : __builtin_ilogbf(size);
    return sign | (((exponent + 14) << 10) + (int)__builtin_rintf(__builtin_ldexpf(size, 10 - exponent)));
}

static inline u64 permuted(u32 a, u32 b, u32 selector) {
    u64 bytes = (u64)b << 32 | a, result = 0;
    for (int k = 0; k < 4; k++) result |= (bytes >> 8 * (selector >> 4 * k & 7) & 255) << 8 * k;
    return result;
}

/* `ranges` holds the start and end of each allocation, and then 0. */
static inline int faults(const u64 *ranges, u64 address, u64 size) {
    for (; *ranges; ranges += 2)
        if (ranges[0] <= address && address <= ranges[1] - size) return address % size != 0;
    return 1;
}

static int thread(const u64 *parameters, const u64 *ranges, u64 tid_x, u64 ntid_x, u64 ctaid_x,
                  u64 nctaid_x);

/* Runs the first `limit` threads, last first, since no kernel may rely on their order. */
int launch(const u64 *parameters, const u64 *ranges, u64 blocks, u64 threads, u64 limit) {
    for (u64 n = blocks * threads < limit ? blocks * threads : limit; n--;)
        if (thread(parameters, ranges, n % threads, threads, n / threads, blocks)) return 1;
    return 0;
}
