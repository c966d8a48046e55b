#include "machine.h"

typedef uint16_t place;

static void run_steps(machine *m, const formula_step *step, int length, const frame *f);

static uint8_t **kept_for(machine *m, const formula_step *step) {
    return m->kept + (step - m->program->steps);
}

static bool all_shared(const machine *m, const uint16_t *ids, int count) {
    for (int n = 0; n < count; n++)
        if (m->columns[ids[n]].mask) return false;
    return true;
}

static void run_stage(machine *m, const formula_step *step, const frame *f) {
    const bool once = step->kind == SETUP_STEP && all_shared(m, step->reads.ids, step->reads.count);
    column in[MOST_COLUMNS_A_STEP];
    uint64_t *out[MOST_COLUMNS_A_STEP];
    for (int n = 0; n < step->reads.count; n++) in[n] = m->columns[step->reads.ids[n]];
    for (int n = 0; n < step->writes.count; n++) {
        const int id = step->writes.ids[n];
        out[n] = once ? m->shared + id * GROUP : take_room(m, f->count);
        m->columns[id] = (column){out[n], once ? 0 : SIZE_MAX};
    }
    if (once && *kept_for(m, step)) return;
    /* Later stages read a shared column up to a whole group at a time. */
    if (once) m->kernels->stages[step->number](0, GROUP, in, out);
    else apply_stage(m->kernels, step->number, f->count, in, out);
    if (once) *kept_for(m, step) = (uint8_t *)out[0];
}

/* In a column of pairs, the first word is the low half. */
static void read_pairs(machine *m, const formula_step *step, const frame *f) {
    const fill_job *job = m->job;
    const uint64_t plane = step->number + f->turn * step->plane_stride;
    const uint64_t origin = job->block + (plane << PLANE_SHIFT), start = f->indices.data[0];
    const block_counter first = {origin + start / 2, f->offsets.data[0]};
    const size_t run_blocks = (start % 2 + f->count + 1) / 2;
    uint64_t *pairs = take_room(m, f->count);
    column *result = &m->columns[step->writes.ids[0]];
    *result = (column){pairs, SIZE_MAX};
    const bool are_few = f->count <= 2 * (size_t)job->kernels->vector_length;
    if (f->is_run && !are_few && longest_run(first.block) > (int64_t)run_blocks) {
        wanted_memory wanted = already_cached(pairs);
        if (m->output) wanted.second = m->output, m->output = 0;
        if (m->input) wanted.first = m->input, m->input = 0;
        cipher_of(job)->run[BITS_32](&job->source, first, run_blocks, pairs, wanted);
        result->data += start % 2;
        return;
    }
    const column indices = {f->indices.data, f->is_run ? 0 : SIZE_MAX};
    cipher_of(job)->pairs(&job->source, origin, indices, f->offsets, f->count, pairs);
}

/* For each byte, where its set bits are, and how many. */
typedef place place_vector __attribute__((vector_size(8 * sizeof(place))));
static place_vector SET_BITS[256];
static uint8_t SET_BIT_COUNTS[256];

__attribute__((constructor)) static void list_set_bits(void) {
    for (int byte = 0; byte < 256; byte++)
        for (int bit = 0; bit < 8; bit++)
            if (byte >> bit & 1) SET_BITS[byte][SET_BIT_COUNTS[byte]++] = bit;
}

/* Each byte marks `length` elements, so several are joined to list eight at a time. */
INLINE size_t list_by_eights(column marks, size_t count, const int length, place *places) {
    const uint8_t *bytes = (const uint8_t *)marks.data;
    place_vector start = {0};
    size_t found = 0;
    for (size_t n = 0; n * length < count; n += 8 / length, start += 8) {
        uint8_t byte = 0;
        for (int k = 0; k < 8 / length; k++) byte |= bytes[(n + k) & marks.mask] << k * length;
        memcpy(places + found, (place_vector[]){SET_BITS[byte] + start}, sizeof start);
        found += SET_BIT_COUNTS[byte];
    }
    return found;
}

/* Lists the marked elements, and returns how many there are. */
static size_t list_marked(const machine *m, column marks, size_t count, place *places) {
    const int length = m->job->kernels->vector_length;
    size_t found = length == 8   ? list_by_eights(marks, count, 8, places)
                   : length == 4 ? list_by_eights(marks, count, 4, places)
                                 : list_by_eights(marks, count, 2, places);
    while (found && places[found - 1] >= count) found--;
    return found;
}

