/* Walks a job's axes and packs its rows into batches. */
#include "packing.h"

#include "batch.h"

static __attribute__((noinline, cold)) uint64_t converted_offset(const fill_job *job, uint64_t at) {
    uint64_t offset;
    read_track(job, OFFSET, at, 1, &offset);
    return offset;
}

static inline uint64_t offset_at(const fill_job *job, uint64_t at) {
    const item_format format = job->format[OFFSET];
    if (!format.size) return at;
    if (format.size != sizeof at || format.swapped) return converted_offset(job, at);
    memcpy(&at, (const void *)(uintptr_t)at, sizeof at);
    return at;
}

static inline block_counter counter_at(const batch *b, const uint64_t *at) {
    const fill_job *job = b->job;
    return (block_counter){job->block + (at[INDEX] >> b->block_shift), offset_at(job, at[OFFSET])};
}

static inline bool continues(const batch *b, const piece *p, const uint64_t *at, int slot) {
    if (p->slot + p->count != slot) return false;
    for (int i = OPERAND; b->job->has_arrays && i < TRACK_COUNT; i++)
        if (p->at[i] + (uint64_t)(p->count * b->stride[i]) != at[i]) return false;
    return p->at[OUT] + (uint64_t)(p->count * b->stride[OUT]) == at[OUT];
}

static inline void add_piece(batch *b, const uint64_t *at, int slot, int count) {
    piece *next = &b->pieces[b->piece_count];
    if (b->consecutive && b->piece_count > 0 && continues(b, next - 1, at, slot)) {
        next[-1].count += count;
        return;
    }
    for (int i = 0; i < TRACK_COUNT; i++) next->at[i] = at[i];
    next->slot = slot, next->count = count;
    b->piece_count++;
}

/* Writes four counters at a time, and so up to three too many. */
static inline void count_up(block_counter *counters, block_counter first, int count) {
    typedef uint64_t counter_vector __attribute__((vector_size(sizeof first)));
    counter_vector next = {first.block, first.offset};
    for (int i = 0; i < count; i += 4, next += (counter_vector){4, 0})
        for (unsigned k = 0; k < 4; k++)
            memcpy(counters + i + k, (counter_vector[]){next + (counter_vector){k, 0}}, sizeof next);
}

/* Each of these adds as many of `count` elements as fit, and returns how many. */
static inline int add_consecutive(batch *b, const uint64_t *at, int64_t count, bool is_last) {
    const fill_job *job = b->job;
    const int shift = b->block_shift, lane = (int)(at[INDEX] & ((1u << shift) - 1));
    const block_counter first = counter_at(b, at);
    /* A row that fills a batch, or has none to share one with, needs no counters written out. */
    const bool is_alone = is_last && b->piece_count == 0 && count > FEW_BLOCKS << shift;
    if (is_alone || count + lane >= BATCH_BLOCKS << shift) {
        batch_flush(b);
        b->is_run = can_run_from(first.block);
    }
    const int taken = (int)smaller(count, ((BATCH_BLOCKS - b->block_count) << shift) - lane);
    const int blocks = ((lane + taken) * b->element_words + job->shift + 3) / 4;
    count_up(b->counters + b->block_count, first, b->is_run ? 1 : blocks);
    add_piece(b, at, (b->block_count << shift) + lane, taken);
    b->block_count += blocks;
    return taken;
}

static inline int add_scattered(batch *b, const uint64_t *at, int64_t count) {
    const fill_job *job = b->job;
    const int taken = (int)smaller(count, BATCH_BLOCKS - b->block_count), shift = b->block_shift;
    const uint64_t step = b->stride[INDEX], offset_stride = b->stride[OFFSET], origin = job->block;
    block_counter *counters = b->counters + b->block_count;
    uint64_t index = at[INDEX], offset = at[OFFSET];
    for (int i = 0; i < taken; i++, index += step, offset += offset_stride)
        counters[i] = (block_counter){origin + (index >> shift), offset_at(job, offset)};
    add_piece(b, at, b->block_count << shift, taken);
    b->block_count += taken;
    return taken;
}

/* Whether rows are whole blocks long and join up in memory, so that several make one piece. */
static inline bool rows_pack(const batch *b) {
    const fill_job *job = b->job;
    if (job->axis_count < 2 || !b->consecutive || job->shift) return false;
    const fill_axis *columns = &job->axes[job->axis_count - 1], *rows = columns - 1;
    for (int i = OPERAND; i < TRACK_COUNT; i++)
        if (!rows_join(rows, columns, i)) return false;
    return (columns->length | rows->stride[INDEX]) % (1 << b->block_shift) == 0 &&
           rows_join(rows, columns, OUT);
}

/* Adds as many of `count` whole rows as fit, and returns how many. */
static inline int add_rows(batch *b, const uint64_t *at, const fill_axis *rows, int64_t count) {
    const fill_job *job = b->job;
    const int shift = b->block_shift;
    const int64_t blocks = rows[1].length >> shift;
    if (at[INDEX] % (1u << shift) || blocks >= BATCH_BLOCKS) return 0;
    const int taken = (int)smaller(count, (BATCH_BLOCKS - b->block_count) / (int)blocks);
    const uint64_t block_step = rows->stride[INDEX] >> shift, offset_step = rows->stride[OFFSET];
    uint64_t block = job->block + (at[INDEX] >> shift), offset = at[OFFSET];
    block_counter *counters = b->counters + b->block_count;
    for (int r = 0; r < taken; r++, block += block_step, offset += offset_step, counters += blocks)
        count_up(counters, (block_counter){block, offset_at(job, offset)}, (int)blocks);
    if (taken) add_piece(b, at, b->block_count << shift, (int)(taken * rows[1].length));
    b->block_count += taken * (int)blocks;
    return taken;
}

