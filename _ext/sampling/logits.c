/* Nothing here sorts or stores a row. A tile's peak rules out most tiles, and a class's first word
 * most of the rest, so only a few scores are ever computed. */
#include "logits.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "engine/float_mode.h"

enum { TILE = BATCH_WORDS / 2, MOST_HEAPED = 512, BIN_BITS = 11 };

/* A place in the order of falling logits, where ties go to the lower index. As a cut, it keeps
 * every class up to and including itself. */
typedef struct {
    double logit;
    int64_t index;
} place;

typedef struct {
    ALIGNED double tile[TILE];
    const logit_batch *batch;
    const logit_request *request;
    double *peaks;
    int64_t tiles;
    place top;
    double origin; /* what is taken from each logit before the temperature divides it */
} row;

static inline bool comes_after(place a, place b) {
    return !(a.logit > b.logit || (a.logit == b.logit && a.index <= b.index));
}

/* Returns how many logits it holds, after padding with classes that are never chosen. */
static size_t read_tile(row *r, int64_t number) {
    const logit_batch *b = r->batch;
    const int64_t start = number * TILE;
    size_t count = b->classes - start < TILE ? b->classes - start : TILE;
    const char *from = (const char *)(uintptr_t)r->request->address + start * b->stride;
    b->kernels->read_items(b->format, true, from, b->stride, count, (uint64_t *)r->tile);
    while (count % GROUP) r->tile[count++] = -INFINITY;
    if (is_interrupted(b->interruption, TILE)) r->tiles = 0; /* which ends every pass */
    return count;
}

static bool find_peaks(row *r) {
    int64_t highest = 0;
    for (int64_t t = 0; t < r->tiles; t++) {
        const size_t count = read_tile(r, t);
        r->peaks[t] = r->batch->kernels->largest_of(count, r->tile);
        if (!(r->peaks[t] < INFINITY)) return false;
        if (r->peaks[t] > r->peaks[highest]) highest = t;
    }
    r->top = (place){r->peaks[highest], highest * TILE};
    for (size_t i = read_tile(r, highest); i--;)
        if (r->tile[i] == r->top.logit) r->top.index = highest * TILE + i;
    return r->top.logit > -INFINITY;
}

/* The heap's root is its last place. */
static void replace_root(place *heap, int64_t size, place added) {
    int64_t hole = 0;
    for (int64_t child; (child = 2 * hole + 1) < size; hole = child) {
        child += child + 1 < size && comes_after(heap[child + 1], heap[child]);
        if (!comes_after(heap[child], added)) break;
        heap[hole] = heap[child];
    }
    heap[hole] = added;
}

/* The kth place among the classes whose logits are at most `most`, for a k of at most MOST_HEAPED.
 * `last` is a place that comes no earlier. */
static place kth_by_heap(row *r, int64_t k, double most, place last) {
    place heap[MOST_HEAPED];
    *heap = last;
    for (int64_t i = 1; i < k; i++) heap[i] = last;
    /* At least k classes reach the kth peak, so the search can start from there. */
    for (int64_t t = 0; t < r->tiles; t++)
        if (r->peaks[t] > heap->logit && r->peaks[t] <= most) replace_root(heap, k, (place){r->peaks[t], last.index});
    for (int64_t i = 1; i < k; i++) heap[i] = *heap;
    for (int64_t t = 0; t < r->tiles; t++) {
        if (comes_after((place){r->peaks[t], t * TILE}, *heap)) continue;
        const size_t count = read_tile(r, t);
        for (size_t i = 0; i < count; i++) {
            const place own = {r->tile[i], t * TILE + i};
            if ((own.logit >= heap->logit) + (own.logit <= most) == 2 && !comes_after(own, *heap)) replace_root(heap, k, own);
        }
    }
    return *heap;
}

/* Integers that are ordered as the logits are. Both zeros have one rank. */
static inline uint64_t rank_of(double logit) {
    uint64_t bits;
    memcpy(&bits, &logit, sizeof bits);
    const uint64_t sign = (uint64_t)1 << 63, negative = -(bits >> 63);
    return (((bits & ~sign) ^ negative) - negative) ^ sign;
}

