/* The rejection step of Lemire's bounded integers. `range` is the span less one. */
#pragma once
#include <stdbool.h>

#include "ciphers/source.h"

enum { LAST_RETRY = 255 };

/* Remembers 2^w mod span for the latest range, since a division costs more than a draw. */
typedef struct {
    uint64_t range, limit;
} lemire_limit;

static inline uint64_t limit_for(lemire_limit *latest, uint64_t range) {
    if (range != latest->range) {
        latest->range = range;
        if (range <= UINT32_MAX) latest->limit = ((uint64_t)1 << 32) % (range + 1);
        else latest->limit = range == UINT64_MAX ? 0 : ~range % (range + 1);
    }
    return latest->limit;
}

/* `bits` is one word when the range fits in one, else a pair. */
static inline bool rejects(lemire_limit *latest, uint64_t bits, uint64_t range) {
    uint64_t low = bits * (range + 1);
    if (range <= UINT32_MAX) low = (uint32_t)low;
    return low < limit_for(latest, range);
}

/* The first accepted bits for element `index` of a keyed draw, from try number `attempt` on. */
static inline uint64_t accepted_bits(const word_source *source, uint64_t offset, uint64_t index,
                                     lemire_limit *latest, uint64_t range, uint64_t attempt) {
    const bool wide = range > UINT32_MAX;
    for (;; attempt++) {
        uint32_t words[4];
        uint64_t block = (index >> (wide ? 1 : 2)) + (attempt << PLANE_SHIFT);
        source_block(source, (block_counter){block, offset}, words);
        uint64_t bits = wide ? pair_at(words + index % 2 * 2) : words[index % 4];
        if (attempt == LAST_RETRY || !rejects(latest, bits, range)) return bits;
    }
}
