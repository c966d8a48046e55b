#include "splits.h"

#include "float_mode.h"
#include "rows.h"

/* How far from 1 the rounding of their type can leave a sum of chances. */
static double rounding_of(item_format format) {
    if (format.kind == 'B') return 0x1p-7;
    return format.kind != 'f' || format.size > 4 ? 0x1p-50 : format.size == 4 ? 0x1p-21 : 0x1p-10;
}

/* Kahan's sum of all but the last class. */
static double sum_before_last(const fill_job *job, uint64_t row) {
    const int64_t count = classes_of(job)->length - 1;
    real part[GRANULE];
    double sum = 0, lost = 0;
    for (int64_t done = 0; done < count; done += GRANULE) {
        const int64_t length = smaller(count - done, GRANULE);
        read_classes(job, row, done, length, part);
        for (int64_t c = 0; c < length; c++) {
            const double term = part[c] - lost, next = sum + term;
            lost = (next - sum) - term, sum = next;
        }
    }
    return sum;
}

void check_sums(const fill_job *job, int64_t begin, int64_t end, uint64_t *flags) {
    const double rounding = rounding_of(job->format[vector_track(job)]);
    const double allowed = rounding > 1e-12 ? rounding : 1e-12; /* NumPy allows this much */
    float_mode mode = enter_ieee_mode();
    cursor c;
    for (cursor_start(&c, job, begin); begin < end; begin++, cursor_step(&c, job, 1))
        if (sum_before_last(job, c.at[vector_track(job)]) - 1 > allowed)
            __atomic_fetch_or(flags, EXCESS_FLAG, __ATOMIC_RELAXED);
    leave_ieee_mode(mode);
}

static void weigh_tree(const fill_job *job, uint64_t row, real *left, real *right) {
    const int64_t classes = classes_of(job)->length;
    read_classes(job, row, 0, classes, right);
    if (job->recipe->sums_to_one) {
        const double rest = 1 - sum_before_last(job, row);
        if (__builtin_fabs(rest - right[classes - 1]) > rounding_of(job->format[vector_track(job)]))
            right[classes - 1] = rest > 0 ? rest : 0;
    }
    left[0] = 0;
    for (int64_t span = 1; span < classes; span *= 2)
        for (int64_t j = span; j < classes; j += 2 * span) left[j] = right[j - span], right[j - span] += right[j];
}

void weigh_trees(const fill_job *job, int64_t rows, double *left, double *right) {
    const int64_t classes = classes_of(job)->length;
    float_mode mode = enter_ieee_mode();
    cursor c;
    for (cursor_start(&c, job, 0); rows--; left += classes, right += classes, cursor_step(&c, job, 1))
        weigh_tree(job, c.at[vector_track(job)], left, right);
    leave_ieee_mode(mode);
}

enum { COUNTS, LEFTS, RIGHTS, INDICES, OFFSETS, PLACES };

static void split_listed(row_tile *t, size_t count, int64_t span) {
    uint64_t *const *lists = t->lists, *counts = t->elements[COUNTS];
    const frame f = {count, false, {lists[INDICES], SIZE_MAX}, {lists[OFFSETS], SIZE_MAX}, 0};
    const column operands[] = {{lists[COUNTS], SIZE_MAX}, {lists[LEFTS], SIZE_MAX}, {lists[RIGHTS], SIZE_MAX}};
    draw_part(t, 0, &f, operands, lists[LEFTS]);
    for (size_t i = 0; i < count; i++) {
        counts[lists[PLACES][i] - span] = lists[LEFTS][i];
        counts[lists[PLACES][i]] = lists[COUNTS][i] - lists[LEFTS][i];
    }
}

/* Splits at every node of one level. A count of 0 needs no draw. */
static void split_level(row_tile *t, int64_t span, int64_t tree_stride) {
    const int64_t classes = t->classes->length;
    uint64_t *const *lists = t->lists;
    size_t listed = 0;
    for (int64_t r = 0; r < t->rows; r++) {
        for (int64_t j = span; j < classes; j += 2 * span) {
            const uint64_t count = t->elements[COUNTS][r * classes + j - span];
            if (!count) continue;
            lists[COUNTS][listed] = count, lists[PLACES][listed] = r * classes + j;
            lists[LEFTS][listed] = t->elements[LEFTS][r * tree_stride + j];
            lists[RIGHTS][listed] = t->elements[RIGHTS][r * tree_stride + j];
            lists[INDICES][listed] = t->indices[r] + j, lists[OFFSETS][listed] = t->offsets[r];
            if (++listed == FORMULA_BATCH) split_listed(t, listed, span), listed = 0;
        }
    }
    split_listed(t, listed, span);
}

bool fill_splits(const fill_job *job, int64_t begin, int64_t end) {
    row_tile t;
    if (!open_rows(&t, job, begin, end, 3)) return false;
    const int64_t classes = t.classes->length, tree_stride = rows_differ(job) ? classes : 0;
    int64_t root = 1;
    while (2 * root < classes) root *= 2;
    for (int64_t row = begin; row < end; row += t.rows) {
        read_rows(&t, end - row);
        for (int64_t r = 0; r < (tree_stride ? t.rows : row == begin); r++)
            weigh_tree(job, t.vectors[r], (real *)t.elements[LEFTS] + r * classes,
                       (real *)t.elements[RIGHTS] + r * classes);
        memset(t.elements[COUNTS], 0, t.rows * classes * sizeof(uint64_t));
        for (int64_t r = 0; r < t.rows; r++) t.elements[COUNTS][r * classes] = t.counts[r];
        for (int64_t span = root; span; span /= 2) split_level(&t, span, tree_stride);
        write_rows(&t, t.elements[COUNTS]);
    }
    close_rows(&t);
    return true;
}
