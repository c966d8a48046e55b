#include "thread_pool.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <time.h>

enum { MOST_UNITS = 32, STACK_BYTES = 1 << 20, IDLE_SECONDS = 1 };

typedef struct {
    pthread_mutex_t lock;
    pthread_cond_t invitation;
    shared_task *tasks;
    int helpers;
} helper_pool;

#define EMPTY_POOL {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, NULL, 0}
static helper_pool pool = EMPTY_POOL;

/* A forked child has none of its parent's threads, one of which may have held the lock. */
static void empty_pool(void) { pool = (helper_pool)EMPTY_POOL; }
__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(NULL, NULL, empty_pool);
}

/* Early chunks are megabytes long, so that threads seldom fault in and zero the same huge page at
 * once. Late ones are short, so that the threads finish together. */
static int64_t chunk_size(const shared_task *task) {
    const int64_t threads = task->most_helpers + 1;
    const int64_t share = (task->size - task->claimed) / (2 * threads * task->unit);
    return task->unit * (share < 1 ? 1 : share > MOST_UNITS ? MOST_UNITS : share);
}

bool do_chunks(shared_task *task, int chunks) {
    for (; chunks > 0; chunks--) {
        const int64_t most = chunk_size(task), begin = atomic_fetch_add(&task->claimed, most);
        const int64_t left = task->size - begin;
        if (left > 0) task->do_chunk(task->context, begin, left < most ? left : most);
        if (left <= most) return false;
    }
    return true;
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
    while (!(task = task_wanting_help()) && !timed_out) {
        struct timespec deadline;
        clock_gettime(CLOCK_REALTIME, &deadline);
        deadline.tv_sec += IDLE_SECONDS;
        timed_out = pthread_cond_timedwait(&pool.invitation, &pool.lock, &deadline) != 0;
    }
    return task;
}

static void *help(void *unused) {
    (void)unused;
    pthread_mutex_lock(&pool.lock);
    for (shared_task *task; (task = await_task());) {
        task->helping++;
        pthread_mutex_unlock(&pool.lock);
        while (do_chunks(task, 1)) {}
        task->helping--; /* its owner may free it from here on */
        pthread_mutex_lock(&pool.lock);
    }
    pool.helpers--;
    pthread_mutex_unlock(&pool.lock);
    return NULL;
}

/* A thread inherits its mask. Signals are for the program's own threads, but a fault in a helper
 * must still reach faulthandler. */
static void block_signals(sigset_t *previous) {
    sigset_t blocked;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGSEGV);
    sigdelset(&blocked, SIGBUS);
    sigdelset(&blocked, SIGILL);
    pthread_sigmask(SIG_BLOCK, &blocked, previous);
}

static bool start_helper(void) {
    sigset_t callers_mask;
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    block_signals(&callers_mask);
    const bool started = pthread_create(&thread, &attributes, help, NULL) == 0;
    pthread_sigmask(SIG_SETMASK, &callers_mask, NULL);
    pthread_attr_destroy(&attributes);
    return started;
}

void start_sharing(shared_task *task, int most_helpers) {
    task->most_helpers = most_helpers;
    pthread_mutex_lock(&pool.lock);
    task->next = pool.tasks;
    pool.tasks = task;
    while (pool.helpers < most_helpers && start_helper()) pool.helpers++;
    pthread_mutex_unlock(&pool.lock);
    for (int n = 0; n < most_helpers; n++) pthread_cond_signal(&pool.invitation);
}

bool stop_sharing(shared_task *task) {
    task->claimed = task->size;
    pthread_mutex_lock(&pool.lock);
    shared_task **link = &pool.tasks;
    while (*link && *link != task) link = &(*link)->next;
    const bool listed = *link != NULL; /* a fork empties the list */
    if (listed) *link = task->next;
    pthread_mutex_unlock(&pool.lock);
    while (listed && task->helping) sched_yield();
    return listed;
}
