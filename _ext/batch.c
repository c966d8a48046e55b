#include "batch.h"

#include <string.h>

#include "lemire.h"

void batch_start(batch *b, const fill_job *job) {
    b->job = job;
    b->stride = job->axes[job->axis_count - 1].stride;
    b->element_words = words_per_element(job->transform);
    b->block_shift = b->element_words == 1 ? 2 : 1;
    b->working_size = working_size(job->transform);
    b->stored_size = stored_size(job);
    b->consecutive = b->stride[INDEX] == 1 && b->stride[OFFSET] == 0;
    b->is_run = false;
    b->block_count = b->piece_count = b->repeated = 0;
}

INLINE int slot_of(const batch *b, const piece *p, int j) {
    if (b->consecutive) return p->slot + j;
    uint64_t index = p->at[INDEX] + (uint64_t)j * (uint64_t)b->stride[INDEX];
    return p->slot + (j << b->block_shift) + (int)(index & ((1u << b->block_shift) - 1));
}

INLINE void move_sized(const batch *b, int operand, char *slots, const int size, bool to_memory) {
    const int64_t stride = b->stride[operand];
    const uint64_t step = (uint64_t)b->stride[INDEX], lanes = (1u << b->block_shift) - 1;
    for (const piece *p = b->pieces; p < b->pieces + b->piece_count; p++) {
        char *memory = (char *)(uintptr_t)p->at[operand], *slot = slots + p->slot * size;
        const int count = p->count;
        if (!b->consecutive) {
            uint64_t index = p->at[INDEX];
            for (int j = 0; j < count; j++, index += step, slot += (lanes + 1) * size)
                move(slot + (index & lanes) * size, memory + j * stride, size, to_memory);
        } else if (stride == size && count > 8) {
            move(slot, memory, (size_t)count * size, to_memory);
        } else {
            _Pragma("GCC unroll 4") for (int j = 0; j < count; j++)
                move(slot + j * size, memory + j * stride, size, to_memory);
        }
    }
}

/* Copies every piece between one of the job's arrays and the batch's slots. */
INLINE void move_pieces(const batch *b, int operand, void *slots, int size, bool to_memory) {
    switch (size) {
    case 1: move_sized(b, operand, slots, 1, to_memory); break;
    case 2: move_sized(b, operand, slots, 2, to_memory); break;
    case 4: move_sized(b, operand, slots, 4, to_memory); break;
    default: move_sized(b, operand, slots, 8, to_memory);
    }
}

/* Whether a kernel can use this array where it lies, without running past the piece. */
INLINE bool in_place(const batch *b, int operand, int size) {
    const piece *p = b->pieces;
    return b->piece_count == 1 && b->consecutive && p->slot == 0 && p->count % GRANULE == 0 &&
           b->stride[operand] == size;
}

static const void *parameter(batch *b, int operand, int slots) {
    const fill_job *job = b->job;
    batch_values *values = &b->parameters[operand - FIRST];
    if (!job->is_array[operand]) {
        if (slots > b->repeated) repeat_value(values, job->start[operand], b->working_size, slots);
        return values;
    }
    const bool widen = operand == FIRST && job->first_is_addend && job->storage != AS_WORKING;
    const int size = widen ? b->stored_size : b->working_size;
    void *source = (void *)(uintptr_t)b->pieces->at[operand];
    if (!in_place(b, operand, size)) {
        source = widen ? (void *)b->stored : values;
        memset(source, 0, (size_t)slots * size); /* stale subnormals in the gaps would be slow */
        move_pieces(b, operand, source, size, false);
    }
    if (!widen) return source;
    job->kernels->widen[job->storage](source, slots, values);
    return values;
}

