/* Classes chosen by their weights, with and without replacement (docs/spec/generator.md).
 * Each sample starts as a float64 unit uniform, and becomes an int64 class in place. The caller
 * holds the IEEE mode, and the weights are not negative and have a positive, normal total. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* For checking the weights: their total to about 1e-11, or NaN if one is NaN or negative. */
static inline double checked_total(const double *weights, size_t classes) {
    enum { BLOCK = 1 << 14, CHAINS = 8 };
    double total = 0, lowest[CHAINS] = {0};
    size_t i = 0;
    while (i + CHAINS <= classes) {
        double sums[CHAINS] = {0};
        for (const size_t start = i; i + CHAINS <= classes && i < start + BLOCK; i += CHAINS)
            for (int k = 0; k < CHAINS; k++) {
                sums[k] += weights[i + k];
                lowest[k] = weights[i + k] < lowest[k] ? weights[i + k] : lowest[k];
            }
        for (int k = 0; k < CHAINS; k++) total += lowest[k] < 0 ? __builtin_nan("") : sums[k];
    }
    for (; i < classes; i++) total += weights[i] < 0 ? __builtin_nan("") : weights[i];
    return total;
}

static inline double power_of_two(int exponent) {
    double power;
    memcpy(&power, &(uint64_t){(uint64_t)(exponent + 1023) << 52}, sizeof power);
    return power;
}

/* Multiplies by the power of two that puts the largest in [2^899, 2^900), so that no sum overflows or
 * is subnormal. False unless all are finite and not negative, and one is positive. */
static inline bool scale_weights(double *weights, size_t classes) {
    /* Such weights are ordered as their bits are, and any other has larger bits than infinity's. */
    uint64_t most = 0, bits;
    for (size_t i = 0; i < classes; i++) {
        weights[i] += 0.0; /* This clears the sign of a zero. */
        memcpy(&bits, weights + i, sizeof bits);
        most = bits > most ? bits : most;
    }
    if (most == 0 || most >= (uint64_t)0x7FF << 52) return false;
    const int exponent = most >> 52 ? (int)(most >> 52) - 1022 : -1010 - __builtin_clzll(most);
    const int power = 900 - exponent, half = power >> 1;
    const double first = power_of_two(half), second = power_of_two(power - half);
    for (size_t i = 0; i < classes; i++) weights[i] = weights[i] * first * second;
    return true;
}

/* The uniforms fall into `cells` equal cells, a power of two. A cell's classes run from its own
 * entry in `guide` to the next one. */
typedef struct {
    double *sums;
    int64_t *guide;
    size_t classes, cells;
} guided_sums;

/* The first class from `first` to `last` whose sum exceeds the target, or else `last`. */
static inline int64_t first_above(const double *sums, int64_t first, int64_t last, double target) {
    for (int64_t length = last - first + 1; length > 1; length -= length / 2)
        first += length / 2 * (sums[first + length / 2 - 1] <= target);
    return first;
}

static inline void add_up(double *weights, size_t classes) {
    double total = 0;
    for (size_t i = 0; i < classes; i++) weights[i] = total += weights[i];
}

static inline void make_guide(guided_sums *t) {
    const double width = 1.0 / t->cells, total = t->sums[t->classes - 1];
    const int64_t last = t->classes - 1, stride = t->classes / t->cells / 16 * 4;
    int64_t found = 0;
    for (int64_t cell = 0; cell < (int64_t)t->cells; cell++) {
        const double target = cell * width * total;
        if (stride) { /* Where a cell has many classes, most need not be read. */
            while (found + stride < last && t->sums[found + stride] <= target) found += stride;
            found = first_above(t->sums, found, found + stride < last ? found + stride : last, target);
        }
        while (found < last && t->sums[found] <= target) found++;
        t->guide[cell] = found;
    }
    t->guide[t->cells] = last;
}

/* Halves every sample's range in step with the others', so that their cache misses overlap. */
static inline void narrow_together(const double *sums, const double *uniforms, double total, size_t count,
                                   int64_t *firsts, int64_t *lasts) {
    for (size_t wide = count; wide > count / 8;) {
        wide = 0;
        for (size_t i = 0; i < count; i++) {
            const int64_t middle = (firsts[i] + lasts[i]) / 2;
            const int64_t is_past = -(int64_t)((sums[middle] <= uniforms[i] * total) & (middle < lasts[i]));
            firsts[i] += (middle + 1 - firsts[i]) & is_past;
            lasts[i] -= (lasts[i] - middle) & ~is_past;
            wide += lasts[i] - firsts[i] > 2;
            __builtin_prefetch(sums + (firsts[i] + lasts[i]) / 2);
        }
    }
}

