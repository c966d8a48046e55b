/* Fills transposed outputs and very short rows a tile at a time. A tile spans the last two axes.
 * It is drawn into the cache in the stream's order, and copied out column by column. */
#pragma once
#include "fill.h"

typedef struct {
    int64_t rows, columns; /* of a whole tile */
    int64_t down, across;  /* tiles along each of the two axes */
    int64_t count;         /* 0 if the job is better done without tiles */
} tiling;

/* May reorder the job's outer axes. */
tiling plan_tiles(fill_job *job);

void fill_tile(const fill_job *job, const tiling *tiles, int64_t number);
