#include "sampling.h"

#include <math.h>
#include <string.h>

#include "coefficients.h"
#include "float_mode.h"

void permute(const kernel_table *kernels, uint64_t seed, uint64_t offset, uint64_t n,
             uint64_t first, int64_t step, size_t count, uint64_t *out) {
    philox_key key;
    philox_schedule(seed, &key);
    feistel_network network = {.column_bits = (64 - __builtin_clzll(n - 1)) / 2};
    network.rows = (uint32_t)((n - 1) >> network.column_bits) + 1;
    for (int block = 0; block < FEISTEL_ROUNDS / 2; block++)
        philox_block(&key, (philox_counter){block, offset}, network.keys + 4 * block);

    ALIGNED uint64_t values[BATCH_WORDS] = {0};
    size_t places[BATCH_WORDS], held = 0;
    /* A value that lands at n or beyond stays in the batch and goes through again. */
    for (size_t next = 0; next < count || held > 0;) {
        for (; held < BATCH_WORDS && next < count; held++, next++)
            values[held] = first + next * (uint64_t)step, places[held] = next;
        kernels->feistel(&network, held, values);
        size_t strays = 0;
        for (size_t i = 0; i < held; i++) {
            out[places[i]] = values[i];
            if (values[i] >= n) values[strays] = values[i], places[strays++] = places[i];
        }
        held = strays;
    }
}

void exponentiate_exactly(const kernel_table *kernels, size_t count, double *values) {
    const double underflow = -746;
    const size_t whole = count - count % GRANULE, tail_size = count % GRANULE * sizeof *values;
    double tail[GRANULE] = {0};
    memcpy(tail, values + whole, tail_size);
    float_mode mode = enter_ieee_mode();
    kernels->exponentiate(whole, underflow, values);
    kernels->exponentiate(count - whole, underflow, tail);
    leave_ieee_mode(mode);
    memcpy(values + whole, tail, tail_size);
}

enum { CHAINS = 8 };

/* NaN is ignored here, and shows in the total instead. */
static double largest(const double *values, size_t count) {
    double best[CHAINS];
    for (int k = 0; k < CHAINS; k++) best[k] = -INFINITY;
    for (size_t i = 0; i < count; i += CHAINS)
        for (int k = 0; k < CHAINS; k++) best[k] = values[i + k] > best[k] ? values[i + k] : best[k];
    for (int k = 1; k < CHAINS; k++) best[0] = best[k] > best[0] ? best[k] : best[0];
    return best[0];
}

bool accumulate_weights(const kernel_table *kernels, const void *logits, int logit_size,
                        size_t classes, double *sums) {
    float_mode mode = enter_ieee_mode();
    if (logit_size == sizeof(double)) memcpy(sums, logits, classes * sizeof(double));
    else for (size_t i = 0; i < classes; i++) sums[i] = ((const float *)logits)[i];
    for (int k = 0; k < CHAINS; k++) sums[classes + k] = -INFINITY;
    const double top = largest(sums, classes);
    for (size_t i = 0; i < classes; i++) sums[i] -= top;
    kernels->exponentiate(classes, LOWEST_LOGIT, sums);
    double total = 0;
    for (size_t i = 0; i < classes; i++) sums[i] = total += sums[i];
    leave_ieee_mode(mode);
    return !isnan(total); /* an infinite top has made a NaN of itself */
}

/* Binary searches without branches, several at once so that their loads overlap. */
static inline void search(const double *sums, size_t classes, const double *uniforms,
                          const int chains, int64_t *out) {
    double targets[CHAINS];
    size_t found[CHAINS] = {0};
    for (int k = 0; k < chains; k++) targets[k] = uniforms[k] * sums[classes - 1];
    for (size_t length = classes; length > 1; length -= length / 2)
        for (int k = 0; k < chains; k++)
            found[k] += length / 2 * (sums[found[k] + length / 2 - 1] <= targets[k]);
    for (int k = 0; k < chains; k++) out[k] = (int64_t)found[k];
}

void pick_classes(const double *sums, size_t classes, const double *uniforms, size_t count,
                  int64_t *out) {
    float_mode mode = enter_ieee_mode();
    size_t i = 0;
    for (; i + CHAINS <= count; i += CHAINS) search(sums, classes, uniforms + i, CHAINS, out + i);
    for (; i < count; i++) search(sums, classes, uniforms + i, 1, out + i);
    leave_ieee_mode(mode);
}
