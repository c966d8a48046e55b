/* Fisher-Yates from the first item up, with one position for each item
 * (docs/spec/generator.md). */
#pragma once
#include "bounded.h"

INLINE void swap_items(char *a, char *b, size_t size) {
    char held[64];
    for (size_t done = 0; done < size; done += sizeof held) {
        const size_t part = size - done < sizeof held ? size - done : sizeof held;
        memcpy(held, a + done, part);
        memmove(a + done, b + done, part);
        memcpy(b + done, held, part);
    }
}

enum { PREFETCH_AHEAD = 24 };

/* Decks of `length` items, `stride` bytes apart. `abreast` decks lie side by side, and then the next
 * such group follows. `start` is the deck in hand, number `beside` of its group; `dealt` of it are done. */
typedef struct {
    char *start;
    size_t size;
    ptrdiff_t stride;
    uint64_t length, abreast, beside, dealt;
} deck_list;

INLINE void swap_up(char *item, const size_t size, ptrdiff_t stride, const uint64_t *gaps, size_t count) {
    for (size_t i = 0; i < count; i++, item += stride) {
        if (i + PREFETCH_AHEAD < count)
            __builtin_prefetch(item + (ptrdiff_t)(PREFETCH_AHEAD + gaps[i + PREFETCH_AHEAD]) * stride, 1);
        swap_items(item, item + (ptrdiff_t)gaps[i] * stride, size);
    }
}

static void swap_run(char *item, size_t size, ptrdiff_t stride, const uint64_t *gaps, size_t count) {
    if (size == 8) swap_up(item, 8, stride, gaps, count);
    else if (size == 4) swap_up(item, 4, stride, gaps, count);
    else if (size == 1) swap_up(item, 1, stride, gaps, count);
    else swap_up(item, size, stride, gaps, count);
}

/* How far on each of the next items finds its partner. */
static void draw_gaps(word_place *p, size_t count, uint64_t length, uint64_t dealt, uint64_t *gaps) {
    uint64_t ranges[BATCH_WORDS];
    for (size_t done = 0, part; done < count; done += part, dealt = 0) {
        part = count - done < length - dealt ? count - done : length - dealt;
        for (size_t i = 0; i < part; i++) ranges[done + i] = length - 1 - dealt - i;
    }
    draw_in_ranges(p, count, ranges, length - 1, gaps);
}

static inline void next_deck(deck_list *d) {
    d->dealt = 0, d->start += d->size;
    if (++d->beside < d->abreast) return;
    d->beside = 0, d->start += (ptrdiff_t)d->length * d->stride - (ptrdiff_t)(d->abreast * d->size);
}

/* Settles the next `count` items, going on from one deck to the next. */
static inline void deal(word_place *p, deck_list *d, uint64_t count) {
    uint64_t gaps[BATCH_WORDS];
    for (size_t batch; (batch = next_batch(p, count)); count -= batch) {
        draw_gaps(p, batch, d->length, d->dealt, gaps);
        for (size_t done = 0, part; done < batch; done += part, d->dealt += part) {
            if (d->dealt == d->length) next_deck(d);
            part = batch - done < d->length - d->dealt ? batch - done : d->length - d->dealt;
            swap_run(d->start + (ptrdiff_t)d->dealt * d->stride, d->size, d->stride, gaps + done, part);
        }
    }
}

/* Where the pieces of a slice lie, if it is not one run of bytes. */
typedef struct {
    int count;
    int64_t lengths[64], strides[64];
} slice_axes;

/* Settles the next `count` slices of one deck, by making the same swaps in each of their pieces. */
static inline void deal_slices(word_place *p, deck_list *d, const slice_axes *axes, uint64_t count) {
    uint64_t gaps[BATCH_WORDS];
    for (size_t batch; (batch = next_batch(p, count)); count -= batch, d->dealt += batch) {
        draw_gaps(p, batch, d->length, d->dealt, gaps);
        char *piece = d->start + (ptrdiff_t)d->dealt * d->stride;
        int64_t places[64] = {0};
        for (int a = 0; a >= 0;) {
            swap_run(piece, d->size, d->stride, gaps, batch);
            for (a = axes->count - 1; a >= 0 && ++places[a] == axes->lengths[a]; places[a--] = 0)
                piece -= (axes->lengths[a] - 1) * axes->strides[a];
            if (a >= 0) piece += axes->strides[a];
        }
    }
}

/* A deck of the numbers below `length`, of which only the first `kept` are stored. Any other that has
 * moved is in an open hash table, which starts as zeros and has more than `kept` slots. */
typedef struct {
    uint64_t length, kept, dealt, slots;
    uint64_t *first;
    struct moved_item {
        uint64_t place, item;
    } *moved;
} sparse_deck;

static inline struct moved_item *home_of(const sparse_deck *d, uint64_t place) {
    const uint64_t golden_ratio = 0x9E3779B97F4A7C15u;
    return d->moved + (uint64_t)((unsigned __int128)(place * golden_ratio) * d->slots >> 64);
}

static inline uint64_t *item_at(const sparse_deck *d, uint64_t place) {
    if (place < d->kept) return d->first + place;
    struct moved_item *slot = home_of(d, place);
    while (slot->place && slot->place != place)
        if (++slot == d->moved + d->slots) slot = d->moved;
    if (!slot->place) *slot = (struct moved_item){place, place};
    return &slot->item;
}

static inline void deal_sparsely(word_place *p, sparse_deck *d, uint64_t count) {
    uint64_t gaps[BATCH_WORDS];
    const sparse_deck deck = *d;
    for (size_t batch; (batch = next_batch(p, count)); count -= batch, d->dealt += batch) {
        draw_gaps(p, batch, deck.length, d->dealt, gaps);
        for (uint64_t i = 0, own = d->dealt; i < batch; i++, own++) {
            if (i + PREFETCH_AHEAD < batch)
                __builtin_prefetch(home_of(&deck, own + PREFETCH_AHEAD + gaps[i + PREFETCH_AHEAD]), 1);
            swap_items((char *)(deck.first + own), (char *)item_at(&deck, own + gaps[i]), 8);
        }
    }
}
