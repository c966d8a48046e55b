#include "shares.h"

#include "rows.h"

/* With this many rows in a tile, a set-up for each class costs less than one for each element. */
enum { MANY_ROWS = 256 };

static bool are_all_equal(const uint64_t *values, int64_t count) {
    return memcmp(values, values + 1, (count - 1) * sizeof *values) == 0;
}

static bool is_one_run(const row_tile *t) {
    bool joined = true;
    for (int64_t r = 1; r < t->rows; r++)
        joined &= (t->indices[r] == t->indices[r - 1] + t->classes->length) & (t->offsets[r] == t->offsets[0]);
    return joined;
}

static void draw_masses(row_tile *t, column parameters, uint64_t *masses) {
    const int64_t classes = t->classes->length, count = t->rows * classes;
    uint64_t *indices = t->lists[0], *offsets = t->lists[1];
    const bool is_run = is_one_run(t);
    for (int64_t r = 0; !is_run && r < t->rows; r++)
        for (int64_t c = 0; c < classes; c++)
            indices[r * classes + c] = t->indices[r] + c, offsets[r * classes + c] = t->offsets[r];
    for (int64_t done = 0; done < count; done += FORMULA_BATCH) {
        if (is_run) indices[0] = t->indices[0] + done, offsets[0] = t->offsets[0];
        const frame f = {smaller(count - done, FORMULA_BATCH), is_run, {indices, SIZE_MAX},
                         {offsets, is_run ? 0 : SIZE_MAX}, 0};
        const column own = {parameters.data + (done & parameters.mask), parameters.mask};
        draw_part(t, 0, &f, &own, masses + done);
    }
}

/* When all rows have the same parameters, a class's masses share their set-up and most branches. */
static void draw_masses_by_class(row_tile *t, uint64_t *parameters, uint64_t *masses) {
    const int64_t rows = t->rows, classes = t->classes->length;
    uint64_t *indices = t->lists[0], *offsets = t->lists[1], *own = t->lists[2];
    memcpy(offsets, t->offsets, rows * sizeof *offsets);
    pad_group(offsets, rows);
    const frame f = {rows, false, {indices, SIZE_MAX}, {offsets, are_all_equal(offsets, rows) ? 0 : SIZE_MAX}, 0};
    for (int64_t c = 0; c < classes; c++) {
        for (int64_t r = 0; r < rows; r++) indices[r] = t->indices[r] + c;
        draw_part(t, 0, &f, &(column){parameters + c, 0}, own);
        for (int64_t r = 0; r < rows; r++) masses[r * classes + c] = own[r];
    }
}

/* In a row with no negative mass, the largest is given as 0, which leaves the masses as they are. */
static void weigh_masses(row_tile *t, real *masses, real *largest) {
    const int64_t classes = t->classes->length, count = t->rows * classes;
    for (int64_t start = 0; start < count; start += classes) {
        double least = masses[start], most = least;
        for (int64_t i = start; i < start + classes; i++) {
            least = masses[i] < least ? masses[i] : least;
            most = masses[i] > most ? masses[i] : most;
        }
        for (int64_t i = start; i < start + classes; i++) largest[i] = least < 0 ? most : 0;
    }
    for (int64_t done = 0; done < count; done += FORMULA_BATCH) {
        const frame f = {smaller(count - done, FORMULA_BATCH), true, {t->indices, 0}, {t->offsets, 0}, 0};
        const column operands[] = {{(uint64_t *)masses + done, SIZE_MAX}, {(uint64_t *)largest + done, SIZE_MAX}};
        draw_part(t, 1, &f, operands, operands[0].data);
    }
}

INLINE void divide_sized(real *weights, int64_t rows, const int64_t classes) {
    for (; rows--; weights += classes) {
        double total = 0;
        for (int64_t c = 0; c < classes; c++) total += weights[c];
        total = total > 0 ? total : 1;
        for (int64_t c = 0; c < classes; c++) weights[c] /= total;
    }
}

static void divide_by_totals(real *weights, int64_t rows, int64_t classes) {
    switch (classes) {
    case 2: divide_sized(weights, rows, 2); break;
    case 3: divide_sized(weights, rows, 3); break;
    case 4: divide_sized(weights, rows, 4); break;
    default: divide_sized(weights, rows, classes);
    }
}

bool fill_shares(const fill_job *job, int64_t begin, int64_t end) {
    row_tile t;
    if (!open_rows(&t, job, begin, end, 3)) return false;
    uint64_t *parameters = t.elements[0], *masses = t.elements[1];
    for (int64_t row = begin; row < end; row += t.rows) {
        read_rows(&t, end - row);
        if (rows_differ(job) || row == begin) read_vectors(&t, t.rows, (real *)parameters);
        if (is_interrupted(job->interruption, 0)) break;
        const bool is_symmetric = !rows_differ(job) && are_all_equal(parameters, t.classes->length);
        if (!rows_differ(job) && !is_symmetric && t.rows >= MANY_ROWS) draw_masses_by_class(&t, parameters, masses);
        else draw_masses(&t, (column){parameters, is_symmetric ? 0 : SIZE_MAX}, masses);
        if (is_interrupted(job->interruption, 0)) break;
        uint64_t signs = 0;
        for (int64_t i = 0; i < t.rows * t.classes->length; i++) signs |= masses[i];
        if (signs >> 63) weigh_masses(&t, (real *)masses, (real *)t.elements[2]);
        divide_by_totals((real *)masses, t.rows, t.classes->length);
        write_rows(&t, masses);
    }
    close_rows(&t);
    return true;
}
