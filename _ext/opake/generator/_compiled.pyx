# cython: cdivision=True
"""The Generator's draws as C functions, for Numba. They need no GIL, and take no lock.

Threads that race on one generator get wrong values, but every index here stays within its array.
"""

cimport cython
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport INT64_MAX, UINT64_MAX, int64_t, uint32_t, uint64_t, uintptr_t
from libc.stdlib cimport calloc
from libc.string cimport memset

from opake._backends.cpu cimport c_engine as c
from opake._backends.cpu.engine cimport fill_here, kernels, numbered_recipe, settle_numbers
from opake._core.float_mode cimport enter_ieee_mode, float_mode, leave_ieee_mode
from opake.generator cimport c_dealing as d
from opake.generator cimport c_stream as s
from opake.generator._philox cimport Philox4x32, transform_of

cdef enum:
    # The first tables hold `STANDARD` values, and each of the others serves some of the formulas.
    FORMULAS = 4
    # A formula gets a table after LEAST_REPEATS calls with the same parameters, each within
    # MOST_WORDS_APART words of the one before.
    LEAST_REPEATS = 32
    MOST_WORDS_APART = 16

cdef struct numbered_call:
    uint64_t recipe
    uint64_t parameters[3]

cdef c.transform_id STANDARD[FORMULAS]
STANDARD[:] = [c.NORMAL_64, c.EXPONENTIAL_64, c.NORMAL_32, c.EXPONENTIAL_32]

# The values of the buffer's words, which a loop reads far faster than it could make each.
cdef struct table:
    uint64_t values[s.BATCH_WORDS >> 1]
    numbered_call call
    uint64_t repeats, latest_position


def make_tables(Philox4x32 source not None):
    """Every function below needs them. It returns the stream's address."""
    with cython.critical_section(source):
        if source.stream.tables == NULL:
            source.stream.tables = calloc(s.TABLE_COUNT, sizeof(table))
    if source.stream.tables == NULL:
        raise MemoryError
    return <uintptr_t>&source.stream


cdef uint64_t next_words(s.word_stream *stream, uint64_t count) noexcept nogil:
    """One word or two, the first high."""
    return s.stream_next64(stream) if count == 2 else s.stream_next32(stream)


