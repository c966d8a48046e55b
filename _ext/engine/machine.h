/* Runs a formula's program on a batch. This is the CPU's one rejection driver: the elements that
 * take a branch, or need another attempt, are gathered and go on as whole vectors. */
#pragma once
#include "job.h"

enum { FORMULA_BATCH = 2048, TABLE_SIZE = 1 << TABLE_BITS };
/* A table by whole numbers has this many words, and 0 is in the middle. */
enum { WHOLE_TABLE_SIZE = 512, WHOLE_TABLE_BYTES = 8 * WHOLE_TABLE_SIZE };
_Static_assert(TABLE_SIZE <= FORMULA_BATCH, "a table is made as one batch");

/* Up to this many elements are quicker one at a time. */
enum { FEW_ELEMENTS = 6 };

/* Which elements are at work. In a run, the indices count up from `indices.data[0]`. */
typedef struct {
    size_t count;
    bool is_run;
    column indices, offsets;
    int turn;
} frame;

static inline uint64_t index_at(const frame *f, size_t i) {
    return f->is_run ? f->indices.data[0] + i : f->indices.data[i];
}

typedef struct {
    const fill_job *job;
    const formula_program *program;
    const kernel_table *kernels;
    /* The operands that the set-up and the tables were made for, and a bit for each that is an array. */
    uint64_t operands[MOST_OPERANDS], arrays;
    /* How many more elements must be drawn with those operands before a table would repay its cost. */
    int64_t until_tables;
    bool has_tables;
    /* Where the batch's results will go, and where the next batch's first array operand lies. The
     * next words fetch them meanwhile, unless they are 0. */
    uintptr_t output, input;
    /* By column. `shared` has a group for each. */
    column *columns;
    uint64_t *shared;
    /* By step: NULL until its set-up is done, or its table is made. */
    uint8_t **kept;
    uint8_t *next_table;
    /* Columns are taken from `free`, and given back as their frame ends. It points into `scratch`,
     * which has room for batches of `capacity` elements. */
    uint64_t *free;
    void *scratch;
    size_t capacity;
} machine;

/* The extra cache line keeps the columns of a whole batch out of each other's cache sets. */
static inline size_t room_for(size_t count) { return in_groups(count) + CACHE_LINE / sizeof(uint64_t); }

/* Room for `count` values, and for what a kernel writes past them. The caller may take
 * TRACK_COUNT of these for each batch. */
static inline uint64_t *take_room(machine *m, size_t count) {
    uint64_t *room = m->free;
    m->free += room_for(count);
    return room;
}

/* The results, given that the first columns hold the operands. */
column run_program(machine *m, const frame *f);
