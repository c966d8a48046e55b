/* Philox over vectors: each lane holds one block, each vector one of its four words. */
#pragma once
#include "kernels/floats.h"
#include "lanes.h"

/* The last blocks take narrow steps, unless they nearly fill a whole one. */
enum { STEP_BLOCKS = PHILOX_WAYS * LANES, NARROW_WAYS = 2, NARROW_BLOCKS = NARROW_WAYS * LANES };
_Static_assert(BATCH_BLOCKS % STEP_BLOCKS == 0, "a whole batch must not write past its end");

/* A round's key is XORed in early. The empty statement stops the compiler from regrouping the XORs, which
 * would put two of them after the multiply where one will do. */
INLINE u32v keyed(u32v value, const uint32_t *key) {
#ifdef SEPARATE_XORS
    value ^= load_repeated(key);
    __asm__("" : "+x"(value));
    return value;
#else
    return value ^ *key;
#endif
}

/* Asks for a step's memory a line at a time between its multiplies, since a burst would stall.
 * A way makes GROUPS cache lines of words, and eight of its rounds are enough to ask for them. */
INLINE void prefetch_share(wanted_memory wanted, size_t done, int tick) {
    enum { PERIOD = 8 / GROUPS };
    const size_t at = 16 * done + tick / PERIOD * CACHE_LINE;
    if (tick % PERIOD == 0) __builtin_prefetch((void *)(wanted.first + at), 0, 3);
    if (tick % PERIOD == PERIOD / 2) __builtin_prefetch((void *)(wanted.second + at), 0, 2);
}

/* These transforms are so cheap that a second pass would cost more than their arithmetic. */
INLINE u32v finished(transform_id transform, u32v words) {
    if (transform == UNIFORM_32) return (u32v)unit32(words, 24);
    return transform == UNIFORM_64 ? (u32v)unit64((u64v)words) : words;
}

INLINE block_lanes one_round(const philox_round_keys *restrict key, int r, block_lanes x) {
    u32v high_p, low_p, high_q, low_q;
    multiply_wide(x.c0, SPLAT(u32v, PHILOX_M0), &high_p, &low_p);
    multiply_wide(x.c2, SPLAT(u32v, PHILOX_M1), &high_q, &low_q);
    return (block_lanes){high_q ^ keyed(x.c1, &key->round[r][0]), low_q,
                         high_p ^ keyed(x.c3, &key->round[r][1]), low_p};
}

/* c2 and c3 stay in turned order. A round's products cross between the halves of the block and turn
 * as they do, so each arrives in the order of the word that it meets. */
INLINE void encrypt(const philox_round_keys *restrict key, block_lanes *x, const int ways,
                    transform_id transform, void *restrict out, wanted_memory wanted, size_t done) {
    _Pragma("GCC unroll 10") for (int r = 0; r < PHILOX_ROUNDS; r++) EACH(ways) {
        if (r < 8) prefetch_share(wanted, done, r * ways + k);
        x[k] = one_round(key, r, x[k]);
    }
    EACH(ways) {
        block_lanes y = transpose((block_lanes){x[k].c0, x[k].c1, turn(x[k].c2), turn(x[k].c3)});
        char *step = (char *)out + 16 * done;
        store(step, 4 * k, finished(transform, y.c0));
        store(step, 4 * k + 1, finished(transform, y.c1));
        store(step, 4 * k + 2, finished(transform, y.c2));
        store(step, 4 * k + 3, finished(transform, y.c3));
    }
}

INLINE void run_step(const philox_round_keys *restrict key, block_counter first, u32v low, const int ways,
                     transform_id transform, void *restrict out, wanted_memory wanted, size_t done) {
    block_lanes x[PHILOX_WAYS];
    EACH(ways) x[k] = (block_lanes){
        low + (uint32_t)(k * LANES), SPLAT(u32v, (uint32_t)(first.block >> 32)),
        SPLAT(u32v, (uint32_t)first.offset), SPLAT(u32v, (uint32_t)(first.offset >> 32))};
    encrypt(key, x, ways, transform, out, wanted, done);
}

/* Only c0 varies, so the compiler lifts half of the first two rounds out of the loop. */
INLINE void run(const philox_round_keys *restrict key, block_counter first, size_t count,
                transform_id transform, void *restrict out, wanted_memory wanted) {
    u32v low = lane_numbers() + (uint32_t)first.block;
    size_t done = 0;
    for (; done + STEP_BLOCKS - NARROW_BLOCKS < count; done += STEP_BLOCKS, low += (uint32_t)STEP_BLOCKS)
        run_step(key, first, low, PHILOX_WAYS, transform, out, wanted, done);
    for (; done < count; done += NARROW_BLOCKS, low += (uint32_t)NARROW_BLOCKS)
        run_step(key, first, low, NARROW_WAYS, transform, out, wanted, done);
}