static column gathered(machine *m, column from, const place *places, size_t count) {
    if (!from.mask) return from;
    uint64_t *values = take_room(m, count);
    _Pragma("GCC unroll 4") for (size_t i = 0; i < count; i++) values[i] = from.data[places[i]];
    pad_group(values, count);
    return (column){values, SIZE_MAX};
}

/* Runs a step's body for the listed elements, and puts their results among the step's. */
static void run_body_for(machine *m, const formula_step *step, const frame *f, const place *places,
                         size_t count, int turn) {
    uint64_t *indices = take_room(m, count);
    const frame own = *f; /* A copy cannot alias the indices, so it stays in registers. */
    for (size_t i = 0; i < count; i++) indices[i] = index_at(&own, places[i]);
    const frame part = {count, false, {indices, SIZE_MAX}, gathered(m, f->offsets, places, count), turn};
    column whole[MOST_COLUMNS_A_STEP];
    for (int n = 0; n < step->reads.count; n++) {
        column *read = &m->columns[step->reads.ids[n]];
        whole[n] = *read, *read = gathered(m, *read, places, count);
    }
    for (int n = 0; n < step->state.count; n++)
        m->columns[step->state.ids[n]] = gathered(m, m->columns[step->writes.ids[n]], places, count);
    run_steps(m, step + 1, step->length, &part);
    column results[MOST_COLUMNS_A_STEP];
    for (int n = 0; n < step->results.count; n++) results[n] = m->columns[step->results.ids[n]];
    for (int n = 0; n < step->reads.count; n++) m->columns[step->reads.ids[n]] = whole[n];
    for (int n = 0; n < step->results.count; n++) {
        uint64_t *to = m->columns[step->writes.ids[n]].data;
        const uint64_t *from = results[n].data;
        _Pragma("GCC unroll 4") for (size_t i = 0; i < count; i++) to[places[i]] = from[i];
    }
}

/* A body's results are columns that it made, so the step can take them over. */
static void run_body_for_all(machine *m, const formula_step *step, const frame *f) {
    run_steps(m, step + 1, step->length, f);
    for (int n = 0; n < step->results.count; n++)
        m->columns[step->writes.ids[n]] = m->columns[step->results.ids[n]];
}

static void run_some(machine *m, const formula_step *step, const frame *f, const place *places,
                     size_t count) {
    uint64_t *const before = m->free;
    if (count == f->count) return run_body_for_all(m, step, f);
    if (count) run_body_for(m, step, f, places, count, f->turn);
    m->free = before;
}

/* Elements with parameters of their own often still go the same way. */
static bool are_unanimous(const machine *m, column marks, size_t count) {
    const uint8_t *bytes = (const uint8_t *)marks.data;
    const int length = m->kernels->vector_length;
    if (!marks.mask) return true;
    return (bytes[0] == 0 || bytes[0] == (1 << length) - 1) && memcmp(bytes, bytes + 1, (count - 1) >> __builtin_ctz(length)) == 0;
}

static void run_branch(machine *m, const formula_step *step, const frame *f) {
    const column marks = m->columns[step->marks];
    if (are_unanimous(m, marks, f->count))
        return run_some(m, step, f, NULL, *(uint8_t *)marks.data & 1 ? f->count : 0);
    place *places = (place *)take_room(m, f->count / 4);
    run_some(m, step, f, places, list_marked(m, marks, f->count, places));
}

static void run_loop(machine *m, const formula_step *step, const frame *f) {
    for (int n = 0; n < step->state.count; n++)
        m->columns[step->state.ids[n]] = m->columns[step->initial.ids[n]];
    run_body_for_all(m, step, f);
    place *places = (place *)take_room(m, f->count / 4), *again = (place *)take_room(m, f->count / 4);
    size_t count = list_marked(m, m->columns[step->marks], f->count, places);
    uint64_t *const before = m->free;
    for (int turn = 1; count && turn < step->number; turn++, m->free = before) {
        run_body_for(m, step, f, places, count, step->plane_stride ? turn : f->turn);
        count = list_marked(m, m->columns[step->marks], count, again);
        for (size_t i = 0; i < count; i++) places[i] = places[again[i]];
    }
}

