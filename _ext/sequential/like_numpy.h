/* Bounded integers and shuffles that read the words that numpy.random.Generator would, and give
 * what it gives. */
#pragma once
#include "stream.h"

/* `range` is the span less one, and not 0; `size` is 1, 2, 4 or 8 bytes. This may pause before
 * `count`, once it has written `quota`, and returns how many it wrote. */
size_t stream_integers(word_stream *s, uint64_t low, uint64_t range, int size, size_t count,
                       size_t quota, char *out);
/* Does the swaps for items `top` down to `bottom`, where `bottom` is at least 1. */
void stream_shuffle(word_stream *s, char *items, size_t size, ptrdiff_t stride, uint32_t top,
                    uint32_t bottom);
