/* Walks a job's axes twice for each batch: to read its elements, and to write their results. */
#include "formula_fill.h"

#include "preparation.h"

static void fill_one_by_one(const fill_job *job, int64_t begin, int64_t end) {
    const recipe *r = job->recipe;
    cursor c;
    for (cursor_start(&c, job, begin); begin < end; begin++, cursor_step(&c, job, 1)) {
        uint64_t values[TRACK_COUNT];
        memcpy(values, c.at, sizeof values);
        for (int t = OFFSET; t < OPERAND + r->operand_count; t++)
            if (is_array(job, t)) read_track(job, t, c.at[t], 1, values + t);
        const block_counter origin = {job->block, values[OFFSET]};
        const uint64_t result = r->draw(&job->source, origin, values[INDEX], values + OPERAND);
        job->kernels->write_items(r->format, r->saturates, &result, 1, (char *)(uintptr_t)c.at[OUT],
                                  r->format.size);
    }
}

static frame read_batch(machine *m, cursor *c, int64_t count, column offsets) {
    const fill_job *job = m->job;
    const int64_t *stride = job->axes[job->axis_count - 1].stride;
    const bool is_run = stride[INDEX] == 1 && stride[OFFSET] == 0 && count <= left_in_row(c, job);
    const int tracks = OPERAND + job->recipe->operand_count;
    uint64_t *copies[TRACK_COUNT] = {0}, *indices = take_room(m, count);
    for (int t = OFFSET; t < tracks; t++) {
        if (!is_array(job, t)) continue;
        uint64_t *data = column_in_place(job, c, t, count);
        if (!data) data = copies[t] = take_room(m, count);
        *(t == OFFSET ? &offsets : &m->columns[t - OPERAND]) = (column){data, SIZE_MAX};
    }
    for (int64_t filled = 0, part; filled < count; filled += part) {
        part = smaller(count - filled, left_in_row(c, job));
        const uint64_t start = c->at[INDEX], step = stride[INDEX];
        for (int64_t i = 0; i < (is_run ? 1 : part); i++) indices[filled + i] = start + i * step;
        for (int t = OFFSET; t < tracks; t++)
            if (copies[t]) read_track(job, t, c->at[t], part, copies[t] + filled);
        cursor_step(c, job, part);
    }
    for (int t = OFFSET; t < tracks; t++)
        if (copies[t]) pad_group(copies[t], count);
    return (frame){count, is_run, {indices, SIZE_MAX}, offsets, 0};
}

static void write_batch(const fill_job *job, cursor *c, int64_t count, const uint64_t *results) {
    for (int64_t done = 0, part; done < count; done += part) {
        part = smaller(count - done, left_in_row(c, job));
        job->kernels->write_items(job->recipe->format, job->recipe->saturates, results + done, part,
                                  (char *)(uintptr_t)c->at[OUT], job->axes[job->axis_count - 1].stride[OUT]);
        cursor_step(c, job, part);
    }
}

static __attribute__((noinline)) void fill_in_batches(const fill_job *job, int64_t begin, int64_t end) {
    machine *m = end - begin > FEW_ELEMENTS ? prepared_machine(job, end - begin) : NULL;
    if (!m) return fill_one_by_one(job, begin, end);
    uint64_t offset = job->start[OFFSET], *const room = m->free;
    cursor reader, writer;
    cursor_start(&reader, job, begin);
    cursor_start(&writer, job, begin);
    for (int64_t count; (count = smaller(end - begin, FORMULA_BATCH)) > 0; begin += count) {
        /* A long row ends its batch, so that the next one is a run. */
        const int64_t row = left_in_row(&reader, job);
        if (job->axes[job->axis_count - 1].length >= FORMULA_BATCH / 2) count = smaller(count, row);
        const frame f = read_batch(m, &reader, count, (column){&offset, 0});
        m->output = writer.at[OUT];
        for (int t = OPERAND + job->recipe->operand_count - 1; t >= OPERAND; t--)
            if (is_array(job, t)) m->input = reader.at[t];
        write_batch(job, &writer, count, run_program(m, &f).data);
        m->free = room;
    }
    keep_machine(m);
}

void fill_by_formula(const fill_job *job, int64_t begin, int64_t end) {
    const recipe *r = job->recipe;
    if (end > 1 || job->has_arrays || is_array(job, OFFSET)) return fill_in_batches(job, begin, end);
    /* A lone value is what a loop in Python asks for, and needs no cursor. */
    const block_counter origin = {job->block, job->start[OFFSET]};
    const uint64_t result = r->draw(&job->source, origin, job->start[INDEX], job->start + OPERAND);
    char *out = (char *)(uintptr_t)job->start[OUT];
    if (r->format.size == 8 && (r->format.kind == 'f' || result <= INT64_MAX)) memcpy(out, &result, 8);
    else job->kernels->write_items(r->format, r->saturates, &result, 1, out, r->format.size);
}
