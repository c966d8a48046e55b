/* The transforms of noise under a secret key, which read further planes as they need them. */
#include "private_noise.h"

enum { BATCH_PAIRS = BATCH_WORDS / 2 };

static double real_with(uint64_t bits) {
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static block_counter on_plane(block_counter at, uint64_t plane) {
    return (block_counter){at.block + (plane << PLANE_SHIFT), at.offset};
}

/* The `u` of a pair whose first word is below TAIL_WORD. */
static double redrawn_unit(const batch *b, int pair) {
    block_counter at = counter_of(b, pair / 2);
    at.block = 2 * at.block + pair % 2;
    uint32_t words[4] = {0};
    double scale = 1;
    for (int turn = 1; turn <= TAIL_TURNS && words[0] < TAIL_WORD; turn++, scale *= 0x1p-24)
        source_block(&b->job->source, on_plane(at, turn + 1), words);
    return (words[0] * 0x1p-32 + (((uint64_t)words[2] << 12 | (words[3] & 0xFFF)) + 0.5) * 0x1p-76) * scale;
}

/* `numbers` has each pair's place in the batch, or is NULL if they count up from 0. */
static void make_normals(const batch *b, const uint16_t *numbers, int pairs, const uint32_t *coarse,
                         const uint32_t *fine, double *normals) {
    if (!b->job->kernels->deep_normals(coarse, fine, NULL, pairs, normals)) return;
    double tails[BATCH_PAIRS] = {0};
    for (int i = 0; i < pairs; i++)
        if (coarse[2 * i] < TAIL_WORD) tails[i] = redrawn_unit(b, numbers ? numbers[i] : i);
    b->job->kernels->deep_normals(coarse, fine, tails, pairs, normals);
}

static void add_to_doubles(const batch *b, int slots, const double *values, double std, double grid, double *out) {
    const word_source *source = &b->job->source;
    ALIGNED uint32_t fine[4 * (BATCH_BLOCKS + SPARE_BLOCKS)];
    ALIGNED double normals[BATCH_WORDS];
    if (b->is_run) {
        cipher_of(b->job)->run[BITS_32](source, on_plane(b->counters[0], 1), b->block_count, fine, already_cached(fine));
    } else {
        ALIGNED block_counter counters[BATCH_BLOCKS + SPARE_BLOCKS] = {{0}};
        for (int i = 0; i < b->block_count; i++) counters[i] = on_plane(b->counters[i], 1);
        cipher_of(b->job)->gather(source, counters, b->block_count, fine, already_cached(fine));
    }
    make_normals(b, NULL, (slots + 1) / 2, b->words, fine, normals);
    b->job->kernels->add_on_grid(normals, slots, values, std, grid, out);
}

static void add_to_floats(const batch *b, int slots, const float *values, double std, double grid, float *out) {
    uint16_t numbers[BATCH_PAIRS + 1];
    int pairs = (slots + 1) / 2;
    if (grid >= 0x1p-100 && grid <= 0x1p100) {
        pairs = (int)b->job->kernels->round_roughly(b->words, slots, values, std, grid, out, numbers);
    } else {
        for (int i = 0; i < pairs; i++) numbers[i] = (uint16_t)i;
    }
    ALIGNED uint32_t coarse[BATCH_WORDS], fine[BATCH_WORDS];
    ALIGNED double normals[BATCH_WORDS], sums[BATCH_WORDS];
    int kept = 0;
    for (int i = 0; i < pairs; i++) {
        const int pair = numbers[i];
        if (2 * pair >= slots) continue;
        uint32_t words[4];
        source_block(&b->job->source, on_plane(counter_of(b, pair / 2), 1), words);
        for (int side = 0; side < 2; side++) {
            coarse[2 * kept + side] = b->words[2 * pair + side], fine[2 * kept + side] = words[pair % 2 * 2 + side];
            sums[2 * kept + side] = values[2 * pair + side];
        }
        numbers[kept++] = (uint16_t)pair;
    }
    if (!kept) return;
    for (int i = 2 * kept; i < padded_slots(2 * kept, 8); i++) coarse[i] = fine[i] = UINT32_MAX, sums[i] = 0;
    make_normals(b, numbers, kept, coarse, fine, normals);
    b->job->kernels->add_on_grid(normals, 2 * kept, sums, std, grid, sums);
    for (int i = 0; i < 2 * kept; i++) out[2 * numbers[i / 2] + i % 2] = (float)sums[i];
}

void add_private_noise(const batch *b, int slots, const void *values, void *out) {
    const fill_job *job = b->job;
    const double std = real_with(job->parameters[1]);
    const double grid = real_with(job->parameters[1] & (uint64_t)0x7FF << 52) * 0x1p-8;
    if (job->transform == DEEP_64) return add_to_doubles(b, slots, values, std, 0, out);
    const uint64_t sum = job->kernels->checksum(b->words, slots, values, b->working_size);
    __atomic_fetch_add((uint64_t *)(uintptr_t)job->parameters[2], sum, __ATOMIC_RELAXED);
    if (job->transform == GRID_32) add_to_floats(b, slots, values, std, grid, out);
    else if (job->transform == GRID_64) add_to_doubles(b, slots, values, std, grid, out);
    else memmove(out, values, (size_t)slots * b->working_size);
}
