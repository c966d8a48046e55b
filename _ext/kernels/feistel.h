/* The Feistel network behind `permutation`. */
#pragma once
#include "elementary.h"

INLINE u32v scramble(u32v half, const uint32_t *keys) {
    u32v x = (half ^ keys[0]) * PHILOX_M0;
    return ((x ^ x >> 15) + keys[1]) * PHILOX_M1;
}

/* The halves are mixed by modular addition: XOR would give even permutations only. */
static void feistel(const feistel_network *network, size_t count, uint64_t *values) {
    const int bits = network->column_bits;
    const uint32_t column_mask = ((uint32_t)1 << bits) - 1;
    const u32v rows = SPLAT(u32v, network->rows);
    for (size_t n = 0; n * LANES < 2 * count; n += 2 * WAYS) {
        u32v row[WAYS], column[WAYS];
        EACH(WAYS) {
            u32v front = load(values, n + 2 * k), back = load(values, n + 2 * k + 1);
            row[k] = evens32((u32v)((u64v)front >> bits), (u32v)((u64v)back >> bits));
            column[k] = evens32(front, back) & column_mask;
        }
        for (int r = 0; r < FEISTEL_ROUNDS; r += 2) {
            EACH(WAYS) column[k] += scramble(row[k], network->keys + 2 * r) >> (32 - bits);
            EACH(WAYS) column[k] &= column_mask;
            EACH(WAYS) {
                u32v high, low;
                multiply_wide(scramble(column[k], network->keys + 2 * r + 2), rows, &high, &low);
                u32v over = row[k] + turn(high) - rows;
                row[k] = over + (rows & (u32v)((i32v)over >> 31));
            }
        }
        EACH(WAYS) {
            u32v low = row[k] << bits | column[k], high = row[k] >> (32 - bits);
            store(values, n + 2 * k, zip_low32(low, high));
            store(values, n + 2 * k + 1, zip_high32(low, high));
        }
    }
}
