#include "thread_pool.h"

#include "system_threads.h"

enum { MOST_UNITS = 32, IDLE_SECONDS = 1 };

typedef struct {
    monitor door;
    shared_task *tasks;
    int helpers;
} helper_pool;

#define EMPTY_POOL {NEW_MONITOR, NULL, 0}
static helper_pool pool = EMPTY_POOL;

/* A forked child has none of its parent's threads, one of which may have held the lock. */
static void empty_pool(void) { pool = (helper_pool)EMPTY_POOL; }
__attribute__((constructor)) static void watch_forks(void) { in_forked_child(empty_pool); }

/* Early chunks are megabytes long, so that threads seldom fault in and zero the same huge page at
 * once. Late ones are short, so that the threads finish together. */
static int64_t chunk_size(const shared_task *task) {
    const int64_t threads = task->most_helpers + 1;
    const int64_t share = (task->size - task->claimed) / (2 * threads * task->unit);
    return task->unit * (share < 1 ? 1 : share > MOST_UNITS ? MOST_UNITS : share);
}

bool do_next_chunk(shared_task *task) {
    const int64_t most = chunk_size(task), begin = atomic_fetch_add(&task->claimed, most);
    const int64_t left = task->size - begin;
    if (left > 0) task->do_chunk(task->context, begin, left < most ? left : most);
    return left > most;
}

static shared_task *task_wanting_help(void) {
    shared_task *task = pool.tasks;
    while (task && (task->claimed >= task->size || task->helping >= task->most_helpers))
        task = task->next;
    return task;
}

/* With the lock held, waits for a task. Returns NULL after IDLE_SECONDS without an invitation. */
static shared_task *await_task(void) {
    shared_task *task;
    bool timed_out = false;
    while (!(task = task_wanting_help()) && !timed_out) timed_out = !woken_within(&pool.door, IDLE_SECONDS);
    return task;
}

static void help(void) {
    enter(&pool.door);
    for (shared_task *task; (task = await_task());) {
        task->helping++;
        leave(&pool.door);
        while (do_next_chunk(task)) {}
        task->helping--; /* its owner may free it from here on */
        enter(&pool.door);
    }
    pool.helpers--;
    leave(&pool.door);
}

void start_sharing(shared_task *task, int most_helpers) {
    task->most_helpers = most_helpers;
    enter(&pool.door);
    task->next = pool.tasks;
    pool.tasks = task;
    while (pool.helpers < most_helpers && start_thread(help)) pool.helpers++;
    leave(&pool.door);
    for (int n = 0; n < most_helpers; n++) wake_one(&pool.door);
}

bool stop_sharing(shared_task *task) {
    task->claimed = task->size;
    enter(&pool.door);
    shared_task **link = &pool.tasks;
    while (*link && *link != task) link = &(*link)->next;
    const bool listed = *link != NULL; /* a fork empties the list */
    if (listed) *link = task->next;
    leave(&pool.door);
    while (listed && task->helping) yield_processor();
    return listed;
}
