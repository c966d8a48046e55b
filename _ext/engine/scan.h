/* Passes over a job's operands that draw nothing. They use only the operands' tracks. */
#pragma once
#include "job.h"

/* The flag, beside a Record's own, for an operand outside the job's limits. */
#define LIMIT_FLAG ((uint64_t)1 << 63)

/* Makes the smallest job that meets all of a draw's operands, or `by_rows`, all rows of its vector.
 * False if that would cost far more than checking each array alone, or would miss some values. */
bool plan_scan(const fill_job *job, bool by_rows, fill_job *scan);

/* ORs the flags of elements `begin` to `end` into `flags`, which threads may share. */
void check_operands(const fill_job *job, int64_t begin, int64_t end, uint64_t *flags);

/* Writes what a GPU's kernel takes as its value `number`, for `count` elements, in `size` bytes
 * each: a transform's parameter, or a formula's operand. If `number` is negative, the offsets. */
void convert_operands(const fill_job *job, int64_t count, int number, int size, char *to);
