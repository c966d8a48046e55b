#include "rows.h"

#include <stdlib.h>

#include "preparation.h"

bool open_rows(row_tile *t, const fill_job *job, int64_t begin, int64_t end, int arrays) {
    const int64_t classes = classes_of(job)->length;
    const int64_t rows = smaller(end - begin, classes < FORMULA_BATCH ? FORMULA_BATCH / classes : 1);
    const size_t elements = in_groups(rows * classes), list = in_groups(smaller(rows * classes, FORMULA_BATCH));
    const size_t lists = sizeof t->lists / sizeof *t->lists;
    uint64_t *room = malloc((4 * rows + arrays * elements + lists * list) * sizeof *room);
    if (!room) return false;
    t->job = job, t->classes = classes_of(job), t->most_rows = rows;
    t->machines[0] = t->machines[1] = NULL;
    t->indices = room, t->offsets = room + rows, t->vectors = room + 2 * rows, t->counts = room + 3 * rows;
    room += 4 * rows;
    for (int n = 0; n < arrays; n++, room += elements) t->elements[n] = room;
    for (size_t n = 0; n < lists; n++, room += list) t->lists[n] = room;
    cursor_start(&t->reader, job, begin);
    cursor_start(&t->writer, job, begin);
    return true;
}

void close_rows(row_tile *t) {
    free(t->indices);
    free_machine(t->machines[0]);
    free_machine(t->machines[1]);
}

static void count_up(uint64_t start, int64_t step, int64_t count, uint64_t *values) {
    for (int64_t r = 0; r < count; r++, start += step) values[r] = start;
}

static void read_for_rows(const row_tile *t, int track, int64_t count, uint64_t *values) {
    if (is_array(t->job, track)) read_track(t->job, track, t->reader.at[track], count, values);
    else count_up(t->reader.at[track], 0, count, values);
}

void read_rows(row_tile *t, int64_t left) {
    const fill_job *job = t->job;
    const int64_t *stride = job->axes[job->axis_count - 1].stride;
    const int vector = vector_track(job);
    t->rows = smaller(left, t->most_rows);
    for (int64_t done = 0, part; done < t->rows; done += part) {
        part = smaller(t->rows - done, left_in_row(&t->reader, job));
        count_up(t->reader.at[INDEX], stride[INDEX], part, t->indices + done);
        count_up(t->reader.at[vector], stride[vector], part, t->vectors + done);
        read_for_rows(t, OFFSET, part, t->offsets + done);
        if (vector > OPERAND) read_for_rows(t, OPERAND, part, t->counts + done);
        cursor_step(&t->reader, job, part);
    }
}

void read_vectors(const row_tile *t, int64_t rows, real *values) {
    const int64_t classes = t->classes->length;
    const bool joined = t->job->axis_count == 1 && rows_join(t->classes - 1, t->classes, vector_track(t->job));
    for (int64_t r = 0; r < (joined ? 1 : rows); r++)
        FOR_EACH_STRETCH(t->job, joined ? rows * classes : classes)
            read_classes(t->job, t->vectors[r], start, length, values + r * classes + start);
}

void write_rows(row_tile *t, const uint64_t *values) {
    const fill_job *job = t->job;
    const bool joined = rows_join(t->classes - 1, t->classes, OUT);
    for (int64_t done = 0, part; done < t->rows; done += part) {
        part = joined ? smaller(t->rows - done, left_in_row(&t->writer, job)) : 1;
        const int64_t stride = t->classes->stride[OUT];
        FOR_EACH_STRETCH(job, part * t->classes->length)
            job->kernels->write_items(job->recipe->format, true, values + done * t->classes->length + start, length,
                                      (char *)(uintptr_t)t->writer.at[OUT] + start * stride, stride);
        cursor_step(&t->writer, job, part);
    }
}

void draw_part(row_tile *t, int number, const frame *f, const column *operands, uint64_t *results) {
    const recipe *part = t->job->recipe->parts[number];
    if (is_interrupted(t->job->interruption, f->count)) return;
    if (f->count > FEW_ELEMENTS && !t->machines[number]) {
        const int64_t most = smaller(t->most_rows * t->classes->length, FORMULA_BATCH);
        t->machines[number] = new_machine(t->job, part->program, most);
    }
    machine *m = f->count > FEW_ELEMENTS ? t->machines[number] : NULL;
    for (size_t i = 0; !m && i < f->count; i++) {
        uint64_t own[MOST_OPERANDS];
        for (int n = 0; n < part->operand_count; n++) own[n] = operands[n].data[i & operands[n].mask];
        const block_counter origin = {t->job->block, f->offsets.data[i & f->offsets.mask]};
        results[i] = part->draw(&t->job->source, origin, index_at(f, i), own);
    }
    if (!m) return;
    uint64_t *const room = m->free;
    for (int n = 0; n < part->operand_count; n++) {
        if (operands[n].mask) pad_group(operands[n].data, f->count), m->columns[n] = operands[n];
        else share_operand(m, n, operands[n].data[0]);
    }
    memcpy(results, run_program(m, f).data, f->count * sizeof *results);
    m->free = room;
}
