/* A batch is up to BATCH_BLOCKS blocks on their way to memory. packing.c decides which blocks;
 * batch.c turns them into elements. Slot s is the element that the batch's s-th word, or pair of
 * words, makes. */
#pragma once
#include "job.h"

/* Elements that follow one another along the innermost axis. */
typedef struct {
    uint64_t at[TRACK_COUNT];
    int slot, count;
} piece;

typedef struct {
    const fill_job *job;
    const int64_t *stride; /* of the innermost axis */
    int element_words, block_shift, working_size, stored_size;
    /* Neighbours in memory are neighbours in the stream. If not, each gets a block to itself. */
    bool consecutive;
    /* The blocks count up from counters[0], and the other counters are not written. */
    bool is_run;
    int block_count, piece_count, repeated;
    piece pieces[BATCH_BLOCKS];
    ALIGNED block_counter counters[BATCH_BLOCKS + 1 + SPARE_BLOCKS];
    ALIGNED uint32_t words[4 * (BATCH_BLOCKS + 1 + SPARE_BLOCKS)];
    batch_values parameters[3], results;
    ALIGNED uint16_t stored[BATCH_WORDS];
} batch;

/* A transform reads its parameters 512 bytes at a time, and leftovers there could be slow subnormals. */
static inline int padded_slots(int slots, int size) {
    const int step = size == 8 ? GRANULE / 2 : GRANULE;
    return (slots + step - 1) & -step;
}

static inline block_counter counter_of(const batch *b, int block) {
    return b->is_run ? (block_counter){b->counters->block + block, b->counters->offset} : b->counters[block];
}

void batch_start(batch *b, const fill_job *job);

/* Writes the pieces out and empties the batch. */
void batch_flush(batch *b);
