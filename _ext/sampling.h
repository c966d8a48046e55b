/* Keyed permutations, exponentials of arrays, and categorical samples (docs/stream.md). */
#pragma once
#include "kernels.h"

/* Positions first, first + step, ... of the permutation of [0, n), for n above 256. */
void permute(const kernel_table *kernels, uint64_t seed, uint64_t offset, uint64_t n,
             uint64_t first, int64_t step, size_t count, uint64_t *out);

/* The stream's exp of each value, in place, touching no other memory. */
void exponentiate_exactly(const kernel_table *kernels, size_t count, double *values);

/* Running sums of the classes' weights. `logits` are floats or doubles, by `logit_size`, and
 * `sums` has room for GRANULE more. False if a logit is NaN or +inf, or all are -inf. */
bool accumulate_weights(const kernel_table *kernels, const void *logits, int logit_size,
                        size_t classes, double *sums);

/* The class that each unit uniform falls in. */
void pick_classes(const double *sums, size_t classes, const double *uniforms, size_t count,
                  int64_t *out);