static inline void pick_replacing(const guided_sums *table, char *samples, size_t count) {
    enum { BATCH = 256 };
    const guided_sums t = *table;
    const double total = t.sums[t.classes - 1], cells = t.cells;
    double uniforms[BATCH];
    int64_t firsts[BATCH], lasts[BATCH];
    for (size_t part; (part = count < BATCH ? count : BATCH); count -= part, samples += 8 * part) {
        memcpy(uniforms, samples, 8 * part);
        /* A pass of its own, so that the cache misses overlap. */
        for (size_t i = 0; i < part; i++) {
            const int64_t *entry = t.guide + (int64_t)(uniforms[i] * cells);
            firsts[i] = entry[0], lasts[i] = entry[1];
            __builtin_prefetch(t.sums + entry[0]);
        }
        if (t.classes > 16 * t.cells) narrow_together(t.sums, uniforms, total, part, firsts, lasts);
        for (size_t i = 0; i < part; i++) {
            const double target = uniforms[i] * total;
            int64_t found = firsts[i];
            if (lasts[i] - found > 2) found = first_above(t.sums, found, lasts[i], target);
            else for (int step = 0; step < 2; step++) found += (t.sums[found] <= target) & (found < lasts[i]);
            firsts[i] = found;
        }
        memcpy(samples, firsts, 8 * part);
    }
}

/* Node n is the sum of nodes 2n and 2n + 1. The weights start at node `leaves`, a power of two. */
static inline void make_sum_tree(double *tree, size_t leaves, const double *weights, size_t classes) {
    memcpy(tree + leaves, weights, classes * sizeof *tree);
    memset(tree + leaves + classes, 0, (leaves - classes) * sizeof *tree);
    for (size_t level = leaves / 2; level; level /= 2)
        for (size_t n = level; n < 2 * level; n++) tree[n] = tree[2 * n] + tree[2 * n + 1];
}

/* A chosen class's ancestors are summed afresh, since subtracting would lose the small weights. */
static inline void pick_removing(double *tree, size_t leaves, char *samples, size_t count) {
    for (; count; count--, samples += 8) {
        double target;
        memcpy(&target, samples, 8);
        target *= tree[1];
        size_t n = 1;
        while (n < leaves) {
            const double left = tree[2 * n];
            const size_t goes_right = (target >= left) & (tree[2 * n + 1] > 0);
            if (8 * n < 2 * leaves) __builtin_prefetch(tree + 8 * n), __builtin_prefetch(tree + 8 * n + 7);
            target = (double[]){target, target - left}[goes_right];
            n = 2 * n + goes_right;
        }
        memcpy(samples, &(int64_t){n - leaves}, 8);
        for (double sum = tree[n] = 0; n > 1; n /= 2) tree[n / 2] = sum += tree[n ^ 1];
    }
}

/* While a scaled weight of this size is left, those that the scaling rounded away cannot matter. */
static const double WELL_SCALED = 0x1p-800;

/* A sample by weights that are used once. `room` has places for a tree and then the classes. False,
 * with the sample as it was, if the weights are bad or one scale cannot serve the whole sample. */
static inline bool pick_by_row(const double *weights, size_t classes, size_t leaves, bool replace,
                               double *sample, size_t count, double *room) {
    double *row = room + 2 * leaves;
    for (size_t i = 0; i < classes; i++) row[i] = weights[i];
    if (!scale_weights(row, classes)) return false;
    if (replace) {
        add_up(row, classes);
        for (size_t i = 0; i < count; i++)
            memcpy(sample + i, &(int64_t){first_above(row, 0, classes - 1, sample[i] * row[classes - 1])}, 8);
        return true;
    }
    size_t large = 0;
    for (size_t i = 0; i < classes; i++) large += row[i] >= WELL_SCALED;
    if (large < count) return false;
    make_sum_tree(room, leaves, row, classes);
    pick_removing(room, leaves, (char *)sample, count);
    return true;
}
