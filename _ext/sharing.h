/* Hands out the chunks of one task to whichever threads turn up. */
#pragma once
#include <sched.h>
#include <stdatomic.h>
#include <stdint.h>

typedef struct {
    _Atomic int64_t claimed, finished;
    int64_t size;
} shared_range;

enum { MOST_UNITS = 32 };

/* Claims some units of items from `*begin` on, and returns how many items. Early chunks are
 * megabytes long, so that threads seldom fault in and zero the same huge page at once. Late ones
 * are short, so that the threads finish together. */
static inline int64_t claim(shared_range *range, int64_t unit, int threads, int64_t *begin) {
    const int64_t share = (range->size - range->claimed) / (2 * threads * unit);
    const int64_t most = unit * (share < 1 ? 1 : share > MOST_UNITS ? MOST_UNITS : share);
    *begin = atomic_fetch_add(&range->claimed, most);
    const int64_t left = range->size - *begin;
    return left < 0 ? 0 : left < most ? left : most;
}

static inline void report_finished(shared_range *range, int64_t count) { range->finished += count; }

/* Gives out no more, and waits for the chunks that are under way. */
static inline void stop_sharing(shared_range *range) {
    const int64_t claimed = atomic_exchange(&range->claimed, range->size);
    while (range->finished < (claimed < range->size ? claimed : range->size)) sched_yield();
}
