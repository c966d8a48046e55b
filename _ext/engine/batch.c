#include "batch.h"

#include <string.h>

#include "lemire.h"
#include "private_noise.h"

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

INLINE void move_sized(const batch *b, int track, char *slots, const int size, bool to_memory) {
    const int64_t stride = b->stride[track];
    const uint64_t step = (uint64_t)b->stride[INDEX], lanes = (1u << b->block_shift) - 1;
    for (const piece *p = b->pieces; p < b->pieces + b->piece_count; p++) {
        char *memory = (char *)(uintptr_t)p->at[track], *slot = slots + p->slot * size;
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
INLINE void move_pieces(const batch *b, int track, void *slots, int size, bool to_memory) {
    switch (size) {
    case 1: move_sized(b, track, slots, 1, to_memory); break;
    case 2: move_sized(b, track, slots, 2, to_memory); break;
    case 4: move_sized(b, track, slots, 4, to_memory); break;
    default: move_sized(b, track, slots, 8, to_memory);
    }
}

/* Whether a kernel can use this array where it lies, without running past the piece. */
INLINE bool in_place(const batch *b, int track, int size) {
    const piece *p = b->pieces;
    return b->piece_count == 1 && b->consecutive && p->slot == 0 && p->count % GRANULE == 0 &&
           b->stride[track] == size;
}

static column operand_column(batch *b, int track, int slots, uint64_t *values) {
    if (!is_array(b->job, track) || (track == OPERAND && b->job->recipe->adds))
        return shared_column(values, b->job->start[track]);
    /* Stale subnormals in the gaps would be slow. */
    if (b->piece_count > 1 || b->pieces->count != BATCH_WORDS)
        memset(values, 0, in_groups(slots) * sizeof *values);
    for (const piece *p = b->pieces; p < b->pieces + b->piece_count; p++) {
        uint64_t dense[BATCH_BLOCKS];
        read_track(b->job, track, p->at[track], p->count, b->consecutive ? values + p->slot : dense);
        for (int j = 0; !b->consecutive && j < p->count; j++) values[slot_of(b, p, j)] = dense[j];
    }
    return (column){values, SIZE_MAX};
}

/* Turns the batch's operands into the transform's parameters. */
static __attribute__((noinline)) void set_up_batch(batch *b, int slots) {
    const recipe *r = b->job->recipe;
    batch_values wide[2];
    uint64_t *const out[2] = {wide[0].wide, wide[1].wide};
    column in[2];
    for (int n = 0; n < 2 && n < r->operand_count; n++)
        in[n] = operand_column(b, OPERAND + n, slots, out[n]);
    uint64_t *const parameters[2] = {b->parameters[0].wide, b->parameters[1].wide};
    b->job->kernels->stages[r->setup_stage](0, slots, in, parameters);
    for (int n = 0; b->working_size == 4 && n < 2; n++) {
        b->job->kernels->write_items((item_format){'u', 4, false}, false, parameters[n], slots,
                                     (char *)wide[n].narrow, 4);
        memcpy(b->parameters[n].narrow, wide[n].narrow, 4 * (size_t)slots);
    }
}

static void repeat_parameters(batch *b, int slots) {
    if (slots <= b->repeated) return;
    slots = padded_slots(slots, b->working_size);
    for (int n = b->job->recipe->adds; n < b->job->recipe->setup_count; n++)
        repeat_value(&b->parameters[n], b->job->parameters[n], b->working_size, slots);
    b->repeated = slots;
}

/* The addend in the working type. It is stored as the output is, and may be the output itself. */
static const void *addend(batch *b, int slots) {
    const bool widen = b->job->storage != AS_WORKING;
    void *source = (void *)(uintptr_t)b->pieces->at[OPERAND];
    if (!in_place(b, OPERAND, b->stored_size)) {
        source = widen ? (void *)b->stored : b->parameters;
        memset(source, 0, (size_t)padded_slots(slots, b->working_size) * b->stored_size);
        move_pieces(b, OPERAND, source, b->stored_size, false);
    }
    if (!widen) return source;
    b->job->kernels->widen[b->job->storage](source, padded_slots(slots, b->working_size), b->parameters);
    return b->parameters;
}

static uint64_t parameter_at(const batch *b, const void *values, int slot) {
    return b->working_size == 4 ? ((const uint32_t *)values)[slot] : ((const uint64_t *)values)[slot];
}

/* Raises each word that ties with a rare chance, if its fellow on plane 1 says that it fails. */
static void break_ties(batch *b, const void *first, const void *second, int slots) {
    for (int slot = 0; slot < slots; slot++) {
        const uint32_t own = (uint32_t)parameter_at(b, second, slot);
        if (!(own & RARE_MARK) || b->words[slot] != tying_word(own)) continue;
        block_counter at = counter_of(b, slot / 4);
        uint32_t fellows[4];
        at.block += (uint64_t)1 << PLANE_SHIFT;
        source_block(&b->job->source, at, fellows);
        b->words[slot] += fellows[slot % 4] >= parameter_at(b, first, slot);
    }
}

/* Replaces each word that Lemire's method rejects with its first accepted retry. */
static void retry_rejected(batch *b, const void *ranges) {
    lemire_limit latest = {0, 0};
    const bool pairs = b->element_words == 2;
    for (const piece *p = b->pieces; p < b->pieces + b->piece_count; p++) {
        for (int j = 0; j < p->count; j++) {
            const int slot = slot_of(b, p, j), block = slot >> b->block_shift;
            uint32_t *words = b->words + slot * b->element_words;
            const uint64_t range = parameter_at(b, ranges, slot);
            /* A short span among long ones still takes one word, from elsewhere in the stream. */
            const bool misplaced = pairs && range <= UINT32_MAX;
            if (!misplaced && !rejects(&latest, pairs ? pair_at(words) : *words, range)) continue;
            const block_counter at = counter_of(b, block);
            const uint64_t index = (at.block << b->block_shift) + (slot - (block << b->block_shift));
            uint64_t bits = accepted_bits(&b->job->source, at.offset, index, &latest, range, !misplaced);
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
    const bool adds = b->job->recipe->adds && p->at[OPERAND] != p->at[OUT];
    return adds ? (wanted_memory){p->at[OUT], p->at[OPERAND]} : contiguous_from(p->at[OUT]);
}

static void make_words(batch *b) {
    const fill_job *job = b->job;
    if (b->block_count <= FEW_BLOCKS) {
        for (int i = 0; i < b->block_count; i++) source_block(&job->source, b->counters[i], b->words + 4 * i);
        return;
    }
    const int count = (int)smaller(b->block_count, BATCH_BLOCKS);
    const wanted_memory wanted = memory_for(b);
    if (b->is_run) cipher_of(job)->run[BITS_32](&job->source, b->counters[0], count, b->words, wanted);
    else cipher_of(job)->gather(&job->source, b->counters, count, b->words, wanted);
    if (b->block_count == count) return;
    /* A shifted batch reaches one block further, which is not worth a whole vector step. */
    source_block(&job->source, counter_of(b, count), b->words + 4 * count);
}

void batch_flush(batch *b) {
    if (b->piece_count == 0) return;
    const fill_job *job = b->job;
    const kernel_table *kernels = job->kernels;
    const piece *last = &b->pieces[b->piece_count - 1];
    const int slots = slot_of(b, last, last->count - 1) + 1;

    make_words(b);

    transform_kernel *transform = kernels->transform[job->transform];
    const void *first = NULL, *second = NULL;
    if (job->has_parameters) {
        if (job->sets_up_batches) set_up_batch(b, padded_slots(slots, b->working_size));
        else if (transform) repeat_parameters(b, slots);
        first = job->recipe->adds ? addend(b, slots) : &b->parameters[0];
        second = &b->parameters[1];
    }

    const bool direct = in_place(b, OUT, b->stored_size), narrows = job->storage != AS_WORKING;
    void *stored = direct ? (void *)(uintptr_t)last->at[OUT] : narrows ? (void *)b->stored : &b->results;
    void *results = narrows ? &b->results : stored;
    if (!transform) {
        add_private_noise(b, slots, first, results);
    } else if (transform(b->words + job->shift, slots, first, second, results)) {
        if (job->transform == RARE_BERNOULLI_32 || job->transform == RARE_BERNOULLI_64) break_ties(b, first, second, slots);
        else retry_rejected(b, second);
        transform(b->words, slots, first, second, results);
    }
    if (narrows) kernels->narrow[job->storage](results, slots, stored);
    if (!direct) move_pieces(b, OUT, stored, b->stored_size, true);

    b->is_run = false;
    b->block_count = b->piece_count = 0;
}
