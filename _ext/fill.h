/* Fills strided memory with part of a keyed draw. */
#pragma once
#include <string.h>

#include "kernels.h"

/* What moves along an axis: four addresses, and the element's index in the stream. */
enum { OUT, INDEX, OFFSET, FIRST, SECOND, OPERAND_COUNT };
enum { MAX_AXES = 66 };

typedef struct {
    int64_t length;
    int64_t stride[OPERAND_COUNT];
} fill_axis;

typedef struct {
    const kernel_table *kernels;
    transform_id transform;
    storage_id storage;
    philox_key key;
    /* Element 0 starts `shift` words into this block. Only pairs are shifted, and only in rows. */
    uint64_t block;
    int shift;
    /* For an operand that is not an array, this holds the value's bits instead of an address. */
    uint64_t start[OPERAND_COUNT];
    bool is_array[OPERAND_COUNT];
    bool has_parameters;
    /* FIRST is stored as the output is, and may be the output itself. */
    bool first_is_addend;
    int axis_count; /* at least 1 */
    fill_axis axes[MAX_AXES];
} fill_job;

static inline int64_t smaller(int64_t a, int64_t b) { return a < b ? a : b; }

static inline void advance(uint64_t *at, const int64_t *stride, int64_t steps) {
    for (int i = 0; i < OPERAND_COUNT; i++) at[i] += (uint64_t)stride[i] * (uint64_t)steps;
}

/* Whether, in one operand, each row starts where the one before it ends. */
static inline bool rows_join(const fill_axis *rows, const fill_axis *columns, int operand) {
    return rows->stride[operand] == columns->stride[operand] * columns->length;
}

static inline void move(char *slot, char *memory, size_t size, bool to_memory) {
    memcpy(to_memory ? memory : slot, to_memory ? slot : memory, size);
}

static inline int stored_size(const fill_job *job) {
    if (job->storage == AS_WORKING) return working_size(job->transform);
    return job->storage == AS_LOW_8 ? 1 : 2;
}

/* Writes elements `begin` to `end`, counted in the order of the axes. */
void fill(const fill_job *job, int64_t begin, int64_t end);
