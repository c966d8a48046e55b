/* Names four words of a stream, whichever cipher makes them. */
#pragma once
#include <float.h>
#include <stdint.h>

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "opake needs a little-endian processor"
#endif
#if defined(__FAST_MATH__) || FLT_EVAL_METHOD == 2
#error "opake's values depend on IEEE arithmetic, rounded to float or double at each step"
#endif

/* The top 8 bits of a block's number name its plane. */
enum { PLANE_SHIFT = 56 };

/* In memory, these are the four counter words in order. */
typedef struct {
    uint64_t block, offset;
} block_counter;

static inline uint64_t pair_at(const uint32_t *words) { return (uint64_t)words[0] << 32 | words[1]; }