/* An entry is settled if its first pair and the next entry's give the same result. */
static uint8_t *new_table(machine *m, const formula_step *step) {
    uint64_t *const before = m->free, *pairs = take_room(m, TABLE_SIZE);
    column *pair = &m->columns[step->reads.ids[0]], own = *pair;
    for (uint64_t i = 0; i < TABLE_SIZE; i++) pairs[i] = i << (32 - TABLE_BITS);
    *pair = (column){pairs, SIZE_MAX};
    run_steps(m, step + 1, step->length, &(frame){TABLE_SIZE, false, *pair, *pair, 0});
    const uint64_t *results = m->columns[step->results.ids[0]].data;
    uint8_t *table = m->next_table;
    for (size_t i = 0; i < TABLE_SIZE; i++)
        table[i] = i + 1 < TABLE_SIZE && results[i] == results[i + 1] ? results[i] : UNSETTLED;
    *pair = own, m->free = before, m->next_table += TABLE_SIZE;
    return table;
}

static uint8_t *new_whole_table(machine *m, const formula_step *step) {
    uint64_t *const before = m->free, *wholes = take_room(m, WHOLE_TABLE_SIZE);
    column *whole = &m->columns[step->reads.ids[0]], own = *whole;
    for (int i = 0; i < WHOLE_TABLE_SIZE; i++) memcpy(wholes + i, &(double){i - WHOLE_TABLE_SIZE / 2}, 8);
    *whole = (column){wholes, SIZE_MAX};
    uint8_t *table = m->next_table;
    m->next_table += WHOLE_TABLE_BYTES;
    run_steps(m, step + 1, step->length, &(frame){WHOLE_TABLE_SIZE, false, *whole, *whole, 0});
    memcpy(table, m->columns[step->results.ids[0]].data, WHOLE_TABLE_BYTES);
    *whole = own, m->free = before;
    return table;
}

/* Lists the elements that lie outside the table, and returns how many there are. */
static size_t look_up_wholes(const uint64_t *table, const uint64_t *wholes, size_t count,
                             uint64_t *restrict results, place *restrict outside) {
    const uint64_t rounder_bits = 0x4338000000000000; /* Adding 0x1.8p52 leaves an integer in the low bits. */
    size_t found = 0;
    for (size_t i = 0; i < count; i++) {
        double whole;
        uint64_t entry;
        memcpy(&whole, wholes + i, 8);
        memcpy(&entry, &(double){whole + (0x1.8p52 + WHOLE_TABLE_SIZE / 2)}, 8);
        results[i] = table[entry % WHOLE_TABLE_SIZE];
        outside[found] = (place)i, found += entry - rounder_bits >= WHOLE_TABLE_SIZE;
    }
    pad_group(results, count);
    return found;
}

static void run_table(machine *m, const formula_step *step, const frame *f) {
    const bool can_make = m->until_tables == 0 && m->capacity >= TABLE_SIZE;
    if (!(can_make || *kept_for(m, step)) || !all_shared(m, step->reads.ids + 1, step->reads.count - 1))
        return run_body_for_all(m, step, f);
    if (!*kept_for(m, step)) *kept_for(m, step) = (step->number ? new_whole_table : new_table)(m, step);
    const uint8_t *table = *kept_for(m, step);
    const uint64_t *indices = m->columns[step->reads.ids[0]].data;
    uint64_t *results = take_room(m, f->count), *marks = take_room(m, f->count);
    place *places = (place *)take_room(m, f->count / 4);
    m->columns[step->writes.ids[0]] = (column){results, SIZE_MAX};
    if (step->number)
        return run_some(m, step, f, places, look_up_wholes((const uint64_t *)table, indices, f->count, results, places));
    m->job->kernels->look_up(table, indices, f->count, results, (uint8_t *)marks);
    run_some(m, step, f, places, list_marked(m, (column){marks, SIZE_MAX}, f->count, places));
}

static void run_steps(machine *m, const formula_step *step, int length, const frame *f) {
    for (const formula_step *end = step + length; step < end; step += 1 + step->length) {
        switch (step->kind) {
        case STAGE_STEP:
        case SETUP_STEP: run_stage(m, step, f); break;
        case PAIR_STEP: read_pairs(m, step, f); break;
        case BRANCH_STEP: run_branch(m, step, f); break;
        case LOOP_STEP: run_loop(m, step, f); break;
        case TABLE_STEP: run_table(m, step, f);
        }
    }
}

column run_program(machine *m, const frame *f) {
    run_steps(m, m->program->steps, m->program->length, f);
    return m->columns[m->program->result];
}