/* Replaces each word that Lemire's method rejects with its first accepted retry. */
static void retry_rejected(batch *b, const void *ranges) {
    lemire_limit latest = {0, 0};
    const bool pairs = b->element_words == 2;
    for (const piece *p = b->pieces; p < b->pieces + b->piece_count; p++) {
        for (int j = 0; j < p->count; j++) {
            const int slot = slot_of(b, p, j), block = slot >> b->block_shift;
            uint32_t *words = b->words + slot * b->element_words;
            uint64_t range = b->working_size == 4 ? ((const uint32_t *)ranges)[slot]
                                                  : ((const uint64_t *)ranges)[slot];
            /* A short span among long ones still takes one word, from elsewhere in the stream. */
            const bool misplaced = pairs && range <= UINT32_MAX;
            if (!misplaced && !rejects(&latest, pairs ? pair_at(words) : *words, range)) continue;
            philox_counter at = b->counters[b->is_run ? 0 : block];
            uint64_t index = ((at.block + (b->is_run ? block : 0)) << b->block_shift) +
                             (slot - (block << b->block_shift));
            uint64_t bits = accepted_bits(&b->job->key, at.offset, index, &latest, range, !misplaced);
            if (range > UINT32_MAX) words[0] = (uint32_t)(bits >> 32), words[1] = (uint32_t)bits;
            else if (misplaced) words[0] = (uint32_t)bits, words[1] = 0;
            else words[0] = (uint32_t)bits;
        }
    }
}

/* The start of a full batch's output, and its addend or else more of the output. */
static wanted_memory memory_for(const batch *b) {
    const piece *p = b->pieces;
    /* Two stretches cover 8 bytes for each word. Sparser outputs would mostly miss them. */
    const bool dense = b->stride[OUT] > 0 && b->stride[OUT] <= 8;
    if (!dense || b->block_count < BATCH_BLOCKS) return already_cached(b->words);
    const bool adds = b->job->first_is_addend && p->at[FIRST] != p->at[OUT];
    return adds ? (wanted_memory){p->at[OUT], p->at[FIRST]} : contiguous_from(p->at[OUT]);
}

static void make_words(batch *b) {
    const fill_job *job = b->job;
    const int count = (int)smaller(b->block_count, BATCH_BLOCKS);
    const wanted_memory wanted = memory_for(b);
    if (b->is_run) job->kernels->run[BITS_32](&job->key, b->counters[0], count, b->words, wanted);
    else job->kernels->gather(&job->key, b->counters, count, b->words, wanted);
    if (b->block_count == count) return;
    /* A shifted batch reaches one block further, which is not worth a whole vector step. */
    philox_counter last = b->counters[b->is_run ? 0 : count];
    if (b->is_run) last.block += count;
    philox_block(&job->key, last, b->words + 4 * count);
}

void batch_flush(batch *b) {
    if (b->piece_count == 0) return;
    const fill_job *job = b->job;
    const kernel_table *kernels = job->kernels;
    const piece *last = &b->pieces[b->piece_count - 1];
    const int slots = slot_of(b, last, last->count - 1) + 1;

    make_words(b);

    const void *first = NULL, *second = NULL;
    if (job->has_parameters) {
        first = parameter(b, FIRST, slots);
        second = parameter(b, SECOND, slots);
        if (slots > b->repeated) b->repeated = slots;
    }

    const bool direct = in_place(b, OUT, b->stored_size), narrows = job->storage != AS_WORKING;
    void *stored = direct ? (void *)(uintptr_t)last->at[OUT] : narrows ? (void *)b->stored : &b->results;
    void *results = narrows ? &b->results : stored;
    transform_kernel *transform = kernels->transform[job->transform];
    if (transform(b->words + job->shift, slots, first, second, results)) {
        retry_rejected(b, second);
        transform(b->words, slots, first, second, results);
    }
    if (narrows) kernels->narrow[job->storage](results, slots, stored);
    if (!direct) move_pieces(b, OUT, stored, b->stored_size, true);

    b->is_run = false;
    b->block_count = b->piece_count = 0;
}
