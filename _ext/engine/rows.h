/* What the vector draws share. They go through their rows a tile at a time, with a 64-bit value
 * for each class of each row, and run their formulas on lists of those elements. */
#pragma once
#include "machine.h"

/* A real that lies where a 64-bit value does. */
typedef double real __attribute__((may_alias));

typedef struct {
    const fill_job *job;
    const fill_axis *classes;
    cursor reader, writer;
    int64_t most_rows, rows;
    /* For each row of the tile: its first element's index, its offset, and where its vector is. */
    uint64_t *indices, *offsets, *vectors;
    /* For each row, its count, if the draw has one. */
    uint64_t *counts;
    /* Arrays with room for all of the tile's elements, and lists with room for a batch. */
    uint64_t *elements[3], *lists[6];
    machine *machines[2];
} row_tile;

static inline const fill_axis *classes_of(const fill_job *job) { return &job->axes[job->axis_count]; }
static inline int vector_track(const fill_job *job) { return OPERAND + job->recipe->operand_count - 1; }

/* Whether each row has a vector parameter of its own. */
static inline bool rows_differ(const fill_job *job) {
    bool differ = false;
    for (int a = 0; a < job->axis_count; a++) differ |= job->axes[a].stride[vector_track(job)] != 0;
    return differ;
}

/* Reads `count` of a row's classes as reals, from class `start` on. */
static inline void read_classes(const fill_job *job, uint64_t row, int64_t start, int64_t count,
                                real *values) {
    const int64_t stride = classes_of(job)->stride[vector_track(job)];
    job->kernels->read_items(job->format[vector_track(job)], true,
                             (const char *)(uintptr_t)row + start * stride, stride, count, (uint64_t *)values);
}

/* Visits `count` elements as stretches of `length` from `start`, so that Ctrl-C can end a long row. */
#define FOR_EACH_STRETCH(job, count)                                             \
    for (int64_t start = 0, length; (length = smaller((count) - start, 1 << 20)) && \
                                    !is_interrupted((job)->interruption, length); start += length)

/* False without memory. `arrays` is how many of `elements` are needed. */
bool open_rows(row_tile *t, const fill_job *job, int64_t begin, int64_t end, int arrays);
void close_rows(row_tile *t);

/* Moves on to the next tile, of at most `left` rows. */
void read_rows(row_tile *t, int64_t left);
void write_rows(row_tile *t, const uint64_t *values);

/* Reads the vector parameter of the tile's first `rows` rows. */
void read_vectors(const row_tile *t, int64_t rows, real *values);

/* Runs the recipe's part `number` on a frame of at most a batch. An operand has one value, or else a
 * value for each element and room to the end of its group. */
void draw_part(row_tile *t, int number, const frame *f, const column *operands, uint64_t *results);
