#include "splits.h"

#include "float_mode.h"
#include "rows.h"

/* How far from 1 rounding can leave a sum of chances. Normalising them errs more with each class. */
static double rounding_of(const fill_job *job) {
    const item_format format = job->format[vector_track(job)];
    const bool is_narrow = format.kind == 'B' || (format.kind == 'f' && format.size <= 4);
    const double least = !is_narrow ? 0x1p-50 : format.kind == 'B' ? 0x1p-7 : format.size == 4 ? 0x1p-21 : 0x1p-10;
    const double summed = classes_of(job)->length * (is_narrow ? 0x1p-24 : 0x1p-53);
    return summed < least ? least : summed < 0x1p-7 ? summed : 0x1p-7;
}

/* Kahan's sums of several rows at once, since each is a long chain of dependent additions. */
enum { CHAINS = 8 };

typedef struct {
    double sum[CHAINS], lost[CHAINS];
} careful_sums;

static inline void add_classes(careful_sums *s, const real *values, int64_t rows, int64_t row_stride, int64_t count) {
    for (int64_t c = 0; c < count; c++)
        _Pragma("GCC unroll 1") for (int64_t r = 0; r < rows; r++) {
            const double term = values[r * row_stride + c] - s->lost[r], next = s->sum[r] + term;
            s->lost[r] = (next - s->sum[r]) - term, s->sum[r] = next;
        }
}

void check_sums(const fill_job *job, int64_t begin, int64_t end, uint64_t *flags) {
    const int track = vector_track(job);
    const int64_t classes = classes_of(job)->length;
    const double rounding = rounding_of(job);
    const double allowed = rounding > 1e-12 ? rounding : 1e-12; /* NumPy allows this much */
    const bool reads_together = classes <= GRANULE && rows_join(classes_of(job) - 1, classes_of(job), track);
    float_mode mode = enter_ieee_mode();
    real part[CHAINS * GRANULE];
    cursor c;
    cursor_start(&c, job, begin);
    for (int64_t rows; begin < end; begin += rows, cursor_step(&c, job, rows)) {
        rows = reads_together ? smaller(smaller(end - begin, left_in_row(&c, job)), CHAINS) : 1;
        careful_sums s = {{0}, {0}};
        for (int64_t done = 0; done < classes - 1 && !is_interrupted(job->interruption, GRANULE); done += GRANULE) {
            read_classes(job, c.at[track], done, rows * smaller(classes - done, GRANULE), part);
            add_classes(&s, part, rows, classes, smaller(classes - 1 - done, GRANULE));
        }
        for (int64_t r = 0; r < rows; r++)
            if (s.sum[r] - 1 > allowed) __atomic_fetch_or(flags, EXCESS_FLAG, __ATOMIC_RELAXED);
    }
    leave_ieee_mode(mode);
}

/* Gives each row's last class what the others leave, unless rounding explains the difference. */
static void complete_rows(const fill_job *job, int64_t rows, real *chances) {
    const int64_t classes = classes_of(job)->length;
    const double rounding = rounding_of(job);
    for (int64_t part; (part = smaller(rows, CHAINS)); rows -= part, chances += part * classes) {
        careful_sums s = {{0}, {0}};
        FOR_EACH_STRETCH(job, classes - 1) add_classes(&s, chances + start, part, classes, length);
        if (is_interrupted(job->interruption, 0)) return;
        for (int64_t r = 0; r < part; r++) {
            real *last = chances + (r + 1) * classes - 1;
            const double rest = 1 - s.sum[r];
            if (__builtin_fabs(rest - *last) > rounding) *last = rest > 0 ? rest : 0;
        }
    }
}

/* `right` starts as the rows' vectors. */
static void weigh_rows(const fill_job *job, int64_t rows, real *left, real *right) {
    const int64_t classes = classes_of(job)->length, count = rows * classes;
    if (job->recipe->sums_to_one) complete_rows(job, rows, right);
    for (int64_t span = 1; span < classes; span *= 2)
        for (int64_t j = span; j < classes && !is_interrupted(job->interruption, 1); j += 2 * span)
            for (int64_t i = j; i < count; i += classes) left[i] = right[i - span], right[i - span] += right[i];
}

void weigh_trees(const fill_job *job, int64_t rows, double *left, double *right) {
    const int64_t classes = classes_of(job)->length;
    float_mode mode = enter_ieee_mode();
    cursor c;
    for (cursor_start(&c, job, 0); rows--; left += classes, right += classes, cursor_step(&c, job, 1)) {
        read_classes(job, c.at[vector_track(job)], 0, classes, right);
        left[0] = 0;
        weigh_rows(job, 1, left, right);
    }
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
    interruption *const watch = t->job->interruption;
    size_t listed = 0;
    for (int64_t r = 0; r < t->rows; r++) {
        for (int64_t j = span; j < classes && !is_interrupted(watch, 1); j += 2 * span) {
            const uint64_t count = t->elements[COUNTS][r * classes + j - span];
            lists[COUNTS][listed] = count, lists[PLACES][listed] = r * classes + j;
            lists[LEFTS][listed] = t->elements[LEFTS][r * tree_stride + j];
            lists[RIGHTS][listed] = t->elements[RIGHTS][r * tree_stride + j];
            lists[INDICES][listed] = t->indices[r] + j, lists[OFFSETS][listed] = t->offsets[r];
            if ((listed += count != 0) == FORMULA_BATCH) split_listed(t, listed, span), listed = 0;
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
        if (tree_stride || row == begin) {
            read_vectors(&t, tree_stride ? t.rows : 1, (real *)t.elements[RIGHTS]);
            weigh_rows(job, tree_stride ? t.rows : 1, (real *)t.elements[LEFTS], (real *)t.elements[RIGHTS]);
        }
        FOR_EACH_STRETCH(job, t.rows * classes) memset(t.elements[COUNTS] + start, 0, length * sizeof(uint64_t));
        for (int64_t r = 0; r < t.rows; r++) t.elements[COUNTS][r * classes] = t.counts[r];
        for (int64_t span = root; span; span /= 2) split_level(&t, span, tree_stride);
        if (is_interrupted(job->interruption, 0)) break;
        write_rows(&t, t.elements[COUNTS]);
    }
    close_rows(&t);
    return true;
}
