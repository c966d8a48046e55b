/* Runs a formula's program on a batch. This is the CPU's one rejection driver: the elements that
 * take a branch, or need another attempt, are gathered and go on as whole vectors. */
#pragma once
#include "job.h"

enum { FORMULA_BATCH = 2048 };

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
    /* Whether the draw is long enough to repay a table. */
    bool makes_tables;
    /* Where the batch's results will go, and where the next batch's first array operand lies. The
     * next words fetch them meanwhile, unless they are 0. */
    uintptr_t output, input;
    /* By column. `shared` has a group for each. */
    column *columns;
    uint64_t *shared;
    /* By step: NULL until its set-up is done, or its table is made. */
    uint8_t **kept;
    uint8_t *table_room;
    /* Columns are taken from here, and given back as their frame ends. */
    uint64_t *free;
} machine;

/* For a draw of `count` elements. Returns NULL without memory. Give it back with free(). */
machine *new_machine(const fill_job *job, const formula_program *program, int64_t count);

/* Room for `count` values, and for what a kernel writes past them. The caller may take
 * TRACK_COUNT of these for each batch. */
uint64_t *take_room(machine *m, size_t count);

/* Gives every element the same operand. After a run, a new value also needs `forget_setup`. */
void share_operand(machine *m, int number, uint64_t value);
void forget_setup(machine *m);

/* The results, given that the first columns hold the operands. */
column run_program(machine *m, const frame *f);
