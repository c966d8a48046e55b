/* The draws that a formula makes. */
#pragma once
#include "job.h"

void fill_by_formula(const fill_job *job, int64_t begin, int64_t end);
