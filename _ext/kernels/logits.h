/* The passes of sampling/logits.c over a tile. Each count is a multiple of GROUP. */
#pragma once

/* NaN if there is one. */
static double largest_of(size_t count, const double *values) {
    f64v best[2] = {SPLAT(f64v, -__builtin_inf()), SPLAT(f64v, -__builtin_inf())};
    u32v unordered = {0};
    for (size_t n = 0; n * LANES < 2 * count; n += 2) EACH(2) {
        const f64v x = (f64v)load(values, n + k);
        best[k] = max64(x, best[k]), unordered |= (u32v)(x != x);
    }
    const f64v both = max64(best[0], best[1]);
    double largest = both[0];
    EACH(LANES / 2) largest = both[k] > largest ? both[k] : largest;
    return any(unordered) ? __builtin_nan("") : largest;
}

/* Lists the pairs whose first word is within `limit` of the largest. Few are. */
static size_t find_pairs(const uint32_t *words, size_t count, uint32_t limit, uint16_t *found) {
    const u64v most = SPLAT(u64v, (uint64_t)limit);
    size_t total = 0;
    for (size_t n = 0; n * LANES < 2 * count; n += 4) {
        unsigned marks = 0;
        EACH(4) marks |= (unsigned)marks_of(at_most_integer((u64v)~load(words, n + k) & UINT32_MAX, most))
                         << k * LANES / 2;
        for (; marks; marks &= marks - 1) found[total++] = (uint16_t)(n * LANES / 2 + __builtin_ctz(marks));
    }
    return total;
}

/* The sum of exp((x - top) / temperature) * unit over the logits from `least` up, each rounded to
 * an integer, so that the order of the sum does not matter. `unit` is at most 2^51. */
static uint64_t mass_of(size_t count, const double *logits, double least, double top, double temperature,
                        double unit) {
    batch_values weights;
    for (size_t n = 0; n * LANES < 2 * count; n++) {
        const f64v x = (f64v)load(logits, n);
        store(&weights, n, (u32v)choose64((u64v)(x < least), SPLAT(f64v, -__builtin_inf()), (x - top) / temperature));
    }
    exponentiate(count, -40, (double *)weights.wide);
    u64v sums = {0};
    for (size_t n = 0; n * LANES < 2 * count; n++)
        sums += (u64v)((f64v)load(&weights, n) * unit + 0x1p52) - (u64v)SPLAT(f64v, 0x1p52);
    uint64_t total = 0;
    EACH(LANES / 2) total += sums[k];
    return total;
}
