#pragma once
#include "batch.h"

/* What a transform's kernel does for the others. `out` may be `values`. */
void add_private_noise(const batch *b, int slots, const void *values, void *out);
