/* Keyed permutations (docs/spec/sampling.md). */
#pragma once
#include "kernels/interface.h"

/* Those that are listed, or else start, start + step, ... All are below n. */
typedef struct {
    uint64_t start;
    int64_t step;
    const uint64_t *listed;
} permuted_positions;

/* Some positions of the permutation of [0, n), for n above 256. */
void permute(const kernel_table *kernels, const word_source *source, uint64_t offset, uint64_t n,
             permuted_positions at, size_t count, uint64_t *out);
