/* A source of words: a cipher and its key. Nothing above this folder knows which cipher it is. */
#pragma once
#include "chacha.h"
#include "philox.h"

/* In the order of CIPHERS in opake/_core/keys.py. */
typedef enum { PHILOX, CHACHA20, CIPHER_COUNT } cipher_id;

enum { MOST_KEY_WORDS = 4 };

typedef struct {
    cipher_id cipher;
    union {
        philox_round_keys philox;
        chacha_key chacha;
    };
} word_source;

/* `key` has as many 64-bit words as the cipher takes. */
static inline void source_open(word_source *source, cipher_id cipher, const uint64_t *key) {
    source->cipher = cipher;
    if (cipher == PHILOX) philox_schedule(key[0], &source->philox);
    else chacha_schedule(key, &source->chacha);
}

static inline void source_block(const word_source *source, block_counter at, uint32_t words[4]) {
    if (__builtin_expect(source->cipher == PHILOX, 1)) return philox_block(&source->philox, at, words);
    const block_words block = chacha_block(&source->chacha, at);
    for (int i = 0; i < 4; i++) words[i] = block.words[i];
}

/* Pair `index` after the start of block `origin.block`, on a plane. */
static inline uint64_t source_pair(const word_source *source, block_counter origin, uint64_t index,
                                   uint64_t plane) {
    uint32_t words[4];
    origin.block += index / 2 + (plane << PLANE_SHIFT);
    source_block(source, origin, words);
    return pair_at(words + index % 2 * 2);
}
