#include "scan.h"

#include "float_mode.h"

enum { SCAN_BATCH = 256 };

typedef struct {
    cursor cursor;
    column tracks[TRACK_COUNT];
    ALIGNED uint64_t values[TRACK_COUNT - OFFSET][SCAN_BATCH], outputs[2][SCAN_BATCH];
} scan;

static void scan_start(scan *s, const fill_job *job, int64_t begin) {
    cursor_start(&s->cursor, job, begin);
    for (int t = OFFSET; t < OPERAND + job->recipe->operand_count; t++) {
        uint64_t *room = s->values[t - OFFSET];
        s->tracks[t] = is_array(job, t) ? (column){room, SIZE_MAX} : shared_column(room, job->start[t]);
    }
}

static void scan_batch(scan *s, const fill_job *job, int64_t count, int stage) {
    for (int64_t filled = 0, part; filled < count; filled += part) {
        part = smaller(count - filled, left_in_row(&s->cursor, job));
        for (int t = OFFSET; t < OPERAND + job->recipe->operand_count; t++) {
            if (!is_array(job, t)) continue;
            read_track(job, t, s->cursor.at[t], part, s->tracks[t].data + filled);
            if (filled + part == count) pad_group(s->tracks[t].data, count);
        }
        cursor_step(&s->cursor, job, part);
    }
    uint64_t *const outputs[2] = {s->outputs[0], s->outputs[1]};
    if (stage != NO_STAGE) job->kernels->stages[stage](count, s->tracks + OPERAND, outputs);
}

static uint64_t check_arrays(const fill_job *job, int64_t begin, int64_t end) {
    scan s;
    scan_start(&s, job, begin);
    uint64_t flags = 0;
    for (int64_t count; (count = smaller(end - begin, SCAN_BATCH)) > 0; begin += count) {
        scan_batch(&s, job, count, job->recipe->check_stage);
        for (int64_t i = 0; i < count; i++) flags |= s.outputs[0][i];
    }
    return flags;
}

void check_operands(const fill_job *job, int64_t begin, int64_t end, uint64_t *flags) {
    bool has_arrays = false;
    for (int n = 0; n < job->recipe->operand_count; n++) has_arrays |= is_array(job, OPERAND + n);
    float_mode mode = enter_ieee_mode();
    const uint64_t found =
        has_arrays ? check_arrays(job, begin, end) : job->recipe->check(job->start + OPERAND);
    leave_ieee_mode(mode);
    if (found) __atomic_fetch_or(flags, found, __ATOMIC_RELAXED);
}

void convert_operands(const fill_job *job, int64_t count, int number, int size, char *to) {
    const int stage = number < 0 ? NO_STAGE : job->recipe->setup_stage;
    float_mode mode = enter_ieee_mode();
    scan s;
    scan_start(&s, job, 0);
    const uint64_t *values = stage != NO_STAGE ? s.outputs[number]
                                               : s.tracks[number < 0 ? OFFSET : OPERAND + number].data;
    for (int64_t part; (part = smaller(count, SCAN_BATCH)) > 0; count -= part, to += part * size) {
        scan_batch(&s, job, part, stage);
        job->kernels->write_items((item_format){'u', size, false}, false, values, part, to, size);
    }
    leave_ieee_mode(mode);
}
