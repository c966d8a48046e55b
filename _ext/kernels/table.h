/* Every kernel, compiled for the simd/ header that was included before this one. */
#pragma once

#define TRANSFORM(name)                                                                          \
    static bool name(const uint32_t *words, size_t count, const void *first, const void *second, \
                     void *out)

#include "feistel.h"
#include "floats.h"
#include "integers.h"
#include "words.h"

#define KERNEL_TABLE(isa_name)                     \
    {                                              \
        .name = isa_name,                          \
        .run = {                                   \
            [BITS_32] = run_bits32,                \
            [UNIFORM_32] = run_uniform32,          \
            [UNIFORM_64] = run_uniform64,          \
        },                                         \
        .gather = gather,                          \
        .transform = {                             \
            [BITS_32] = bits32,                    \
            [BITS_64] = bits64,                    \
            [UNIFORM_FLOAT16] = uniform_float16,   \
            [UNIFORM_BFLOAT16] = uniform_bfloat16, \
            [UNIFORM_32] = uniform32,              \
            [UNIFORM_64] = uniform64,              \
            [NORMAL_32] = normal32,                \
            [NORMAL_64] = normal64,                \
            [EXPONENTIAL_32] = exponential32,      \
            [EXPONENTIAL_64] = exponential64,      \
            [BERNOULLI_32] = bernoulli32,          \
            [BERNOULLI_64] = bernoulli64,          \
            [INTEGERS_32] = integers32,            \
            [INTEGERS_64] = integers64,            \
            [WIDE_INTEGERS_64] = wide_integers64,  \
        },                                         \
        .narrow = {                                \
            [AS_FLOAT16] = narrow_float16,         \
            [AS_BFLOAT16] = narrow_bfloat16,       \
            [AS_LOW_16] = narrow_low16,            \
            [AS_LOW_8] = narrow_low8,              \
        },                                         \
        .widen = {                                 \
            [AS_FLOAT16] = widen_float16,          \
            [AS_BFLOAT16] = widen_bfloat16,        \
        },                                         \
        .feistel = feistel,                        \
        .exponentiate = exponentiate,              \
    }
