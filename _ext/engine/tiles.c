#include "tiles.h"

#include <stdlib.h>
#include <string.h>

enum { TILE_BYTES = 24576, TILE_COLUMNS = 96, SHORT_ROW = 16, TINY_ROW = 4 };

static void swap_axes(fill_axis *a, fill_axis *b) {
    const fill_axis held = *a;
    *a = *b, *b = held;
}

tiling plan_tiles(fill_job *job) {
    if (job->axis_count < 2 || job->recipe->vector) return (tiling){0};
    fill_axis *columns = &job->axes[job->axis_count - 1], *rows = columns - 1, *densest = rows;
    for (fill_axis *axis = job->axes; axis < rows; axis++)
        if (llabs(axis->stride[OUT]) < llabs(densest->stride[OUT])) densest = axis;
    const int64_t pitch = llabs(columns->stride[OUT]);
    if (columns->length >= SHORT_ROW) {
        if (pitch < CACHE_LINE || pitch < llabs(densest->stride[OUT])) return (tiling){0};
        swap_axes(rows, densest);
    }
    if (rows->length < SHORT_ROW / 2) return (tiling){0};

    tiling tiles = {.columns = smaller(columns->length, TILE_COLUMNS)};
    tiles.rows = smaller(rows->length, TILE_BYTES / (tiles.columns * stored_size(job)));
    tiles.down = (rows->length + tiles.rows - 1) / tiles.rows;
    tiles.across = (columns->length + tiles.columns - 1) / tiles.columns;
    tiles.count = tiles.down * tiles.across;
    for (const fill_axis *axis = job->axes; axis < rows; axis++) tiles.count *= axis->length;
    return tiles;
}

INLINE void copy_sized(
    const fill_job *part, int track, char *tile, const size_t size, bool to_memory) {
    const int64_t rows = part->axes[0].length, down = part->axes[0].stride[track];
    const int64_t columns = part->axes[1].length, across = part->axes[1].stride[track];
    for (int64_t c = 0; c < columns; c++) {
        char *memory = (char *)(uintptr_t)part->start[track] + c * across;
        _Pragma("GCC unroll 8") for (int64_t r = 0; r < rows; r++)
            move(tile + (r * columns + c) * size, memory + r * down, size, to_memory);
    }
}

INLINE void copy_tile(
    const fill_job *part, int track, char *tile, bool to_memory) {
    switch (stored_size(part)) {
    case 1: copy_sized(part, track, tile, 1, to_memory); break;
    case 2: copy_sized(part, track, tile, 2, to_memory); break;
    case 4: copy_sized(part, track, tile, 4, to_memory); break;
    default: copy_sized(part, track, tile, 8, to_memory);
    }
}

/* Narrows `part` to the `index`th stretch of `length` elements along `axis`. */
static fill_axis narrow_to(fill_job *part, fill_axis axis, int64_t length, int64_t index) {
    advance(part->start, axis.stride, index * length);
    axis.length = smaller(length, axis.length - index * length);
    return axis;
}

static void redirect(fill_job *part, int track, char *tile) {
    part->start[track] = (uintptr_t)tile;
    part->axes[1].stride[track] = stored_size(part);
    part->axes[0].stride[track] = stored_size(part) * part->axes[1].length;
}

void fill_tile(const fill_job *job, const tiling *tiles, int64_t number) {
    const fill_axis *rows = &job->axes[job->axis_count - 2];
    fill_job part, staged;
    memcpy(&part, job, offsetof(fill_job, axes));
    part.axis_count = 2;
    part.axes[0] = narrow_to(&part, rows[0], tiles->rows, number % tiles->down);
    number /= tiles->down;
    part.axes[1] = narrow_to(&part, rows[1], tiles->columns, number % tiles->across);
    number /= tiles->across;
    for (int a = job->axis_count - 3; a >= 0; number /= job->axes[a--].length)
        advance(part.start, job->axes[a].stride, number % job->axes[a].length);

    ALIGNED char tile[TILE_BYTES];
    memcpy(&staged, &part, offsetof(fill_job, axes[2]));
    redirect(&staged, OUT, tile);
    if (job->recipe->adds) {
        copy_tile(&part, OPERAND, tile, false);
        redirect(&staged, OPERAND, tile);
    }
    const int64_t count = part.axes[0].length * part.axes[1].length;
    if (is_one_row(&staged.axes[0], &staged.axes[1])) {
        staged.axes[0] = staged.axes[1];
        staged.axes[0].length = count, staged.axis_count = 1;
    } else if (part.axes[1].length <= TINY_ROW && job->shift == 0) {
        /* A block for each element costs less than starting so many rows. */
        swap_axes(&staged.axes[0], &staged.axes[1]);
    }
    fill(&staged, 0, count);
    copy_tile(&part, OUT, tile, true);
}
