/* Hands out the chunks of one task to whichever threads turn up. */
#pragma once
#include <sched.h>
#include <stdatomic.h>
#include <stdint.h>

typedef struct {
    _Atomic int64_t claimed, finished;
    int64_t size;
} shared_range;

/* Claims up to `most` items from `*begin` on, and returns how many. */
static inline int64_t claim(shared_range *range, int64_t most, int64_t *begin) {
    *begin = atomic_fetch_add(&range->claimed, most);
    const int64_t left = range->size - *begin;
    return left < 0 ? 0 : left < most ? left : most;
}

static inline void report_finished(shared_range *range, int64_t count) { range->finished += count; }

/* Gives out no more, and waits for the chunks that are under way. They are short. */
static inline void stop_sharing(shared_range *range) {
    const int64_t claimed = atomic_exchange(&range->claimed, range->size);
    while (range->finished < (claimed < range->size ? claimed : range->size)) sched_yield();
}
