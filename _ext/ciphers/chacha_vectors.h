/* ChaCha20 over vectors: each lane holds one sheet, each vector one of its sixteen words. */
#pragma once
#include "lanes.h"

enum { CHACHA_STEP = SHEET_BLOCKS * LANES }; /* in blocks */
_Static_assert(BATCH_BLOCKS % CHACHA_STEP == 0, "a whole batch should be whole steps");

/* With sixteen registers, more quarter rounds at once would spill more than they overlap. */
enum { CHACHA_WAYS = VECTOR_BYTES == 32 ? 2 : 4 };

/* A quarter of some quarter rounds of the columns, or with `slant` 1, of the diagonals. */
INLINE void mix_rows(u32v *x, int first, int slant, int sum, int addend, int rotated, int bits) {
#define WORD(row) x[4 * (row) + (first + k + slant * (row)) % 4]
    EACH(CHACHA_WAYS) WORD(sum) += WORD(addend);
    EACH(CHACHA_WAYS) WORD(rotated) = rotate_left(WORD(rotated) ^ WORD(sum), bits);
#undef WORD
}

INLINE void chacha_round(u32v *x, int slant) {
    _Pragma("GCC unroll 2") for (int first = 0; first < 4; first += CHACHA_WAYS) {
        mix_rows(x, first, slant, 0, 1, 3, 16), mix_rows(x, first, slant, 2, 3, 1, 12);
        mix_rows(x, first, slant, 0, 1, 3, 8), mix_rows(x, first, slant, 2, 3, 1, 7);
    }
}

/* Writes the sheets in the order that `transpose` took their counters in. */
INLINE void store_sheets(const u32v *x, void *out) {
    block_lanes rows[4];
    EACH(4) rows[k] = transpose((block_lanes){x[4 * k], x[4 * k + 1], x[4 * k + 2], x[4 * k + 3]});
    const block_lanes sheets[4] = {
        {rows[0].c0, rows[1].c0, rows[2].c0, rows[3].c0}, {rows[0].c1, rows[1].c1, rows[2].c1, rows[3].c1},
        {rows[0].c2, rows[1].c2, rows[2].c2, rows[3].c2}, {rows[0].c3, rows[1].c3, rows[2].c3, rows[3].c3}};
    EACH(4) {
        block_lanes y = sheets[k];
        for (int apart = 1; apart < GROUPS; apart *= 2)
            y = (block_lanes){evens128(y.c0, y.c1), evens128(y.c2, y.c3), odds128(y.c0, y.c1), odds128(y.c2, y.c3)};
        store(out, 4 * k, y.c0), store(out, 4 * k + 1, y.c1);
        store(out, 4 * k + 2, y.c2), store(out, 4 * k + 3, y.c3);
    }
}

/* One vector of sheets. Out of line, since it is long and a call is nothing beside it. */
static __attribute__((noinline)) void chacha_step(const chacha_key *restrict key, const block_lanes *counters,
                                                  void *restrict out, wanted_memory wanted) {
    u32v start[SHEET_WORDS], x[SHEET_WORDS];
    EACH(COUNTER_WORD) start[k] = SPLAT(u32v, key->words[k]);
    start[12] = counters->c0, start[13] = counters->c1, start[14] = counters->c2, start[15] = counters->c3;
    EACH(SHEET_WORDS) x[k] = start[k];
    _Pragma("GCC unroll 2") for (int r = 0; r < CHACHA_DOUBLE_ROUNDS; r++) {
        /* A sheet is one cache line, and a burst of requests would stall. */
        EACH((LANES + 7) / 8) {
            const size_t line = (r * ((LANES + 7) / 8) + k) * CACHE_LINE;
            if (line >= LANES * CACHE_LINE) continue;
            __builtin_prefetch((void *)(wanted.first + line), 0, 3);
            __builtin_prefetch((void *)(wanted.second + line), 0, 2);
        }
        chacha_round(x, 0), chacha_round(x, 1);
    }
    EACH(SHEET_WORDS) x[k] += start[k];
    store_sheets(x, out);
}

