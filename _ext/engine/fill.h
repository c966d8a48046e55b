/* Fills strided memory with part of a keyed draw. */
#pragma once
#include "job.h"

/* Call this once the operands and the axes are set. `switched` says that their check gave SWITCH_FLAG. */
void settle_job(fill_job *job, bool switched);

/* Writes elements `begin` to `end`, counted in the order of the axes. For a vector draw these are
 * rows. Only such a draw can fail, for lack of memory. */
bool fill(const fill_job *job, int64_t begin, int64_t end);
