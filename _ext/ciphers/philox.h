/* Philox-4x32-10 (Salmon et al., SC'11): constants, the key schedule, and one block at a time. */
#pragma once
#include "counter.h"

#define PHILOX_M0 0xD2511F53u
#define PHILOX_M1 0xCD9E8D57u
#define PHILOX_W0 0x9E3779B9u
#define PHILOX_W1 0xBB67AE85u

enum { PHILOX_ROUNDS = 10 };

typedef struct {
    uint32_t round[PHILOX_ROUNDS][2];
} philox_round_keys;

static inline void philox_schedule(uint64_t seed, philox_round_keys *key) {
    for (uint32_t r = 0; r < PHILOX_ROUNDS; r++) {
        key->round[r][0] = (uint32_t)seed + r * PHILOX_W0;
        key->round[r][1] = (uint32_t)(seed >> 32) + r * PHILOX_W1;
    }
}

static inline void philox_block(const philox_round_keys *key, block_counter at, uint32_t words[4]) {
    uint32_t c0 = (uint32_t)at.block, c1 = (uint32_t)(at.block >> 32);
    uint32_t c2 = (uint32_t)at.offset, c3 = (uint32_t)(at.offset >> 32);
    for (int r = 0; r < PHILOX_ROUNDS; r++) {
        uint64_t p = (uint64_t)PHILOX_M0 * c0, q = (uint64_t)PHILOX_M1 * c2;
        c0 = (uint32_t)(q >> 32) ^ c1 ^ key->round[r][0];
        c1 = (uint32_t)q;
        c2 = (uint32_t)(p >> 32) ^ c3 ^ key->round[r][1];
        c3 = (uint32_t)p;
    }
    words[0] = c0, words[1] = c1, words[2] = c2, words[3] = c3;
}
