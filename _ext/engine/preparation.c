#include "preparation.h"

#include <stdlib.h>

/* A table costs as much as a search for each entry, and saves most of a search for each element. */
enum { WORTH_A_TABLE = 3 * TABLE_SIZE / 2 };

/* Two values a block, and one more since a run may start in the middle of one. */
enum { WORDS_SLACK = 2 * SPARE_BLOCKS + GROUP };

/* A kept machine holds on to its scratch only if that is for batches this small. */
enum { MOST_KEPT_CAPACITY = FORMULA_BATCH / 4 };

/* A thread takes a machine out of its slot to use it, so there is no lock for a fork to inherit. */
enum { SLOT_BITS = 4 };
static machine *recent[1 << SLOT_BITS];

static uint64_t *line_from(const void *address) {
    return (uint64_t *)(((uintptr_t)address + CACHE_LINE - 1) & -(uintptr_t)CACHE_LINE);
}

static void forget_setup(machine *m) {
    memset(m->kept, 0, m->program->length * sizeof *m->kept);
    m->next_table = (uint8_t *)(m->shared + m->program->column_count * GROUP);
}

static machine *without_scratch(const fill_job *job, const formula_program *program) {
    size_t tables = 0;
    for (const formula_step *step = program->steps; step < program->steps + program->length; step++)
        if (step->kind == TABLE_STEP) tables += step->number ? WHOLE_TABLE_BYTES : TABLE_SIZE;
    const size_t kept = program->length * sizeof(uint8_t *);
    const size_t columns = program->column_count * (sizeof(column) + GROUP * sizeof(uint64_t));
    machine *m = malloc(sizeof *m + kept + CACHE_LINE + columns + tables);
    if (!m) return NULL;
    *m = (machine){.job = job, .program = program, .kernels = job->kernels, .arrays = UINT64_MAX,
                   .has_tables = tables > 0, .until_tables = INT64_MAX, .kept = (uint8_t **)(m + 1)};
    m->columns = (column *)(m->kept + program->length);
    m->shared = line_from(m->columns + program->column_count);
    forget_setup(m);
    return m;
}

/* Without memory, this frees the machine and returns NULL. */
static machine *with_scratch(machine *m, int64_t count) {
    const size_t capacity = in_groups(smaller(count, FORMULA_BATCH));
    if (m->capacity < capacity) {
        const size_t values = (m->program->most_held + TRACK_COUNT) * room_for(capacity) + WORDS_SLACK;
        free(m->scratch);
        m->scratch = malloc(CACHE_LINE + values * sizeof(uint64_t)), m->capacity = capacity;
        if (!m->scratch) return free(m), NULL;
    }
    m->free = line_from(m->scratch);
    return m;
}

machine *new_machine(const fill_job *job, const formula_program *program, int64_t count) {
    machine *m = without_scratch(job, program);
    return m ? with_scratch(m, count) : NULL;
}

void free_machine(machine *m) {
    if (m) free(m->scratch);
    free(m);
}

void share_operand(machine *m, int number, uint64_t value) {
    m->columns[number] = shared_column(m->shared + number * GROUP, value);
    forget_setup(m);
}

static machine **slot_for(const formula_program *program, const uint64_t *operands) {
    uint64_t hash = (uintptr_t)program;
    for (int n = 0; n < MOST_OPERANDS; n++) hash = (hash ^ operands[n] ^ operands[n] >> 32) * 0x9E3779B97F4A7C15u;
    return recent + (hash >> (64 - SLOT_BITS));
}

machine *prepared_machine(const fill_job *job, int64_t count) {
    const formula_program *program = job->recipe->program;
    uint64_t operands[MOST_OPERANDS] = {0}, arrays = 0;
    for (int n = 0; n < job->recipe->operand_count; n++)
        if (is_array(job, OPERAND + n)) arrays |= 1u << n;
        else operands[n] = job->start[OPERAND + n];

    machine *m = __atomic_exchange_n(slot_for(program, operands), NULL, __ATOMIC_ACQUIRE);
    if (!m || m->program != program || m->kernels != job->kernels) {
        free_machine(m);
        if (!(m = without_scratch(job, program))) return NULL;
    }
    if (m->arrays != arrays || memcmp(m->operands, operands, sizeof operands)) {
        memcpy(m->operands, operands, sizeof operands);
        m->arrays = arrays, m->until_tables = m->has_tables ? WORTH_A_TABLE : INT64_MAX;
        for (int n = 0; n < job->recipe->operand_count; n++) share_operand(m, n, operands[n]);
    }
    const bool reaches_tables = m->until_tables > 0 && m->until_tables <= count;
    m->job = job, m->input = 0, m->until_tables -= smaller(count, m->until_tables);
    return with_scratch(m, reaches_tables && count < TABLE_SIZE ? TABLE_SIZE : count);
}

void keep_machine(machine *m) {
    if (m->capacity > MOST_KEPT_CAPACITY) free(m->scratch), m->scratch = NULL, m->capacity = 0;
    free_machine(__atomic_exchange_n(slot_for(m->program, m->operands), m, __ATOMIC_ACQ_REL));
}