static inline double logit_of(uint64_t rank) {
    const uint64_t sign = (uint64_t)1 << 63, bits = rank >= sign ? rank - sign : (sign - rank) | sign;
    double logit;
    memcpy(&logit, &bits, sizeof logit);
    return logit;
}

static place kth_tie(row *r, int64_t k, double logit) {
    for (int64_t t = 0; t < r->tiles; t++)
        for (size_t count = read_tile(r, t), i = 0; i < count; i++)
            if ((k -= r->tile[i] == logit) == 0) return (place){logit, t * TILE + i};
    return (place){logit, INT64_MAX};
}

/* A large heap would be slow, so histograms first narrow the range of logits that holds the kth. */
static place kth_place(row *r, int64_t k) {
    uint64_t low = rank_of(-DBL_MAX), high = rank_of(r->top.logit);
    for (int64_t within = k; within > MOST_HEAPED && low < high;) {
        const int width = 64 - __builtin_clzll(high - low), shift = width > BIN_BITS ? width - BIN_BITS : 0;
        /* The last bins take what is out of range. There are several, so that their counts overlap. */
        int64_t counts[(1 << BIN_BITS) + 8] = {0};
        for (int64_t t = 0; t < r->tiles; t++)
            for (size_t count = read_tile(r, t), i = 0; i < count; i++) {
                const uint64_t depth = high - rank_of(r->tile[i]), inside = -(uint64_t)(depth <= high - low);
                counts[(depth >> shift & inside) | (((1 << BIN_BITS) + i % 8) & ~inside)]++;
            }
        uint64_t bin = 0;
        for (; bin < 1 << BIN_BITS && counts[bin] < k; bin++) k -= counts[bin];
        if (bin == 1 << BIN_BITS) return (place){-DBL_MAX, INT64_MAX}; /* The rest are at -inf. */
        high -= bin << shift, within = counts[bin];
        if (high - low >= (uint64_t)1 << shift) low = high - (((uint64_t)1 << shift) - 1);
    }
    if (low == high) return kth_tie(r, k, logit_of(low));
    return kth_by_heap(r, k, logit_of(high), (place){logit_of(low), INT64_MAX});
}

static double mass_within(row *r, place cut) {
    const int spare_bits = __builtin_clzll(r->batch->classes) - 1;
    const double unit = (double)((uint64_t)1 << (spare_bits < 51 ? spare_bits : 51));
    uint64_t total = 0;
    for (int64_t t = 0; t < r->tiles; t++) {
        if (comes_after((place){r->peaks[t], t * TILE}, cut)) continue;
        const size_t count = read_tile(r, t);
        const bool is_past = t * TILE > cut.index;
        if (!is_past && cut.index < (t + 1) * TILE)
            for (size_t i = cut.index % TILE + 1; i < count; i++)
                if (r->tile[i] == cut.logit) r->tile[i] = -INFINITY;
        const double least = is_past ? nextafter(cut.logit, INFINITY) : cut.logit;
        total += r->batch->kernels->mass_of(count, r->tile, least, r->top.logit, r->request->temperature, unit);
    }
    return (double)total;
}

static inline double scaled(const row *r, double logit) { return (logit - r->origin) / r->request->temperature; }

static double score_of(const row *r, place own) {
    const uint64_t standard[] = {0, (uint64_t)0x3FF << 52};
    const block_counter origin = {0, r->request->offset};
    const uint64_t bits = r->batch->gumbel->draw(&r->batch->source, origin, r->request->start + own.index, standard);
    double noise;
    memcpy(&noise, &bits, sizeof noise);
    return scaled(r, own.logit) + noise;
}

/* The pair of words for each of a tile's first `count` classes. */
static const uint32_t *noise_words(const row *r, int64_t tile, size_t count, uint32_t *room) {
    const logit_batch *b = r->batch;
    const uint64_t start = r->request->start + tile * TILE;
    const block_counter first = {start / 2, r->request->offset};
    const size_t run = can_run_from(first.block) ? count / 2 : 0;
    if (run) b->kernels->ciphers[b->source.cipher].run[BITS_32](&b->source, first, run, room, already_cached(room));
    for (size_t i = run; i < count / 2 + start % 2; i++)
        source_block(&b->source, (block_counter){first.block + i, first.offset}, room + 4 * i);
    return room + start % 2 * 2;
}

