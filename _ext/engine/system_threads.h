/* What the thread pool asks of the operating system. */
#pragma once
#include <stdbool.h>

enum { STACK_BYTES = 1 << 20 };

typedef void thread_body(void);

#ifdef _WIN32
#define WIN32_LEAN_AND_MEAN
#include <windows.h>

typedef struct {
    SRWLOCK lock;
    CONDITION_VARIABLE condition;
} monitor;

#define NEW_MONITOR {SRWLOCK_INIT, CONDITION_VARIABLE_INIT}

static void enter(monitor *m) { AcquireSRWLockExclusive(&m->lock); }
static void leave(monitor *m) { ReleaseSRWLockExclusive(&m->lock); }
static void wake_one(monitor *m) { WakeConditionVariable(&m->condition); }
static void yield_processor(void) { SwitchToThread(); }
static void in_forked_child(void (*call)(void)) { (void)call; }

static bool woken_within(monitor *m, int seconds) {
    return SleepConditionVariableSRW(&m->condition, &m->lock, 1000 * seconds, 0);
}

static DWORD WINAPI run_body(void *body) { return ((thread_body *)body)(), 0; }

static bool start_thread(thread_body *body) {
    const HANDLE thread =
        CreateThread(NULL, STACK_BYTES, run_body, (void *)body, STACK_SIZE_PARAM_IS_A_RESERVATION, NULL);
    return thread && CloseHandle(thread);
}
#else
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <time.h>

typedef struct {
    pthread_mutex_t lock;
    pthread_cond_t condition;
} monitor;

#define NEW_MONITOR {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER}

static void enter(monitor *m) { pthread_mutex_lock(&m->lock); }
static void leave(monitor *m) { pthread_mutex_unlock(&m->lock); }
static void wake_one(monitor *m) { pthread_cond_signal(&m->condition); }
static void yield_processor(void) { sched_yield(); }
static void in_forked_child(void (*call)(void)) { pthread_atfork(NULL, NULL, call); }

static bool woken_within(monitor *m, int seconds) {
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += seconds;
    return pthread_cond_timedwait(&m->condition, &m->lock, &deadline) == 0;
}

static void *run_body(void *body) { return ((thread_body *)body)(), NULL; }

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

static bool start_thread(thread_body *body) {
    sigset_t callers_mask;
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    block_signals(&callers_mask);
    const bool started = pthread_create(&thread, &attributes, run_body, (void *)body) == 0;
    pthread_sigmask(SIG_SETMASK, &callers_mask, NULL);
    pthread_attr_destroy(&attributes);
    return started;
}
#endif