cdef uintptr_t next_standard(s.word_stream *stream, uint64_t number) noexcept nogil:
    """Makes a table of normals or exponentials, and takes the next of them. Returns its address."""
    cdef c.transform_id transform = STANDARD[number]
    cdef uint64_t *values = (<table *>stream.tables)[number].values
    cdef int skip = s.stream_seek_group(stream, transform), words = c.words_per_element(transform)
    cdef uint32_t cursor = stream.cursor
    if cursor >= stream.filled:
        cursor = s.stream_refill(stream)
    cdef float_mode mode = enter_ieee_mode()
    stream.kernels.transform[<int>transform](stream.buffer, s.BATCH_WORDS // words, NULL, NULL, values)
    leave_ieee_mode(mode)
    stream.tabled[number] = s.BATCH_WORDS
    s.stream_pass(stream, transform, skip + 1)
    return <uintptr_t>values + 4 * (cursor + skip * words)


cdef bint settle(c.fill_job *job, const numbered_call *call, void *out, int64_t count) noexcept nogil:
    cdef int n
    job.recipe, job.limits, job.interruption, job.axis_count = numbered_recipe(call.recipe), NULL, NULL, 1
    memset(job.start, 0, sizeof(job.start))
    memset(job.format, 0, sizeof(job.format))
    memset(job.axes, 0, sizeof(c.fill_axis))
    for n in range(job.recipe.operand_count):
        job.start[<int>c.OPERAND + n] = call.parameters[job.recipe.parameter[n]]
    job.start[<int>c.OUT], job.axes[0].length = <uintptr_t>out, count
    job.axes[0].stride[<int>c.OUT], job.axes[0].stride[<int>c.INDEX] = job.recipe.format.size, 1
    return settle_numbers(job)


cdef uint64_t fill(s.word_stream *stream, uint64_t recipe, uint64_t first, uint64_t second, uint64_t third,
                   void *out, int64_t count) noexcept nogil:
    """Fills contiguous memory. It returns 0, with nothing moved, if the parameters are bad or rare."""
    cdef c.fill_job job
    cdef numbered_call call = numbered_call(recipe, [first, second, third])
    if not settle(&job, &call, out, count):
        return 0
    if count:
        s.stream_reserve(stream, transform_of(job.recipe), count, &job)
        fill_here(&job, count)
    return 1


cdef uint64_t draw_one(s.word_stream *stream, uint64_t recipe, uint64_t first, uint64_t second,
                       uint64_t third) noexcept nogil:
    """The 64 bits of a formula's next value, or all ones where `fill` would give 0. No draw gives those."""
    cdef const c.recipe *formula = numbered_recipe(recipe)
    cdef uint64_t operands[c.MOST_OPERANDS]
    operands[:] = [first, second, third, 0]
    cdef uint64_t value = UINT64_MAX
    cdef uint32_t cursor = stream.cursor + 1 & ~1U
    cdef float_mode mode = enter_ieee_mode()
    if not formula.check(operands) & ~c.COARSE_FLAG:
        value = formula.draw(&stream.source, stream.at, cursor // 2, operands)
        if formula.saturates and formula.format.kind != c'f':
            value = min(value, <uint64_t>INT64_MAX)
        stream.cursor = cursor
        s.stream_pass(stream, c.EXPONENTIAL_64, 1)
    leave_ieee_mode(mode)
    return value


cdef uint64_t next_by_formula(s.word_stream *stream, uint64_t recipe, uint64_t number, uint64_t first,
                              uint64_t second, uint64_t third) noexcept nogil:
    """As `draw_one`. `number` says which table it may use."""
    cdef table *own = <table *>stream.tables + number
    cdef uint32_t cursor = stream.cursor + 1 & ~1U
    cdef uint64_t position = 4 * stream.at.block + cursor
    cdef uint64_t *known = own.call.parameters
    if (own.call.recipe ^ recipe) | (known[0] ^ first) | (known[1] ^ second) | (known[2] ^ third):
        own.call.recipe, known[0], known[1], known[2] = recipe, first, second, third
        own.repeats = stream.tabled[number] = 0
    own.repeats = own.repeats + 1 if position - own.latest_position <= MOST_WORDS_APART else 0
    own.latest_position = position
    if cursor >= stream.tabled[number]:
        if own.repeats < LEAST_REPEATS or not make_formula_table(stream, number):
            return draw_one(stream, recipe, first, second, third)
        cursor = (stream.cursor + 1 & ~1U) % s.BATCH_WORDS
    stream.cursor = cursor + 2
    return own.values[cursor // 2]


cdef bint make_formula_table(s.word_stream *stream, uint64_t number) noexcept nogil:
    cdef table *own = <table *>stream.tables + number
    cdef numbered_call call = own.call
    cdef c.fill_job job
    if not settle(&job, &call, own.values, s.BATCH_WORDS // 2):
        return False
    if stream.cursor + 2 > stream.filled:
        s.stream_refill(stream)
    job.source, job.block, job.shift, job.start[<int>c.OFFSET] = stream.source, stream.at.block, 0, stream.at.offset
    fill_here(&job, s.BATCH_WORDS // 2)
    stream.tabled[number] = s.BATCH_WORDS
    return True


cdef d.word_place reserve_words(s.word_stream *stream, uint64_t count) noexcept nogil:
    cdef d.word_place place
    place.kernels, place.source, place.word = kernels(), stream.source, s.stream_word(stream)
    place.at.block, place.at.offset = s.stream_block(stream), stream.at.offset
    if count:  # An empty draw keeps the spare normal.
        s.stream_pass(stream, c.BITS_32, count)
    return place


cdef uint64_t fill_integers(s.word_stream *stream, uint64_t low, uint64_t range, char *out, uint64_t size,
                            uint64_t count) noexcept nogil:
    cdef d.word_place place = reserve_words(stream, count)
    d.draw_integers(&place, low, range, size, count, out)
    return 0


cdef uint64_t next_below(s.word_stream *stream, uint64_t range) noexcept nogil:
    """One integer from 0 to `range`. It leaves words in the buffer for those that follow."""
    cdef uint64_t value
    if stream.cursor >= stream.filled:
        s.stream_refill(stream)
    fill_integers(stream, 0, range, <char *>&value, 8, 1)
    return value


cdef uint64_t shuffle(s.word_stream *stream, char *start, uint64_t size, ptrdiff_t stride,
                      uint64_t count) noexcept nogil:
    cdef d.word_place place = reserve_words(stream, count)
    cdef d.deck_list deck = d.deck_list(start, size, stride, count, 1, 0, 0)
    d.deal(&place, &deck, count)
    return 0


cdef uint64_t exponentiate(double *values, uint64_t count) noexcept nogil:
    s.exponentiate_exactly(kernels(), count, values)
    return 0


cdef s.word_stream MODEL

#: Each function's address, and how many arguments it has. All of those, and its result, have 64 bits.
FUNCTIONS = {
    "exponentiate": (<uintptr_t>exponentiate, 2),
    "fill": (<uintptr_t>fill, 7),
    "fill_integers": (<uintptr_t>fill_integers, 6),
    "next_below": (<uintptr_t>next_below, 2),
    "next_by_formula": (<uintptr_t>next_by_formula, 6),
    "next_standard": (<uintptr_t>next_standard, 2),
    "next_words": (<uintptr_t>next_words, 2),
    "shuffle": (<uintptr_t>shuffle, 5),
}
#: Where a stream's fields lie, in bytes.
OFFSETS = {
    "cursor": <char *>&MODEL.cursor - <char *>&MODEL,
    "filled": <char *>&MODEL.filled - <char *>&MODEL,
    "spare": <char *>&MODEL.spare - <char *>&MODEL,
    "tabled": <char *>MODEL.tabled - <char *>&MODEL,
    "tables": <char *>&MODEL.tables - <char *>&MODEL,
    "buffer": <char *>MODEL.buffer - <char *>&MODEL,
}
TABLE_SIZE = sizeof(table)
STANDARD_TABLES = [("normal", 8), ("exponential", 8), ("normal", 4), ("exponential", 4)]
FORMULA_TABLES = range(FORMULAS, s.TABLE_COUNT)
