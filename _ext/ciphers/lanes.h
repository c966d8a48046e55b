/* Four words to a lane, as the ciphers hold their counters. */
#pragma once
#include "simd/vectors.h"

typedef struct {
    u32v c0, c1, c2, c3;
} block_lanes;

/* Between blocks in memory order and one block to a lane; its own inverse. */
INLINE block_lanes transpose(block_lanes x) {
    u32v a = zip_low32(x.c0, x.c1), b = zip_high32(x.c0, x.c1);
    u32v c = zip_low32(x.c2, x.c3), d = zip_high32(x.c2, x.c3);
    return (block_lanes){zip_low64(a, c), zip_high64(a, c), zip_low64(b, d), zip_high64(b, d)};
}

INLINE block_lanes counter_lanes(const block_counter *at) {
    return transpose((block_lanes){load(at, 0), load(at, 1), load(at, 2), load(at, 3)});
}

/* The order that `transpose` straightens. */
INLINE u32v lane_numbers(void) {
    u32v numbers = {0};
    EACH(LANES) numbers[k] = k % 4 * GROUPS + k / 4;
    return numbers;
}
