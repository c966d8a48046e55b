/* Vector types for one instruction set, whose header defines VECTOR_BYTES first.
 *
 * Arithmetic, shifts and comparisons are C operators (GCC and clang vector extensions). Each
 * instruction set's header adds the few operations that have no operator:
 *
 *   multiply_wide    32 x 32 bit products; both halves come back in turned lane order
 *   turn             that lane order, which is its own inverse
 *   multiply_low64   products of the low halves of 64-bit lanes
 *   zip_*, evens32, odds32   shuffles within each 16-byte group
 *   evens128, odds128        every other 16-byte group of two vectors
 *   rotate_left      of each word, by a constant
 *   swap_halves      of each 64-bit lane, which puts a pair's first word high
 *   with_high_halves the low half of each 64-bit lane, ORed with a lane whose low half is 0
 *   load_widened     half a vector of words, one to a 64-bit lane
 *   sqrt*, min*      IEEE square root; minimum of numbers that are not NaN
 *   choose*          per lane, `set` where the selector's top bit is set, else `clear`
 *   max64            with min64 as `a < b ? a : b`, this is `a > b ? a : b`, where a NaN gives `b`
 *   truthv           a truth for each 64-bit lane, and the operations of lane_truths.h
 *   to_float16, from_float16, widen16   between 16-bit and 32-bit lanes
 */
#pragma once
#include <stdint.h>
#include <string.h>

#include "kernels/interface.h"

typedef uint32_t u32v __attribute__((vector_size(VECTOR_BYTES)));
typedef int32_t i32v __attribute__((vector_size(VECTOR_BYTES)));
typedef float f32v __attribute__((vector_size(VECTOR_BYTES)));
typedef uint64_t u64v __attribute__((vector_size(VECTOR_BYTES)));
typedef int64_t i64v __attribute__((vector_size(VECTOR_BYTES)));
typedef double f64v __attribute__((vector_size(VECTOR_BYTES)));
typedef uint16_t u16v __attribute__((vector_size(VECTOR_BYTES / 2)));

enum { LANES = VECTOR_BYTES / 4, GROUPS = VECTOR_BYTES / 16 };

#define SPLAT(type, value) ((value) - (type){0})

/* Vector number `n` of an array. No alignment is assumed. */
INLINE u32v load(const void *array, size_t n) {
    u32v vector;
    memcpy(&vector, (const char *)array + n * VECTOR_BYTES, VECTOR_BYTES);
    return vector;
}

INLINE void store(void *array, size_t n, u32v vector) {
    memcpy((char *)array + n * VECTOR_BYTES, &vector, VECTOR_BYTES);
}

/* Repeats one statement for k = 0 .. count - 1. Writing a long dependency chain one step at a
 * time over several vectors keeps the pipelines full; out-of-order execution alone does not. */
#define EACH(count) _Pragma("GCC unroll 16") for (int k = 0; k < (count); k++)
