/* Makes machines, and keeps those of recent draws, so that a loop sets its parameters up once. */
#pragma once
#include "machine.h"

/* For batches of up to `count` elements. It makes no tables. Returns NULL without memory. */
machine *new_machine(const fill_job *job, const formula_program *program, int64_t count);
void free_machine(machine *m);

/* Gives every element the same operand, and forgets the set-up that came from the last one. */
void share_operand(machine *m, int number, uint64_t value);

/* A machine for `count` elements of the job, with its scalar operands in place. If a recent draw had
 * the same ones, its set-up and tables are there too. No other thread has it until `keep_machine`. */
machine *prepared_machine(const fill_job *job, int64_t count);
void keep_machine(machine *m);
