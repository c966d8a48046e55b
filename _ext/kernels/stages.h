/* Every stage of every formula, which opake/_backends/emitters writes over these macros. */
#pragma once
#include "floats.h"

_Static_assert(GROUP % (LONG_WAYS * LANES / 2) == 0, "a stage must not run past a group");

/* A sanitizer would take many minutes to compile these, which touch memory in three macros alone. */
#define STAGE(number)                                                                                    \
    static __attribute__((no_sanitize("address", "undefined"))) void NAMED(stage_##number)(      \
        size_t start, size_t count, const column *in, uint64_t *const *out)
#define FOR_EACH_STEP(ways)                       \
    enum { STAGE_WAYS = IS_NARROW ? 1 : (ways) }; \
    for (size_t i = start; i < count; i += STAGE_WAYS * LANES / 2)

/* EACH_WAY repeats a statement for each of STAGE_WAYS vectors. Thousands of loops would be slow to compile. */
#define WAY(n, statement) if ((n) < STAGE_WAYS) { enum { k = (n) % STAGE_WAYS }; statement; }
#define FOUR_WAYS(n, statement) WAY(n, statement) WAY(n + 1, statement) WAY(n + 2, statement) WAY(n + 3, statement)

#define LET(type, name, expression) \
    type name[STAGE_WAYS];          \
    EACH_WAY(name[k] = (expression))

#define READ(from) ((u64v)load((from).data + (i & (from).mask), k))
#define WRITE(to, lanes) EACH_WAY(store((to) + i, k, (u32v)(lanes)))
#define MARK(to, truth) EACH_WAY(((uint8_t *)(to))[i / (LANES / 2) + k] = marks_of(truth))

#define IS_NARROW false
#define NAMED(name) name
#if LONG_WAYS == 8
#define EACH_WAY(statement) FOUR_WAYS(0, statement) FOUR_WAYS(4, statement)
#else
#define EACH_WAY(statement) FOUR_WAYS(0, statement)
#endif
#include "generated/stages.h"
#undef IS_NARROW
#undef NAMED
#undef EACH_WAY

/* A few elements would leave most of those vectors idle, so each stage is also compiled for one.
 * The shortest vectors would gain too little to repay the build. */
#if VECTOR_BYTES == 16
#define NARROW_STAGES stages
#else
#define NARROW_STAGES narrow_stages
#define IS_NARROW true
#define NAMED(name) narrow_##name
#define EACH_WAY(statement) WAY(0, statement)
#include "generated/stages.h"
#endif

static void look_up(const uint8_t *table, const uint64_t *pairs, size_t count, uint64_t *results,
                    uint8_t *marks) {
    for (size_t i = 0; i < count; i += GROUP)
        _Pragma("GCC unroll 32") for (size_t j = i; j < i + GROUP; j++)
            results[j] = table[(uint32_t)pairs[j] >> (32 - TABLE_BITS)];
    for (size_t n = 0; n * LANES < 2 * count; n++)
        marks[n] = marks_of(equal_integer((u64v)load(results, n), SPLAT(u64v, (uint64_t)UNSETTLED)));
}
