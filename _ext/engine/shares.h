/* The vector draws whose classes share a total: `Shares` in opake/_core/distribution.py. */
#pragma once
#include "job.h"

bool fill_shares(const fill_job *job, int64_t begin, int64_t end);
