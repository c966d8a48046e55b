/* Turns normals into lognormals. */
#pragma once
#include <string.h>

#include "engine/float_mode.h"
#include "kernels/interface.h"

/* The stream's exp of each value, in place, touching no other memory. */
static inline void exponentiate_exactly(const kernel_table *kernels, size_t count, double *values) {
    const double underflow = -746;
    const size_t whole = count - count % GROUP, tail_size = count % GROUP * sizeof *values;
    double tail[GROUP] = {0};
    memcpy(tail, values + whole, tail_size);
    float_mode mode = enter_ieee_mode();
    kernels->exponentiate(whole, underflow, values);
    kernels->exponentiate(count - whole, underflow, tail);
    leave_ieee_mode(mode);
    memcpy(values + whole, tail, tail_size);
}
