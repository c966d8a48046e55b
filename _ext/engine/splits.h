/* The vector draws that deal a count down a tree: `Splits` in opake/_core/distribution.py.
 *
 * The node at class j, whose lowest set bit is s, parts classes j - s to j - 1 from the next s. */
#pragma once
#include "job.h"

bool fill_splits(const fill_job *job, int64_t begin, int64_t end);

/* Adds EXCESS_FLAG to `flags` if, in one of these rows, all but the last chance exceed 1. */
void check_sums(const fill_job *job, int64_t begin, int64_t end, uint64_t *flags);

/* The weights on either side of each node of each row. */
void weigh_trees(const fill_job *job, int64_t rows, double *left, double *right);
