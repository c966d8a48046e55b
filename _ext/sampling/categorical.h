/* Categorical samples from one row of logits (docs/spec/sampling.md), a window of classes at a time. */
#pragma once
#include "kernels/interface.h"

enum { CLASS_WINDOW = 1 << 19 };

typedef struct {
    const kernel_table *kernels;
    const char *logits;
    item_format format;
    int64_t stride;
    size_t classes;
    double *sums; /* has room for a window, and GRANULE more */
    int (*interrupted)(void); /* asked between windows */

    /* `weigh_row` sets these. `sums` are the running sums of `held` classes from `start` on. */
    double top, total;
    size_t start, held;
} logit_row;

/* Leaves the first window in `sums`. False if a logit is NaN or +inf, or all are -inf, or if
 * it was interrupted. */
bool weigh_row(logit_row *row);

/* False if there is none. */
bool next_window(logit_row *row);

/* Each sample starts as a float64 unit uniform, and becomes an int64 class in that class's window. */
void pick_classes(const logit_row *row, char *samples, int64_t stride, size_t count);
