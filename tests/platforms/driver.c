/* Lets a test call the C engine in another process, which may be on an emulated processor.
 *
 * A call is 8-byte numbers on stdin: the function, the count of arguments, and for each argument
 * a size and a value. A size above 0 is followed by that many bytes, and the value is then a place
 * among them. The reply is the function's result, and then every argument's bytes. */
#include <fenv.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "fill.h"
#include "sampling.h"
#include "stream.h"
#include "tiles.h"

/* In the order of FUNCTIONS in driver.py. */
enum {
    ISA_NAME, USE_ISA, ROUND_UPWARD, FILL, PERMUTE, EXPONENTIATE, ACCUMULATE_WEIGHTS, PICK_CLASSES,
    STREAM_OPEN, STREAM_NEXT32, STREAM_NEXT64, STREAM_NEXT_DOUBLE, STREAM_DRAW, STREAM_INTEGERS,
    STREAM_SHUFFLE
};
enum { MAX_ARGUMENTS = 16 };

#define POINTER(n) ((void *)(uintptr_t)a[n])

static const kernel_table *kernels;
static word_stream stream;
static uint64_t a[MAX_ARGUMENTS], sizes[MAX_ARGUMENTS];

/* The operands come first. */
static void call_fill(void) {
    enum { AXES = OPERAND_COUNT, SEED, TRANSFORM, STORAGE, HAS_PARAMETERS, FIRST_IS_ADDEND };
    fill_job job = {.kernels = kernels,
                    .transform = a[TRANSFORM],
                    .storage = a[STORAGE],
                    .has_parameters = a[HAS_PARAMETERS],
                    .first_is_addend = a[FIRST_IS_ADDEND],
                    .axis_count = sizes[AXES] / sizeof(fill_axis)};
    philox_schedule(a[SEED], &job.key);
    for (int i = 0; i < OPERAND_COUNT; i++) job.start[i] = a[i], job.is_array[i] = sizes[i] > 0;
    memcpy(job.axes, POINTER(AXES), sizes[AXES]);
    int64_t count = 1;
    for (int i = 0; i < job.axis_count; i++) count *= job.axes[i].length;
    const tiling tiles = plan_tiles(&job);
    if (tiles.count == 0) fill(&job, 0, count);
    for (int64_t number = 0; number < tiles.count; number++) fill_tile(&job, &tiles, number);
}

static uint64_t call(uint64_t function) {
    switch (function) {
    case ISA_NAME:
        if (!supported_kernels(a[0])) return false;
        strncpy(POINTER(1), supported_kernels(a[0])->name, sizes[1]);
        return true;
    case USE_ISA: kernels = supported_kernels(a[0]); return 0;
    case ROUND_UPWARD: return fesetround(a[0] ? FE_UPWARD : FE_TONEAREST);
    case FILL: call_fill(); return 0;
    case PERMUTE: permute(kernels, a[0], a[1], a[2], a[3], a[4], sizes[5] / 8, POINTER(5)); return 0;
    case EXPONENTIATE: exponentiate_exactly(kernels, sizes[0] / 8, POINTER(0)); return 0;
    case ACCUMULATE_WEIGHTS: return accumulate_weights(kernels, POINTER(0), a[1], a[2], POINTER(3));
    case PICK_CLASSES: pick_classes(POINTER(0), a[1], POINTER(2), sizes[2] / 8, POINTER(3)); return 0;
    case STREAM_OPEN:
        stream_open(&stream, kernels, a[0], a[1]);
        stream_seek(&stream, a[2], a[3]);
        return 0;
    case STREAM_NEXT32: return stream_next32(&stream);
    case STREAM_NEXT64: return stream_next64(&stream);
    case STREAM_NEXT_DOUBLE: *(double *)POINTER(0) = stream_next_double(&stream); return 0;
    case STREAM_DRAW: stream_draw(&stream, a[0], POINTER(1), 0, a[2], POINTER(3)); return 0;
    case STREAM_INTEGERS: return stream_integers(&stream, a[0], a[1], a[2], a[3], a[3], POINTER(4));
    case STREAM_SHUFFLE: stream_shuffle(&stream, POINTER(0), a[1], a[1], a[2] - 1, 1); return 0;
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
        const uint64_t result = call(function);
        fwrite(&result, 8, 1, stdout);
        for (size_t i = 0; i < count; i++) {
            if (sizes[i] == 0) continue;
            fwrite(buffers[i], 1, sizes[i], stdout);
            free(buffers[i]);
        }
        fflush(stdout);
    }
}
