/* The draws that a hand-tuned transform makes. */
#pragma once
#include "job.h"

void fill_by_transform(const fill_job *job, int64_t begin, int64_t end);
