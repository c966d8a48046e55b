/* ChaCha20 (Bernstein, 2008), with a 64-bit counter and the offset as its nonce. One of its blocks
 * is called a sheet here, since it holds four of the stream's blocks. */
#pragma once
#include <string.h>

#include "counter.h"

enum { CHACHA_DOUBLE_ROUNDS = 10, SHEET_BLOCKS = 4, SHEET_WORDS = 16, COUNTER_WORD = 12 };

/* The state's first words: the constants, then the key. */
typedef struct {
    uint32_t words[COUNTER_WORD];
} chacha_key;

static inline void chacha_schedule(const uint64_t *key, chacha_key *to) {
    memcpy(to->words, "expand 32-byte k", 16);
    memcpy(to->words + 4, key, 32);
}

static inline uint32_t rotate_word(uint32_t word, int bits) { return word << bits | word >> (32 - bits); }

static inline void quarter_round(uint32_t *x, int a, int b, int c, int d) {
    x[a] += x[b], x[d] = rotate_word(x[d] ^ x[a], 16);
    x[c] += x[d], x[b] = rotate_word(x[b] ^ x[c], 12);
    x[a] += x[b], x[d] = rotate_word(x[d] ^ x[a], 8);
    x[c] += x[d], x[b] = rotate_word(x[b] ^ x[c], 7);
}

static __attribute__((noinline, unused)) void chacha_sheet(const chacha_key *key, uint64_t number,
                                                           uint64_t offset, void *out) {
    uint32_t start[SHEET_WORDS], x[SHEET_WORDS];
    memcpy(start, key->words, sizeof key->words);
    memcpy(start + COUNTER_WORD, (uint64_t[]){number, offset}, 16);
    memcpy(x, start, sizeof x);
    for (int r = 0; r < CHACHA_DOUBLE_ROUNDS; r++) {
        quarter_round(x, 0, 4, 8, 12), quarter_round(x, 1, 5, 9, 13);
        quarter_round(x, 2, 6, 10, 14), quarter_round(x, 3, 7, 11, 15);
        quarter_round(x, 0, 5, 10, 15), quarter_round(x, 1, 6, 11, 12);
        quarter_round(x, 2, 7, 8, 13), quarter_round(x, 3, 4, 9, 14);
    }
    for (int i = 0; i < SHEET_WORDS; i++) x[i] += start[i];
    memcpy(out, x, sizeof x);
}

typedef struct {
    uint32_t words[4];
} block_words;

/* Out of line and returned by value, so that the many callers stay as they are for Philox. */
static __attribute__((noinline, unused, pure)) block_words chacha_block(const chacha_key *key,
                                                                       block_counter at) {
    block_words sheet[SHEET_BLOCKS];
    chacha_sheet(key, at.block / SHEET_BLOCKS, at.offset, sheet);
    return sheet[at.block % SHEET_BLOCKS];
}
