/* What ptx_machine.py's translations run on. Every register is held as 64 bits. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

typedef uint8_t u8, b8;
typedef int8_t s8;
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

/* A thread returns one of these, or else the number of the barrier that it has reached. */
enum { FINISHED = 0, FAULTED = -1 };

typedef struct {
    const u64 *parameters, *ranges;
    u64 threads, blocks, block;
    u64 shared[SHARED_BYTES / 8 + 1];
} block_state;

/* It goes on from the barrier `resumed`, with the registers that it had there. */
static int thread(block_state *b, u64 tid_x, int resumed, u64 *saved);

/* Between barriers, each thread runs alone, and the direction changes every time. So a value that is
 * read without a barrier after its write is soon a wrong one. Shared memory starts as rubbish. */
static int run_block(block_state *b, u64 count, u64 *saved) {
    memset(b->shared, 0xA5, sizeof b->shared);
    for (int resumed = 0, turn = b->block % 2 * (SHARED_BYTES > 0), reached = 0;; resumed = reached, turn++) {
        for (u64 n = 0; n < count; n++) {
            const u64 own = turn % 2 ? n : count - 1 - n;
            const int status = thread(b, own, resumed, saved + own * REGISTERS);
            if (status == FAULTED || (n && status != reached)) return 1;
            reached = status;
        }
        if (reached == FINISHED) return 0;
    }
}

/* Runs the first `limit` threads, last first, since no kernel may rely on their order. */
int launch(const u64 *parameters, const u64 *ranges, u64 blocks, u64 threads, u64 limit) {
    block_state b = {parameters, ranges, threads, blocks};
    u64 *saved = malloc(8 * threads * REGISTERS);
    const u64 total = blocks * threads < limit ? blocks * threads : limit;
    int faulted = 0;
    for (b.block = (total + threads - 1) / threads; !faulted && b.block--;)
        faulted = run_block(&b, total - b.block * threads < threads ? total - b.block * threads : threads, saved);
    free(saved);
    return faulted;
}
