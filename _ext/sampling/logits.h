/* One class from a row of logits, by its Gumbel score (docs/spec/sampling.md). */
#pragma once
#include "engine/interruption.h"
#include "engine/recipe.h"

enum { BAD_LOGITS = -1, NO_MEMORY = -2 };

/* What the rows of a batch share. There are at most 2^32 classes. */
typedef struct {
    const kernel_table *kernels;
    const recipe *gumbel, *logarithm;
    word_source source;
    item_format format;
    int64_t stride, classes;
    interruption *interruption;
} logit_batch;

/* As `ROW_FIELDS` in opake/_backends/cpu/sampling.pyx. */
typedef struct {
    uint64_t address, offset;
    uint64_t start; /* the index in the stream of the first class's noise */
    double temperature, top_p, min_p;
    int64_t top_k;
} logit_request;

/* Returns the class, or one of the two errors. */
int64_t best_class(const logit_batch *batch, const logit_request *request);
