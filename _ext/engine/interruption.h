/* Lets Ctrl-C end one very long row. Only the thread that Python called may use it. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    /* Runs Python's signal handlers, and gives -1 if one raised. */
    int (*handle_signals)(void);
    int64_t work;
    bool happened;
} interruption;

/* Counts so many more elements of work, and says whether to give up. */
static inline bool is_interrupted(interruption *watch, int64_t work) {
    if (!watch) return false;
    if (!watch->happened && (watch->work += work) >= 1 << 21)
        watch->work = 0, watch->happened = watch->handle_signals() < 0;
    return watch->happened;
}
