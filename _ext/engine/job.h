/* A job is part of a keyed draw and the strided memory for it. A cursor walks its axes. */
#pragma once
#include <string.h>

#include "interruption.h"
#include "recipe.h"

/* What moves along an axis: the element's index in the stream, and the arrays' addresses. */
enum { OUT, INDEX, OFFSET, OPERAND, TRACK_COUNT = OPERAND + MOST_OPERANDS };
enum { MAX_AXES = 66 };

typedef struct {
    int64_t length;
    int64_t stride[TRACK_COUNT];
} fill_axis;

typedef struct {
    uint64_t lowest, highest;
} bit_range;

typedef struct {
    const kernel_table *kernels;
    const recipe *recipe;
    word_source source;
    /* Element 0 starts `shift` words into this block. Only pairs are shifted, and only in rows. */
    uint64_t block;
    int shift;
    /* Where a format's size is 0, the start is a scalar's bits instead of an address. */
    uint64_t start[TRACK_COUNT];
    item_format format[TRACK_COUNT];

    /* NULL, or for each operand the range of bits that the caller allows, beyond the recipe's rules. */
    const bit_range *limits;

    /* NULL, unless the rows of a vector draw are long enough to need it. */
    interruption *interruption;

    /* `settle_job` works these out. An addend counts as an array, but needs no set-up. */
    transform_id transform;
    storage_id storage;
    bool has_arrays, sets_up_batches, has_parameters;
    uint64_t parameters[3];

    int axis_count; /* at least 1; a vector draw's classes are one more, after these */
    fill_axis axes[MAX_AXES];
} fill_job;

static inline int64_t smaller(int64_t a, int64_t b) { return a < b ? a : b; }
static inline bool is_array(const fill_job *job, int track) { return job->format[track].size; }
static inline int stored_size(const fill_job *job) { return job->recipe->format.size; }

static inline bool has_array_operands(const fill_job *job) {
    bool found = false;
    for (int n = 0; n < MOST_OPERANDS; n++) found |= is_array(job, OPERAND + n);
    return found;
}

static inline const cipher_kernels *cipher_of(const fill_job *job) {
    return &job->kernels->ciphers[job->source.cipher];
}

static inline void advance(uint64_t *at, const int64_t *stride, int64_t steps) {
    for (int i = 0; i < TRACK_COUNT; i++) at[i] += (uint64_t)stride[i] * (uint64_t)steps;
}

/* Whether, on one track, each row starts where the one before it ends. */
static inline bool rows_join(const fill_axis *rows, const fill_axis *columns, int track) {
    return rows->stride[track] == columns->stride[track] * columns->length;
}

static inline bool is_one_row(const fill_axis *rows, const fill_axis *columns) {
    for (int i = 0; i < TRACK_COUNT; i++)
        if (!rows_join(rows, columns, i)) return false;
    return true;
}

static inline void move(char *slot, char *memory, size_t size, bool to_memory) {
    memcpy(to_memory ? memory : slot, to_memory ? slot : memory, size);
}

/* A few elements past the last whole group are quicker a vector at a time. */
static inline void apply_stage(const kernel_table *kernels, int number, size_t count, const column *in,
                               uint64_t *const *out) {
    const size_t vector = kernels->vector_length, left = count % GROUP;
    const size_t wide = left <= 2 * vector ? count - left : count;
    if (wide) kernels->stages[number](0, wide, in, out);
    if (wide < count) kernels->narrow_stages[number](wide, count, in, out);
}

static inline bool is_read_as_real(const fill_job *job, int track) {
    return track >= OPERAND && job->recipe->is_real[track - OPERAND];
}

/* Reads `count` items along the innermost axis, from the address `at` on. */
static inline void read_track(const fill_job *job, int track, uint64_t at, size_t count,
                              uint64_t *values) {
    job->kernels->read_items(job->format[track], is_read_as_real(job, track), (const char *)(uintptr_t)at,
                             job->axes[job->axis_count - 1].stride[track], count, values);
}

/* A column whose elements all share one value. `room` has GROUP places. */
static inline column shared_column(uint64_t *room, uint64_t value) {
    for (int i = 0; i < GROUP; i++) room[i] = value;
    return (column){room, 0};
}

/* Repeats the last value to the end of its group, since leftovers could be slow subnormals. */
static inline void pad_group(uint64_t *values, size_t count) {
    for (size_t i = count; i % GROUP; i++) values[i] = values[count - 1];
}

typedef struct {
    uint64_t at[TRACK_COUNT];
    int64_t position[MAX_AXES];
} cursor;

static inline void cursor_start(cursor *c, const fill_job *job, int64_t element) {
    memcpy(c->at, job->start, sizeof c->at);
    for (int a = job->axis_count - 1; a >= 0; a--) {
        c->position[a] = 0;
        if (element == 0) continue; /* spares small draws the divisions */
        c->position[a] = element % job->axes[a].length, element /= job->axes[a].length;
        advance(c->at, job->axes[a].stride, c->position[a]);
    }
}

static inline int64_t left_in_row(const cursor *c, const fill_job *job) {
    return job->axes[job->axis_count - 1].length - c->position[job->axis_count - 1];
}

/* Moves on by no more than is left in the row. */
static inline void cursor_step(cursor *c, const fill_job *job, int64_t count) {
    const int inner = job->axis_count - 1;
    const bool ends_row = count == left_in_row(c, job);
    const int64_t steps = ends_row ? -c->position[inner] : count;
    c->position[inner] += steps;
    if (steps) advance(c->at, job->axes[inner].stride, steps);
    for (int a = inner - 1; ends_row && a >= 0; a--) {
        advance(c->at, job->axes[a].stride, 1);
        if (++c->position[a] < job->axes[a].length) break;
        advance(c->at, job->axes[a].stride, -c->position[a]);
        c->position[a] = 0;
    }
}

/* The next `count` items of an array, if they can serve as a column where they lie, or else NULL. */
static inline uint64_t *column_in_place(const fill_job *job, const cursor *c, int track, int64_t count) {
    const item_format format = job->format[track];
    const bool is_ready = format.size == 8 && !format.swapped && (format.kind == 'f') == is_read_as_real(job, track);
    const bool is_dense = job->axes[job->axis_count - 1].stride[track] == 8 && c->at[track] % 8 == 0;
    const bool fits = count % GROUP == 0 && count <= left_in_row(c, job);
    return is_ready && is_dense && fits ? (uint64_t *)(uintptr_t)c->at[track] : NULL;
}
