/* Hands out the chunks of a task to its caller and to helper threads.
 *
 * Helpers never enter Python, so the GIL, interpreter shutdown, gevent's patches and
 * threading.stack_size do not affect them. */
#pragma once
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* Starts zeroed. Its owner sets the first four fields. */
typedef struct shared_task {
    void (*do_chunk)(void *context, int64_t begin, int64_t count);
    void *context;
    int64_t size, unit; /* in items; every chunk but the last is a whole number of units */

    _Atomic int64_t claimed;
    _Atomic int helping;
    int most_helpers;
    struct shared_task *next;
} shared_task;

/* Invites helpers without waiting for them. If none can start, the caller does all the work. */
void start_sharing(shared_task *task, int most_helpers);

/* Does one chunk, and returns whether any may be left. */
bool do_next_chunk(shared_task *task);

/* Gives out no more chunks, and waits for those under way. Returns false in a child forked since
 * start_sharing, where they will never be finished. */
bool stop_sharing(shared_task *task);
