/* What the engine knows of one distribution in one element type. opake/_backends/emitters writes
 * every recipe from its definition in opake/_distributions. */
#pragma once
#include "kernels/interface.h"

typedef struct {
    int count;
    const uint16_t *ids;
} column_list;

typedef enum {
    STAGE_STEP, /* runs stage `number` */
    SETUP_STEP, /* the same, but only once if the elements share all that it reads */
    PAIR_STEP,  /* reads each element's words on plane `number + turn * plane_stride` */
    BRANCH_STEP, /* runs its body for the marked elements; `writes` already hold the others' */
    LOOP_STEP,  /* runs its body for all, then for those it marks, `number` times at most; if it
                   has a `plane_stride`, its turns are the attempts that pairs go by */
    TABLE_STEP  /* runs its body, or looks the result up by what it reads first: a pair, or if `number`
                   is 1, a whole number near 0 */
} step_kind;

/* A step's body is the `length` steps after it. Its `results` become the step's `writes`. */
typedef struct {
    step_kind kind;
    int number, plane_stride, length, marks;
    column_list reads, writes, results, state, initial;
} formula_step;

/* Its first columns are the operands. */
typedef struct {
    const formula_step *steps;
    int length, column_count, result;
    int most_held; /* how many columns can be in use at once */
} formula_program;

enum { NO_STAGE = -1 };

typedef struct recipe {
    const char *distribution, *type;
    item_format format;
    int operand_count;
    bool is_real[MOST_OPERANDS];
    uint8_t parameter[MOST_OPERANDS]; /* from which each operand comes */

    /* From the operands to a Record's flags and to its set-up, for one element and as stages. */
    uint64_t (*check)(const uint64_t *operands);
    void (*set_up)(const uint64_t *operands, uint64_t *setup);
    int check_stage, setup_stage, setup_count;

    /* For a formula. Otherwise the program is NULL. */
    const formula_program *program;
    uint64_t (*draw)(const word_source *source, block_counter origin, uint64_t index,
                     const uint64_t *operands);
    bool saturates;

    /* For a vector draw: its kind, and the formulas that it is made of. */
    enum { NOT_A_VECTOR, SHARES, SPLITS } vector;
    const struct recipe *parts[2];
    bool sums_to_one;

    transform_id transform, other_transform;
    bool adds, has_standard_form;
    uint64_t standard_parameters[2];
} recipe;

/* The last one's `distribution` is NULL. */
extern const recipe RECIPES[];
