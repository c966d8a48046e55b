/* Every kernel, compiled for the simd/ header that was included before this one. */
#pragma once

#define TRANSFORM(name)                                                                          \
    static bool name(const uint32_t *words, size_t count, const void *first, const void *second, \
                     void *out)

#include "changes.h"
#include "feistel.h"
#include "floats.h"
#include "integers.h"
#include "items.h"
#include "logits.h"
#include "private_noise.h"
#include "stages.h"

#include "ciphers/chacha_vectors.h"
#include "ciphers/philox_vectors.h"

#define KERNEL_TABLE(isa_name)                     \
    {                                              \
        .name = isa_name,                          \
        .vector_length = LANES / 2,                \
        .ciphers = {                               \
            [PHILOX] = PHILOX_KERNELS,             \
            [CHACHA20] = CHACHA_KERNELS,           \
        },                                         \
        .stages = stages,                          \
        .narrow_stages = NARROW_STAGES,            \
        .look_up = look_up,                        \
        .read_items = read_items,                  \
        .write_items = write_items,                \
        .transform = TRANSFORM_KERNELS,            \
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
        .top_bits_as_bytes = top_bits_as_bytes,    \
        .feistel = feistel,                        \
        .exponentiate = exponentiate,              \
        .largest_of = largest_of,                  \
        .find_pairs = find_pairs,                  \
        .mass_of = mass_of,                        \
        .round_roughly = round_roughly,            \
        .deep_normals = deep_normals,              \
        .add_on_grid = add_on_grid,                \
        .checksum = checksum,                      \
    }
