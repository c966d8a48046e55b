#include "categorical.h"

#include <math.h>
#include <string.h>

#include "engine/float_mode.h"
#include "generated/coefficients.h"

enum { CHAINS = 8 };

static void read_window(logit_row *row, size_t start) {
    row->start = start;
    row->held = row->classes - start < CLASS_WINDOW ? row->classes - start : CLASS_WINDOW;
    row->kernels->read_items(row->format, true, row->logits + (int64_t)start * row->stride,
                             row->stride, row->held, (uint64_t *)row->sums);
    for (int k = 0; k < CHAINS; k++) row->sums[row->held + k] = -INFINITY;
}

/* NaN is ignored here, and shows in the total instead. */
static double largest(const double *values, size_t count) {
    double best[CHAINS];
    for (int k = 0; k < CHAINS; k++) best[k] = -INFINITY;
    for (size_t i = 0; i < count; i += CHAINS)
        for (int k = 0; k < CHAINS; k++) best[k] = values[i + k] > best[k] ? values[i + k] : best[k];
    for (int k = 1; k < CHAINS; k++) best[0] = best[k] > best[0] ? best[k] : best[0];
    return best[0];
}

static double accumulate(const logit_row *row, double total) {
    double *sums = row->sums;
    const double top = row->top;
    const size_t held = row->held;
    for (size_t i = 0; i < held; i++) sums[i] -= top;
    row->kernels->exponentiate(held, LOWEST_LOGIT, sums);
    for (size_t i = 0; i < held; i++) sums[i] = total += sums[i];
    return total;
}

static bool weigh(logit_row *row) {
    const bool windowed = row->classes > CLASS_WINDOW;
    row->top = -INFINITY, row->total = 0;
    for (size_t start = 0; start < row->classes; start += CLASS_WINDOW) {
        if (start && row->interrupted()) return false;
        read_window(row, start);
        const double top = largest(row->sums, row->held);
        if (top > row->top) row->top = top;
    }
    for (size_t start = 0; start < row->classes; start += CLASS_WINDOW) {
        if (start && row->interrupted()) return false;
        if (windowed) read_window(row, start);
        row->total = accumulate(row, row->total);
    }
    if (windowed) read_window(row, 0), accumulate(row, 0);
    return !isnan(row->total); /* an infinite top has made a NaN of itself */
}

bool weigh_row(logit_row *row) {
    float_mode mode = enter_ieee_mode();
    const bool weighed = weigh(row);
    leave_ieee_mode(mode);
    return weighed;
}

bool next_window(logit_row *row) {
    if (row->start + row->held == row->classes) return false;
    float_mode mode = enter_ieee_mode();
    const double total = row->sums[row->held - 1];
    read_window(row, row->start + row->held);
    accumulate(row, total);
    leave_ieee_mode(mode);
    return true;
}

/* Binary searches without branches, several at once so that their loads overlap. */
static inline void search(const logit_row *row, const double *targets, const int chains,
                          char *const *samples) {
    const double *sums = row->sums;
    size_t found[CHAINS] = {0};
    for (size_t length = row->held; length > 1; length -= length / 2)
        for (int k = 0; k < chains; k++)
            found[k] += length / 2 * (sums[found[k] + length / 2 - 1] <= targets[k]);
    for (int k = 0; k < chains; k++) memcpy(samples[k], &(int64_t){row->start + found[k]}, 8);
}

void pick_classes(const logit_row *row, char *samples, int64_t stride, size_t count) {
    /* A uniform that waits for a later window is negated, which tells it from a class. */
    const uint64_t sign = (uint64_t)1 << 63;
    const bool is_first = row->start == 0, is_last = row->start + row->held == row->classes;
    float_mode mode = enter_ieee_mode();
    double targets[CHAINS];
    char *waiting[CHAINS];
    int held = 0;
    for (; is_first && is_last && count >= CHAINS; count -= CHAINS) {
        for (int k = 0; k < CHAINS; k++, samples += stride)
            memcpy(&targets[k], samples, sizeof *targets), targets[k] *= row->total, waiting[k] = samples;
        search(row, targets, CHAINS, waiting);
    }
    for (size_t i = 0; i < count; i++, samples += stride) {
        uint64_t bits;
        double uniform;
        memcpy(&bits, samples, sizeof bits);
        if (!is_first && bits < sign) continue;
        memcpy(&uniform, &(uint64_t){bits & ~sign}, sizeof uniform);
        targets[held] = uniform * row->total, waiting[held] = samples;
        if (!is_last && row->sums[row->held - 1] <= targets[held])
            memcpy(samples, &(uint64_t){bits | sign}, sizeof bits);
        else if (++held == CHAINS)
            search(row, targets, CHAINS, waiting), held = 0;
    }
    for (int k = 0; k < held; k++) search(row, targets + k, 1, waiting + k);
    leave_ieee_mode(mode);
}
