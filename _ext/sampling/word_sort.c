#include "word_sort.h"

#include <string.h>

/* A pass leaves a word or so in each bucket, or else about 2^LATER_BITS for the next pass. */
enum { FEW = 16, MOST_BITS = 11, LATER_BITS = 9 };

static inline int width_of(uint64_t value) { return 64 - __builtin_clzll(value); }

static void insert_each(const uint64_t *from, uint64_t *to, size_t count) {
    for (size_t i = 0; i < count; i++) {
        const uint64_t word = from[i];
        size_t place = i;
        for (; place > 0 && to[place - 1] > word; place--) to[place] = to[place - 1];
        to[place] = word;
    }
}

/* Spreads the words over buckets by the first bits in which they differ, and then sorts each bucket. */
void sort_words(uint64_t *words, uint64_t *spare, size_t count) {
    uint64_t differing = 0;
    for (size_t i = 0; i < count; i++) differing |= words[i] ^ words[0];
    if (!differing) return;

    int bits = width_of(count);
    if (bits > MOST_BITS) bits = bits - LATER_BITS < MOST_BITS ? bits - LATER_BITS : MOST_BITS;
    const int shift = width_of(differing) > bits ? width_of(differing) - bits : 0;
    const size_t buckets = (size_t)1 << bits, mask = buckets - 1;

    size_t next[buckets], largest = 0;
    memset(next, 0, sizeof next);
    for (size_t i = 0; i < count; i++) next[words[i] >> shift & mask]++;
    for (size_t b = 0, start = 0; b < buckets; b++) {
        const size_t size = next[b];
        next[b] = start, start += size;
        if (size > largest) largest = size;
    }
    for (size_t i = 0; i < count; i++) spare[next[words[i] >> shift & mask]++] = words[i];

    for (size_t b = 0, start = 0; largest > FEW && b < buckets; start = next[b++])
        if (next[b] - start > FEW) sort_words(spare + start, words + start, next[b] - start);
    insert_each(spare, words, count);
}

/* Once the words are in buckets by their top bits, an insertion sort has little left to do. */
void replace_by_order(uint64_t *words, size_t count) {
    const int bits = 64 - __builtin_clzll(count);
    uint16_t starts[1 + 512];
    uint8_t order[256];
    memset(starts, 0, (1 + (1 << bits)) * sizeof *starts);
    for (size_t i = 0; i < count; i++) starts[1 + (words[i] >> (64 - bits))]++;
    for (int bucket = 1; bucket < 1 << bits; bucket++) starts[bucket] += starts[bucket - 1];
    for (size_t i = 0; i < count; i++) order[starts[words[i] >> (64 - bits)]++] = i;
    for (size_t i = 1; i < count; i++) {
        const uint8_t place = order[i];
        size_t j = i;
        for (; j && words[order[j - 1]] > words[place]; j--) order[j] = order[j - 1];
        order[j] = place;
    }
    for (size_t i = 0; i < count; i++) words[i] = order[i];
}
