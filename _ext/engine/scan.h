/* Passes over a job's operands that draw nothing. They use only the operands' tracks. */
#pragma once
#include "job.h"

/* ORs the flags of elements `begin` to `end` into `flags`, which threads may share. */
void check_operands(const fill_job *job, int64_t begin, int64_t end, uint64_t *flags);

/* Writes what a GPU's kernel takes as its value `number`, for `count` elements, in `size` bytes
 * each: a transform's parameter, or a formula's operand. If `number` is negative, the offsets. */
void convert_operands(const fill_job *job, int64_t count, int number, int size, char *to);