/* Whether the kernels can store a row's elements themselves, with no pieces to keep track of. */
static inline bool rows_are_plain(const batch *b) {
    const fill_job *job = b->job;
    return !job->has_parameters && !job->shift && job->storage == AS_WORKING && b->consecutive &&
           b->stride[OUT] == b->stored_size;
}

/* Writes whole batches out of `count` elements, stopping short of a carry in the block number.
 * Returns how many elements it wrote: none from a start inside a block. */
static inline int64_t write_plainly(batch *b, const uint64_t *at, int64_t count) {
    const fill_job *job = b->job;
    const int shift = b->block_shift;
    const block_counter first = counter_at(b, at);
    const int64_t most_blocks = smaller(count >> shift, longest_run(first.block));
    const int64_t blocks = most_blocks / BATCH_BLOCKS * BATCH_BLOCKS;
    if (blocks == 0 || at[INDEX] % (1u << shift)) return 0;
    char *out = (char *)(uintptr_t)at[OUT];
    run_kernel *in_one_pass = cipher_of(job)->run[job->transform];
    if (in_one_pass) {
        in_one_pass(&job->source, first, blocks, out, contiguous_from(at[OUT]));
        return blocks << shift;
    }
    for (int64_t done = 0; done < blocks; done += BATCH_BLOCKS) {
        const block_counter next = {first.block + done, first.offset};
        cipher_of(job)->run[BITS_32](&job->source, next, BATCH_BLOCKS, b->words, contiguous_from((uintptr_t)out));
        job->kernels->transform[job->transform](b->words, BATCH_BLOCKS << shift, NULL, NULL, out);
        out += (BATCH_BLOCKS << shift) * b->stored_size;
    }
    return blocks << shift;
}

/* A short, contiguous draw with scalar parameters needs neither a cursor nor pieces. False for any
 * other, and for one in which a word may be rejected. */
static bool fill_short_row(const fill_job *job, int64_t count) {
    const int64_t *stride = job->axes->stride;
    const int words_each = words_per_element(job->transform), shift = words_each == 1 ? 2 : 1;
    const int lane = (int)(job->start[INDEX] & ((1u << shift) - 1)), size = stored_size(job);
    if (count >= (BATCH_BLOCKS - 1) << shift || job->axis_count > 1 || job->has_arrays || is_array(job, OFFSET) ||
        job->storage != AS_WORKING || stride[INDEX] != 1 || stride[OUT] != size)
        return false;
    const int slots = lane + (int)count, blocks = (slots * words_each + job->shift + 3) / 4;
    const block_counter first = {job->block + (job->start[INDEX] >> shift), job->start[OFFSET]};
    ALIGNED uint32_t words[4 * (BATCH_BLOCKS + SPARE_BLOCKS)];
    batch_values parameters[2], results;
    /* A block or two past a vector step are quicker alone than as another step. */
    const int left = blocks % (4 * job->kernels->vector_length);
    const int run = blocks <= FEW_BLOCKS || !can_run_from(first.block) ? 0 : left <= 2 ? blocks - left : blocks;
    if (run) cipher_of(job)->run[BITS_32](&job->source, first, run, words, already_cached(words));
    for (int i = run; i < blocks; i++)
        source_block(&job->source, (block_counter){first.block + i, first.offset}, words + 4 * i);
    for (int n = 0; job->has_parameters && n < 2; n++)
        repeat_value(parameters + n, job->parameters[n], size, padded_slots(slots, size));
    if (job->kernels->transform[job->transform](words + job->shift, slots, parameters,
                                                job->has_parameters ? parameters + 1 : NULL, &results))
        return false;
    memcpy((void *)(uintptr_t)job->start[OUT], (char *)&results + lane * size, count * size);
    return true;
}

static __attribute__((noinline)) void fill_in_batches(const fill_job *job, int64_t begin, int64_t end) {
    const int inner = job->axis_count - 1;
    cursor c;
    cursor_start(&c, job, begin);
    batch b;
    batch_start(&b, job);
    const bool packs = rows_pack(&b), are_plain = rows_are_plain(&b);
    for (int64_t left = end - begin; left > 0;) {
        if (packs && c.position[inner] == 0) {
            /* The last row goes the usual way, which carries into the outer axes. */
            const fill_axis *rows = &job->axes[inner - 1];
            const int64_t whole = smaller(rows->length - c.position[inner - 1], left / rows[1].length);
            const int packed = whole > 1 ? add_rows(&b, c.at, rows, whole - 1) : 0;
            c.position[inner - 1] += packed, left -= packed * rows[1].length;
            advance(c.at, rows->stride, packed);
            if (b.block_count >= BATCH_BLOCKS) batch_flush(&b);
            if (packed) continue;
        }
        int64_t count = smaller(left, left_in_row(&c, job));
        int64_t taken = are_plain ? write_plainly(&b, c.at, count) : 0;
        if (!taken)
            taken = b.consecutive ? add_consecutive(&b, c.at, count, count == left)
                                  : add_scattered(&b, c.at, count);
        if (b.is_run || b.block_count >= BATCH_BLOCKS) batch_flush(&b);
        left -= taken;
        cursor_step(&c, job, taken);
    }
    batch_flush(&b);
}

void fill_by_transform(const fill_job *job, int64_t begin, int64_t end) {
    if (begin || !fill_short_row(job, end)) fill_in_batches(job, begin, end);
}