/* Noise of `g` needs a uniform within exp(-g) of 1. The filters allow for rounding. */
static place winner_within(row *r, place cut) {
    const logit_batch *b = r->batch;
    place winner = r->top;
    double best = score_of(r, winner);
    const double slack = 1e-6 + fabs(best) * 0x1p-48;
    ALIGNED uint32_t room[BATCH_WORDS + 4];
    uint16_t found[TILE];
    for (int64_t t = 0; t < r->tiles; t++) {
        const double needed = best - slack - scaled(r, r->peaks[t]);
        if (needed > 46 || comes_after((place){r->peaks[t], t * TILE}, cut)) continue;
        const int64_t left = b->classes - t * TILE;
        const size_t count = left < TILE ? in_groups(left) : TILE;
        if (is_interrupted(b->interruption, TILE)) break;
        const uint32_t *words = noise_words(r, t, count, room);
        const uint32_t limit = needed > 0x1p-20 ? (uint32_t)(exp(-needed) * 0x1p32) : UINT32_MAX;
        const size_t candidates = b->kernels->find_pairs(words, count, limit, found);
        if (candidates) read_tile(r, t);
        for (size_t n = 0; n < candidates; n++) {
            const place own = {r->tile[found[n]], t * TILE + found[n]};
            const uint32_t gap = ~words[2 * found[n]];
            const double most = gap ? 0.6932 * (__builtin_clz(gap) + 1) : 46;
            if (scaled(r, own.logit) + most < best - slack || comes_after(own, cut)) continue;
            const double score = score_of(r, own);
            if (score > best || (score == best && own.index < winner.index)) best = score, winner = own;
        }
    }
    return winner;
}

static double logarithm_of(const logit_batch *b, double x) {
    uint64_t bits;
    memcpy(&bits, &x, sizeof bits);
    bits = b->logarithm->draw(&b->source, (block_counter){0, 0}, 0, &bits);
    memcpy(&x, &bits, sizeof x);
    return x;
}

static int64_t choose(row *r) {
    const logit_request *request = r->request;
    if (!find_peaks(r)) return BAD_LOGITS;
    if (request->temperature == 0) return r->top.index;
    /* Beside a huge score the noise would be lost to rounding. */
    r->origin = fabs(r->top.logit / request->temperature) < 0x1p24 ? 0 : r->top.logit;
    place cut = {-DBL_MAX, INT64_MAX};
    if (request->top_k < r->batch->classes) cut = kth_place(r, request->top_k);
    place winner = winner_within(r, cut);
    if (winner.index == r->top.index) return winner.index;
    /* A winner that is too unlikely, or outside the nucleus, rules out itself and all that come after it. */
    const double least = request->min_p ? logarithm_of(r->batch, request->min_p) : -INFINITY;
    const double limit = request->top_p < 1 ? request->top_p * mass_within(r, cut) : 0;
    while (winner.index != r->top.index && r->tiles) {
        cut = (place){winner.logit, winner.index - 1};
        const bool is_likely = (winner.logit - r->top.logit) / request->temperature >= least;
        if (is_likely && (request->top_p == 1 || mass_within(r, cut) < limit)) break;
        winner = winner_within(r, cut);
    }
    return winner.index;
}

int64_t best_class(const logit_batch *batch, const logit_request *request) {
    row r;
    r.batch = batch, r.request = request, r.tiles = (batch->classes + TILE - 1) / TILE;
    if (is_interrupted(batch->interruption, 0)) return BAD_LOGITS;
    r.peaks = malloc(r.tiles * sizeof(double));
    if (!r.peaks) return NO_MEMORY;
    float_mode mode = enter_ieee_mode();
    const int64_t chosen = choose(&r);
    leave_ieee_mode(mode);
    free(r.peaks);
    return chosen;
}
