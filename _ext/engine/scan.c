#include "scan.h"

#include "float_mode.h"

enum { SCAN_BATCH = 256, FEW_TO_SCAN = 1 << 16 };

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
    const int tracks = OPERAND + job->recipe->operand_count;
    for (int t = OFFSET; t < tracks; t++) {
        uint64_t *data = column_in_place(job, &s->cursor, t, count);
        s->tracks[t].data = data ? data : s->values[t - OFFSET];
    }
    for (int64_t filled = 0, part; filled < count; filled += part) {
        part = smaller(count - filled, left_in_row(&s->cursor, job));
        for (int t = OFFSET; t < tracks; t++) {
            if (!is_array(job, t) || s->tracks[t].data != s->values[t - OFFSET]) continue;
            read_track(job, t, s->cursor.at[t], part, s->tracks[t].data + filled);
            if (filled + part == count) pad_group(s->tracks[t].data, count);
        }
        cursor_step(&s->cursor, job, part);
    }
    uint64_t *const outputs[2] = {s->outputs[0], s->outputs[1]};
    if (stage != NO_STAGE) apply_stage(job->kernels, stage, count, s->tracks + OPERAND, outputs);
}

bool plan_scan(const fill_job *job, bool by_rows, fill_job *scan) {
    const recipe *r = job->recipe;
    const int end = OPERAND + r->operand_count, first = by_rows ? end - 1 : OPERAND + r->adds;
    int64_t count = 1, largest = 1, own[TRACK_COUNT];
    memcpy(scan, job, offsetof(fill_job, axes));
    scan->axis_count = 0, scan->format[OFFSET].size = 0;
    if (r->adds) scan->format[OPERAND].size = 0;
    for (int t = first; t < end; t++) own[t] = 1;
    for (int a = 0; a < job->axis_count + (r->vector && !by_rows); a++) {
        bool moves = false;
        for (int t = first; t < end; t++) {
            if (is_array(job, t) && job->axes[a].length == 0) return false;
            if (!job->axes[a].stride[t]) continue;
            moves = true, own[t] *= job->axes[a].length;
            if (own[t] > largest) largest = own[t];
        }
        if (moves) scan->axes[scan->axis_count++] = job->axes[a], count *= job->axes[a].length;
    }
    if (scan->axis_count == 0) scan->axes[scan->axis_count++] = (fill_axis){1};
    if (by_rows) scan->axes[scan->axis_count] = job->axes[job->axis_count];
    for (int a = scan->axis_count - 1; a > 0; a--) {
        fill_axis *columns = scan->axes + a, *rows = columns - 1;
        bool joins = !by_rows;
        for (int t = first; t < end; t++) joins &= rows_join(rows, columns, t);
        if (!joins) break;
        columns->length *= rows->length, *rows = *columns, scan->axis_count--;
    }
    return count <= FEW_TO_SCAN || count <= largest;
}

/* A limit's bits are below 2^63, unless it takes every value. */
static uint64_t check_limit(bit_range limit, const uint64_t *values, int64_t count) {
    uint64_t outside = 0;
    if (limit.highest == UINT64_MAX) return 0;
    for (int64_t i = 0; i < count; i++) outside |= (values[i] - limit.lowest) | (limit.highest - values[i]) | values[i];
    return outside & LIMIT_FLAG;
}

static __attribute__((noinline)) uint64_t check_arrays(const fill_job *job, int64_t begin, int64_t end) {
    scan s;
    scan_start(&s, job, begin);
    uint64_t flags = 0;
    for (int64_t count; (count = smaller(end - begin, SCAN_BATCH)) > 0; begin += count) {
        scan_batch(&s, job, count, job->recipe->check_stage);
        for (int64_t i = 0; i < count; i++) flags |= s.outputs[0][i];
        for (int n = 0; job->limits && n < job->recipe->operand_count; n++)
            if (is_array(job, OPERAND + n)) flags |= check_limit(job->limits[n], s.tracks[OPERAND + n].data, count);
    }
    return flags;
}

void check_operands(const fill_job *job, int64_t begin, int64_t end, uint64_t *flags) {
    uint64_t found = 0;
    for (int n = 0; job->limits && n < job->recipe->operand_count; n++)
        if (!is_array(job, OPERAND + n)) found |= check_limit(job->limits[n], job->start + OPERAND + n, 1);
    float_mode mode = enter_ieee_mode();
    found |= has_array_operands(job) ? check_arrays(job, begin, end) : job->recipe->check(job->start + OPERAND);
    leave_ieee_mode(mode);
    if (found) __atomic_fetch_or(flags, found, __ATOMIC_RELAXED);
}

void convert_operands(const fill_job *job, int64_t count, int number, int size, char *to) {
    const int stage = number < 0 ? NO_STAGE : job->recipe->setup_stage;
    float_mode mode = enter_ieee_mode();
    scan s;
    scan_start(&s, job, 0);
    const column *own = &s.tracks[number < 0 ? OFFSET : OPERAND + number];
    for (int64_t part; (part = smaller(count, SCAN_BATCH)) > 0; count -= part, to += part * size) {
        scan_batch(&s, job, part, stage);
        const uint64_t *values = stage != NO_STAGE ? s.outputs[number] : own->data;
        job->kernels->write_items((item_format){'u', size, false}, false, values, part, to, size);
    }
    leave_ieee_mode(mode);
}
