/* Lets a test call the C engine in another process, which may be on an emulated processor.
 *
 * A call is 8-byte numbers on stdin: the function, the count of arguments, and for each argument
 * a size and a value. A size above 0 is followed by that many bytes, and the value is then a place
 * among them. The reply is the function's result, and then every argument's bytes. */
#include <fenv.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "engine/fill.h"
#include "engine/tiles.h"
#include "sampling/categorical.h"
#include "sampling/permutation.h"
#include "sequential/dealing.h"
#include "sequential/lognormal.h"
#include "sequential/stream.h"

/* In the order of FUNCTIONS in driver.py. */
enum {
    ISA_NAME, USE_ISA, ROUND_UPWARD, FILL, PERMUTE, EXPONENTIATE, CATEGORICAL,
    STREAM_OPEN, STREAM_NEXT32, STREAM_NEXT64, STREAM_NEXT_DOUBLE, INTEGERS, SHUFFLE
};
enum { MAX_ARGUMENTS = 16 };

#define POINTER(n) ((void *)(uintptr_t)a[n])

static const kernel_table *kernels;
static word_stream stream;
static uint64_t a[MAX_ARGUMENTS], sizes[MAX_ARGUMENTS];

/* The tracks come last. Each axis is a length and a stride for each of them. */
static void call_fill(uint64_t argument_count) {
    enum { RECIPE, SWITCHED, SEED, SHIFT, FORMATS, AXES, TRACKS };
    const int tracks = argument_count - TRACKS;
    fill_job job = {.kernels = kernels, .recipe = RECIPES + a[RECIPE], .shift = a[SHIFT]};
    source_open(&job.source, PHILOX, &a[SEED]);
    memcpy(job.start, a + TRACKS, 8 * tracks);
    memcpy(job.format, POINTER(FORMATS), sizes[FORMATS]);
    job.axis_count = sizes[AXES] / 8 / (1 + tracks);
    for (int i = 0; i < job.axis_count; i++)
        memcpy(&job.axes[i], (int64_t *)POINTER(AXES) + i * (1 + tracks), 8 * (1 + tracks));
    if (job.recipe->vector) job.axis_count--;
    settle_job(&job, a[SWITCHED]);
    int64_t count = 1;
    for (int i = 0; i < job.axis_count; i++) count *= job.axes[i].length;
    const tiling tiles = plan_tiles(&job);
    if (tiles.count == 0) fill(&job, 0, count);
    for (int64_t number = 0; number < tiles.count; number++) fill_tile(&job, &tiles, number);
}

static bool call_categorical(void) {
    static double sums[CLASS_WINDOW + GRANULE];
    logit_row row = {kernels, POINTER(0), {'f', a[1]}, a[1], sizes[0] / a[1], sums};
    if (!weigh_row(&row)) return false;
    pick_classes(&row, POINTER(2), 8, sizes[2] / 8);
    return true;
}

static uint64_t call(uint64_t function, uint64_t argument_count) {
    word_source source;
    word_place place = {kernels, stream.source, stream.at, stream.cursor};
    switch (function) {
    case ISA_NAME:
        if (!supported_kernels(a[0])) return false;
        strncpy(POINTER(1), supported_kernels(a[0])->name, sizes[1]);
        return true;
    case USE_ISA: kernels = supported_kernels(a[0]); return 0;
    case ROUND_UPWARD: return fesetround(a[0] ? FE_UPWARD : FE_TONEAREST);
    case FILL: call_fill(argument_count); return 0;
    case PERMUTE:
        source_open(&source, PHILOX, &a[0]);
        permute(kernels, &source, a[1], a[2], (permuted_positions){a[3], a[4], NULL}, sizes[5] / 8, POINTER(5));
        return 0;
    case EXPONENTIATE: exponentiate_exactly(kernels, sizes[0] / 8, POINTER(0)); return 0;
    case CATEGORICAL: return call_categorical();
    case STREAM_OPEN:
        stream_open(&stream, kernels_amid_scalar_code(kernels), a[0], a[1]);
        stream_seek(&stream, a[2], a[3]);
        return 0;
    case STREAM_NEXT32: return stream_next32(&stream);
    case STREAM_NEXT64: return stream_next64(&stream);
    case STREAM_NEXT_DOUBLE: *(double *)POINTER(0) = stream_next_double(&stream); return 0;
    case INTEGERS: draw_integers(&place, a[0], a[1], a[2], a[3], POINTER(4)); return 0;
    case SHUFFLE: deal(&place, &(deck_list){POINTER(0), a[1], a[1], a[2], 1}, a[2]); return 0;
    }
    abort();
}

static void receive(void *to, size_t size) {
    if (fread(to, 1, size, stdin) != size) exit(ferror(stdin));
}

int main(void) {
    for (;;) {
        uint64_t function, count;
        char *buffers[MAX_ARGUMENTS];
        receive(&function, 8);
        receive(&count, 8);
        for (size_t i = 0; i < count; i++) {
            receive(&sizes[i], 8);
            receive(&a[i], 8);
            if (sizes[i] == 0) continue;
            buffers[i] = malloc(sizes[i]);
            receive(buffers[i], sizes[i]);
            a[i] += (uintptr_t)buffers[i];
        }
        const uint64_t result = call(function, count);
        fwrite(&result, 8, 1, stdout);
        for (size_t i = 0; i < count; i++) {
            if (sizes[i] == 0) continue;
            fwrite(buffers[i], 1, sizes[i], stdout);
            free(buffers[i]);
        }
        fflush(stdout);
    }
}
