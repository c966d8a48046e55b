#include "permutation.h"

void permute(const kernel_table *kernels, const word_source *source, uint64_t offset, uint64_t n,
             permuted_positions at, size_t count, uint64_t *out) {
    feistel_network network = {.column_bits = (64 - __builtin_clzll(n - 1)) / 2};
    network.rows = (uint32_t)((n - 1) >> network.column_bits) + 1;
    for (int block = 0; block < FEISTEL_ROUNDS / 2; block++)
        source_block(source, (block_counter){block, offset}, network.keys + 4 * block);

    ALIGNED uint64_t values[BATCH_WORDS] = {0};
    size_t places[BATCH_WORDS], held = 0;
    /* A value that lands at n or beyond stays in the batch and goes through again. */
    for (size_t next = 0; next < count || held > 0;) {
        for (; held < BATCH_WORDS && next < count; held++, next++)
            values[held] = at.listed ? at.listed[next] : at.start + next * (uint64_t)at.step, places[held] = next;
        kernels->feistel(&network, held, values);
        size_t strays = 0;
        for (size_t i = 0; i < held; i++) {
            out[places[i]] = values[i];
            if (values[i] >= n) values[strays] = values[i], places[strays++] = places[i];
        }
        held = strays;
    }
}
