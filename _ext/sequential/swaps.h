/* What the shuffles share. */
#pragma once
#include <string.h>

#include "kernels/interface.h"

INLINE void swap_items(char *a, char *b, size_t size) {
    char held[64];
    for (size_t done = 0; done < size; done += sizeof held) {
        const size_t part = size - done < sizeof held ? size - done : sizeof held;
        memcpy(held, a + done, part);
        memmove(a + done, b + done, part);
        memcpy(b + done, held, part);
    }
}

enum { PREFETCH_AHEAD = 24 };