INLINE wanted_memory wanted_after(wanted_memory wanted, size_t blocks) {
    return (wanted_memory){wanted.first + 16 * blocks, wanted.second + 16 * blocks};
}

static void chacha_run(const word_source *restrict source, block_counter first, size_t count,
                       void *restrict out, wanted_memory wanted) {
    ALIGNED block_words spare[CHACHA_STEP];
    block_words *blocks = out;
    for (size_t done = 0, taken; done < count; done += taken) {
        const uint64_t sheet = (first.block + done) / SHEET_BLOCKS;
        const size_t skipped = (first.block + done) % SHEET_BLOCKS, left = count - done;
        /* A run that starts inside a sheet also ends in one, which is not worth a step. */
        const bool is_last_sheet = skipped + left <= SHEET_BLOCKS;
        taken = left < CHACHA_STEP - skipped ? left : CHACHA_STEP - skipped;
        block_words *to = taken == CHACHA_STEP ? blocks + done : spare;
        const block_lanes counters = {
            lane_numbers() + (uint32_t)sheet, SPLAT(u32v, (uint32_t)(sheet >> 32)),
            SPLAT(u32v, (uint32_t)first.offset), SPLAT(u32v, (uint32_t)(first.offset >> 32))};
        if (is_last_sheet) chacha_sheet(&source->chacha, sheet, first.offset, to);
        else chacha_step(&source->chacha, &counters, to, wanted_after(wanted, done));
        if (to == spare) memcpy(blocks + done, spare + skipped, taken * sizeof *spare);
    }
}

/* Neighbours that lie in one sheet share it, so short rows cost little more than a run. */
static void chacha_gather(const word_source *restrict source, const block_counter *at, size_t count,
                          uint32_t *restrict words, wanted_memory wanted) {
    ALIGNED block_counter sheets[LANES] = {{0}};
    ALIGNED block_words made[CHACHA_STEP];
    uint8_t places[CHACHA_STEP];
    for (size_t done = 0, taken; done < count; done += taken) {
        int last = 0;
        block_counter latest = {at[done].block / SHEET_BLOCKS, at[done].offset};
        for (taken = 0; taken < CHACHA_STEP && done + taken < count; taken++) {
            const block_counter own = at[done + taken], sheet = {own.block / SHEET_BLOCKS, own.offset};
            last += ((sheet.block ^ latest.block) | (sheet.offset ^ latest.offset)) != 0;
            if (last == LANES) break;
            sheets[last] = latest = sheet;
            places[taken] = (uint8_t)(SHEET_BLOCKS * last + own.block % SHEET_BLOCKS);
        }
        const block_lanes counters = counter_lanes(sheets);
        if (last == 0) chacha_sheet(&source->chacha, latest.block, latest.offset, made);
        else chacha_step(&source->chacha, &counters, made, wanted_after(wanted, done));
        for (size_t i = 0; i < taken; i++) memcpy(words + 4 * (done + i), made + places[i], sizeof *made);
    }
}

static void chacha_pairs(const word_source *restrict source, uint64_t origin, column indices, column offsets,
                         size_t count, uint64_t *restrict pairs) {
    block_counter at[BATCH_BLOCKS];
    uint64_t blocks[BATCH_BLOCKS][2];
#define INDEX_OF(i) (indices.mask ? indices.data[i] : indices.data[0] + (i))
    for (size_t done = 0, part; done < count; done += part) {
        part = count - done < BATCH_BLOCKS ? count - done : BATCH_BLOCKS;
        for (size_t i = done; i < done + part; i++)
            at[i - done] = (block_counter){origin + INDEX_OF(i) / 2, offsets.data[i & offsets.mask]};
        chacha_gather(source, at, part, (uint32_t *)blocks, already_cached(blocks));
        for (size_t i = done; i < done + part; i++) pairs[i] = blocks[i - done][INDEX_OF(i) % 2];
    }
#undef INDEX_OF
}

#define CHACHA_KERNELS {.run = {[BITS_32] = chacha_run}, .gather = chacha_gather, .pairs = chacha_pairs}
