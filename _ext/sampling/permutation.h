/* Keyed permutations (docs/stream.md). */
#pragma once
#include "kernels/interface.h"

/* Positions start, start + step, ... of the permutation of [0, n), for n above 256. */
void permute(const kernel_table *kernels, const word_source *source, uint64_t offset, uint64_t n,
             uint64_t start, int64_t step, size_t count, uint64_t *out);