#define RUN(name, transform)                                                             \
    static void name(const word_source *restrict source, block_counter first,            \
                     size_t count, void *restrict out, wanted_memory wanted) {           \
        run(&source->philox, first, count, transform, out, wanted);                      \
    }

RUN(run_bits32, BITS_32)
RUN(run_uniform32, UNIFORM_32)
RUN(run_uniform64, UNIFORM_64)

INLINE void gather_step(const philox_round_keys *restrict key, const block_counter *at, const int ways,
                        uint32_t *restrict words, wanted_memory wanted, size_t done) {
    block_lanes x[PHILOX_WAYS];
    EACH(ways) {
        x[k] = counter_lanes(at + done + k * LANES);
        x[k].c2 = turn(x[k].c2);
        x[k].c3 = turn(x[k].c3);
    }
    encrypt(key, x, ways, BITS_32, words, wanted, done);
}

static void gather(const word_source *restrict source, const block_counter *at, size_t count,
                   uint32_t *restrict words, wanted_memory wanted) {
    size_t done = 0;
    for (; done + STEP_BLOCKS - NARROW_BLOCKS < count; done += STEP_BLOCKS)
        gather_step(&source->philox, at, PHILOX_WAYS, words, wanted, done);
    for (; done < count; done += NARROW_BLOCKS) gather_step(&source->philox, at, NARROW_WAYS, words, wanted, done);
}

/* Vector `n` of a column. One without a mask gives its first value, plus `step` for each element. */
INLINE u64v column_vector(column from, size_t n, uint64_t step) {
    if (from.mask) return (u64v)load(from.data, n);
    u64v places;
    EACH(LANES / 2) places[k] = k;
    return (places + n * (LANES / 2)) * step + from.data[0];
}

/* Splitting and zipping undo each other's order of lanes, so nothing is transposed. */
INLINE void some_pairs(const philox_round_keys *restrict key, uint64_t origin, column indices, column offsets,
                       size_t n, const int ways, uint64_t *restrict pairs) {
    block_lanes x[PHILOX_WAYS];
    u32v is_odd[PHILOX_WAYS];
    EACH(ways) {
        const size_t at = 2 * (n + k);
        const u64v i = column_vector(indices, at, 1), j = column_vector(indices, at + 1, 1);
        const u32v a = (u32v)(origin + (i >> 1)), b = (u32v)(origin + (j >> 1));
        const u32v c = (u32v)column_vector(offsets, at, 0), d = (u32v)column_vector(offsets, at + 1, 0);
        x[k] = (block_lanes){evens32(a, b), odds32(a, b), turn(evens32(c, d)), turn(odds32(c, d))};
        is_odd[k] = evens32((u32v)i, (u32v)j) << 31;
    }
    _Pragma("GCC unroll 10") for (int r = 0; r < PHILOX_ROUNDS; r++) EACH(ways) x[k] = one_round(key, r, x[k]);
    EACH(ways) {
        const u32v first = (u32v)choose32(is_odd[k], (f32v)turn(x[k].c2), (f32v)x[k].c0);
        const u32v second = (u32v)choose32(is_odd[k], (f32v)turn(x[k].c3), (f32v)x[k].c1);
        store(pairs, 2 * (n + k), zip_low32(first, second));
        store(pairs, 2 * (n + k) + 1, zip_high32(first, second));
    }
}

static void philox_pairs(const word_source *restrict source, uint64_t origin, column indices, column offsets,
                         size_t count, uint64_t *restrict pairs) {
    const size_t vectors = (count + LANES - 1) / LANES;
    size_t n = 0;
    for (; n + PHILOX_WAYS <= vectors; n += PHILOX_WAYS)
        some_pairs(&source->philox, origin, indices, offsets, n, PHILOX_WAYS, pairs);
    for (; n + 2 <= vectors; n += 2) some_pairs(&source->philox, origin, indices, offsets, n, 2, pairs);
    if (n < vectors) some_pairs(&source->philox, origin, indices, offsets, n, 1, pairs);
}

#define PHILOX_KERNELS                                                                           \
    {                                                                                            \
        .run = {[BITS_32] = run_bits32, [UNIFORM_32] = run_uniform32, [UNIFORM_64] = run_uniform64}, \
        .gather = gather, .pairs = philox_pairs,                                                 \
    }
