# cython: boundscheck=False, cdivision=True
"""The SIMD engine, for opake's own use. It trusts its arguments."""

cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from cpython.time cimport monotonic
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy, memset

from opake._backends.cpu cimport c_engine as c
from opake._core.float_mode cimport enter_ieee_mode, float_mode, leave_ieee_mode

from opake._core.keys import CIPHERS
from opake._core.views import View
from opake.exceptions import OpakeError

cnp.import_array()

cdef enum:
    # A chunk is at most 32 units, each a whole number of batches. A formula's are smaller, as it is slower.
    UNIT = 3 << 14
    FORMULA_UNIT = 3 << 12
    # An item with more elements than this must look out for signals itself.
    LONGEST_UNWATCHED = 1 << 21
    # Waking a thread takes about as long as drawing this many elements.
    ELEMENTS_A_THREAD = 1 << 17

# Taking the GIL back can cost milliseconds, so signals are not checked after every chunk.
cdef double SECONDS_BETWEEN_SIGNALS = 0.1

cdef const c.kernel_table *chosen = c.supported_kernels(0)
cdef int64_t most_threads = 1

cdef dict RECIPE_NUMBERS = {}
cdef const c.recipe *listed = c.RECIPES
while listed.distribution:
    RECIPE_NUMBERS[listed.distribution.decode(), listed.type.decode()] = listed - c.RECIPES
    listed += 1

cdef dict CIPHER_IDS = {name: number for number, name in enumerate(CIPHERS)}


cdef int handle_signals() except -1 with gil:
    return PyErr_CheckSignals()


cdef const c.kernel_table *kernels() noexcept nogil:
    return chosen


cdef const c.kernel_table *refill_kernels() noexcept nogil:
    return c.kernels_amid_scalar_code(chosen)


def supported_isas():
    """The instruction sets that this processor runs, fastest first."""
    names = []
    while c.supported_kernels(len(names)):
        names.append(c.supported_kernels(len(names)).name.decode())
    return names


def current_isa():
    return chosen.name.decode()


def use_isa(name):
    global chosen
    chosen = c.supported_kernels(supported_isas().index(name))


def thread_count():
    return most_threads


def use_threads(count):
    global most_threads
    most_threads = count


def recipe_number(distribution, element):
    try:
        return RECIPE_NUMBERS[distribution.name, element.name]
    except KeyError:
        raise ImportError(f"opake was built without {distribution.name}; run `make build`") from None


cdef const c.recipe *recipe_for(distribution, element) except NULL:
    return c.RECIPES + <int>recipe_number(distribution, element)


cdef c.item_format format_of(element) except *:
    return c.item_format(ord(element.letter), element.size, element.swapped)


cdef open_source(c.word_source *to, source):
    cdef uint64_t key[c.MOST_KEY_WORDS]
    memset(key, 0, sizeof(key))
    for n, word in enumerate(source.key_words):
        key[n] = word
    c.source_open(to, CIPHER_IDS[source.cipher], key)


cdef uint64_t scalar_bits(value, bint is_real) except? 0:
    cdef double real
    cdef uint64_t bits
    if not is_real:
        return value
    real = value
    memcpy(&bits, &real, sizeof(bits))
    return bits


def scalar_flags(distribution, element, operands):
    """Checks operands that are all numbers, and returns a bit for each rule that they break."""
    cdef const c.recipe *recipe = recipe_for(distribution, element)
    cdef uint64_t values[c.MOST_OPERANDS]
    cdef int n
    for n in range(recipe.operand_count):
        values[n] = scalar_bits(operands[n], recipe.is_real[n])
    cdef float_mode mode = enter_ieee_mode()
    cdef uint64_t flags = recipe.check(values)
    leave_ieee_mode(mode)
    return flags


cdef class Task:
    """Work on `size` elements, in items that any number of threads may share."""

    cdef void divide(self, int64_t size, int64_t items) noexcept:
        self.size, self.shared.size = size, items
        self.shared.unit = UNIT if items == size else max(1, <int64_t>UNIT // (size // items))
        self.shared.do_chunk, self.shared.context = do_chunk_of, <void *>self

    def run(self):
        """Does all of the work, with helper threads if there is enough of it."""
        cdef int helpers = min(most_threads, self.size // ELEMENTS_A_THREAD) - 1
        cdef bint whole
        if helpers <= 0 or self.interruption.handle_signals:
            self.run_chunks()
            return
        c.start_sharing(&self.shared, helpers)
        try:
            self.run_chunks()
        finally:  # In Python, a second signal could skip this.
            with nogil:
                whole = c.stop_sharing(&self.shared)
        if not whole:
            raise OpakeError("a signal handler forked during this draw, so the child has only part of it")

    cdef c.interruption *watch_long_items(self) noexcept:
        """What a very long item should poll, or else NULL. Such items stay on the caller's thread."""
        if self.size <= <int64_t>LONGEST_UNWATCHED * min(self.shared.size, <int64_t>1 << 40):
            return NULL
        self.interruption.handle_signals = handle_signals
        return &self.interruption

    cdef int run_chunks(self) except -1:
        cdef bint more = True
        cdef double pause
        if self.size < c.WORTH_RELEASING_GIL:
            c.do_next_chunk(&self.shared)
            return 0
        while more:
            PyErr_CheckSignals()
            with nogil:
                pause = monotonic() + SECONDS_BETWEEN_SIGNALS
                while more and not self.interruption.happened and monotonic() < pause:
                    more = c.do_next_chunk(&self.shared)
            if self.interruption.happened:
                return -1  # The handler's exception is still set.
        return 0

    cdef void do_chunk(self, int64_t begin, int64_t count) noexcept nogil:
        pass


cdef void do_chunk_of(void *task, int64_t begin, int64_t count) noexcept nogil:
    (<Task>task).do_chunk(begin, count)


cdef class Job(Task):
    """A task over a `fill_job`. Its items are elements, or the rows of a vector draw."""

    cdef c.fill_job job

    cdef lay_out(self, distribution, element, offset, operands, list axes, bint by_rows):
        """Copies operands and axes into the job. With `by_rows`, the last axis holds the classes."""
        cdef c.fill_job *job = &self.job
        cdef int track
        job.kernels, job.recipe = chosen, recipe_for(distribution, element)
        for track, operand in enumerate((offset, *operands), c.OFFSET):
            if type(operand) is View:
                job.start[track], job.format[track] = operand.pointer, format_of(operand.type)
            else:
                job.start[track] = scalar_bits(operand, track >= c.OPERAND and job.recipe.is_real[track - c.OPERAND])
        for axis in axes:
            job.axes[job.axis_count].length = axis[0]
            for track in range(len(axis) - 1):
                job.axes[job.axis_count].stride[track] = axis[track + 1]
            job.axis_count += 1
        job.axis_count -= by_rows


cdef inline int64_t item_count(const c.fill_job *job) noexcept nogil:
    cdef int64_t count = 1
    cdef int axis
    for axis in range(job.axis_count):
        count *= job.axes[axis].length
    return count


cdef inline int64_t item_size(const c.fill_job *job, bint by_rows) noexcept nogil:
    return job.axes[job.axis_count].length if by_rows else 1


cdef class Fill(Job):
    """Writes a request to a destination."""

    cdef c.tiling tiles
    cdef bint lacked_memory

    def __init__(self, request, destination, axes):
        cdef c.fill_job *job = &self.job
        self.borrowed = request, destination
        self.lay_out(request.distribution, destination.type, request.offset, request.operands, axes,
                     request.distribution.is_vector)
        open_source(&job.source, request.source)
        job.block, job.shift = request.block, request.shift
        job.start[c.OUT], job.start[c.INDEX] = destination.pointer, request.start
        c.settle_job(job, request.switched)
        if request.tally is not None:
            job.parameters[2] = request.tally.pointer

    def run(self):
        cdef int64_t count = item_count(&self.job)
        self.tiles = c.plan_tiles(&self.job)
        self.divide(count * item_size(&self.job, self.job.recipe.vector), self.tiles.count or count)
        if self.job.recipe.program or self.job.recipe.vector:
            self.shared.unit = max(1, self.shared.unit * FORMULA_UNIT // UNIT)
        self.job.interruption = self.watch_long_items()
        Task.run(self)
        check_filled(not self.lacked_memory)

    cdef void do_chunk(self, int64_t begin, int64_t count) noexcept nogil:
        if not fill_items(&self.job, &self.tiles, begin, begin + count):
            self.lacked_memory = True


cdef inline bint fill_items(const c.fill_job *job, const c.tiling *tiles, int64_t begin, int64_t end) noexcept nogil:
    cdef int64_t number
    if tiles.count == 0:
        return c.fill(job, begin, end)
    for number in range(begin, end):
        c.fill_tile(job, tiles, number)
    return True


cdef bint fill_here(const c.fill_job *job, int64_t count) noexcept nogil:
    """Runs a settled job on this thread, for modules that are not linked with the engine."""
    return c.fill(job, 0, count)


cdef inline int check_filled(bint filled) except -1:
    if not filled:
        raise MemoryError("there is no memory for a row of classes")
    return 0


cdef int run_job(c.fill_job *job) except -1:
    """Runs a settled job that is not empty. One too small to share out needs no task."""
    cdef int64_t count = item_count(job), size = count * item_size(job, job.recipe.vector)
    cdef Fill task
    cdef bint filled
    if size > ELEMENTS_A_THREAD:
        task = Fill.__new__(Fill)
        task.job = job[0]
        task.run()
        return 0
    if job.axis_count == 1 and size < c.WORTH_RELEASING_GIL:
        return check_filled(c.fill(job, 0, count))
    cdef c.tiling tiles = c.plan_tiles(job)
    if size < c.WORTH_RELEASING_GIL:
        return check_filled(fill_items(job, &tiles, 0, tiles.count or count))
    with nogil:
        filled = fill_items(job, &tiles, 0, tiles.count or count)
    return check_filled(filled)


cdef class Scan(Job):
    """Reads operands. Running it gathers their `flags`."""

    cdef readonly uint64_t flags
    cdef bint by_rows

    def __init__(self, distribution, element, offset, operands, axes, by_rows=False):
        self.borrowed = offset, operands
        self.lay_out(distribution, element, offset, operands, axes, by_rows)
        self.divide_by(by_rows)

    cdef void divide_by(self, bint by_rows) noexcept:
        self.by_rows = by_rows
        self.divide(item_count(&self.job) * item_size(&self.job, by_rows), item_count(&self.job))
        self.job.interruption = self.watch_long_items() if by_rows else NULL

    cdef void do_chunk(self, int64_t begin, int64_t count) noexcept nogil:
        (c.check_sums if self.by_rows else c.check_operands)(&self.job, begin, begin + count, &self.flags)

    def weigh_trees(self, cnp.ndarray left not None, cnp.ndarray right not None):
        c.weigh_trees(&self.job, self.shared.size, <double *>cnp.PyArray_DATA(left), <double *>cnp.PyArray_DATA(right))

    def convert(self, int number, cnp.ndarray out not None):
        c.convert_operands(&self.job, self.size, number, cnp.PyArray_ITEMSIZE(out), cnp.PyArray_BYTES(out))

    def set_up(self):
        """The bits of the set-up values, where no operand that they need is an array."""
        cdef const c.recipe *recipe = self.job.recipe
        cdef uint64_t setup[c.MOST_SETUP_VALUES]
        cdef float_mode mode = enter_ieee_mode()
        recipe.set_up(self.job.start + <int>c.OPERAND, setup)
        leave_ieee_mode(mode)
        return [setup[n] for n in range(recipe.setup_count)]


cdef uint64_t flags_of(const c.fill_job *scan, bint by_rows) except? 0:
    cdef uint64_t flags = 0
    cdef Scan task
    if item_count(scan) * item_size(scan, by_rows) <= ELEMENTS_A_THREAD:
        (c.check_sums if by_rows else c.check_operands)(scan, 0, item_count(scan), &flags)
        return flags
    task = Scan.__new__(Scan)
    task.job = scan[0]
    task.divide_by(by_rows)
    task.run()
    return task.flags


cdef bint settle_if_valid(c.fill_job *job, bint type_was_chosen) except -1:
    """Checks a job's operands, and makes it ready to run. False leaves the verdict to the planner."""
    cdef c.fill_job scan
    cdef uint64_t flags = 0
    job.kernels = chosen
    if not c.has_array_operands(job):
        c.check_operands(job, 0, 1, &flags)
    elif c.plan_scan(job, False, &scan):
        flags = flags_of(&scan, False)
        if job.recipe.sums_to_one and flags == 0:
            c.plan_scan(job, True, &scan)
            flags = flags_of(&scan, True)
    else:
        return False
    if flags & ~(c.SWITCH_FLAG | (c.COARSE_FLAG if type_was_chosen else 0)):
        return False
    if item_count(job):
        c.settle_job(job, flags & c.SWITCH_FLAG != 0)
    return True


cdef bint settle_numbers(c.fill_job *job) noexcept nogil:
    """The same for a job that is not empty, and has no array among its operands."""
    cdef uint64_t flags = 0
    job.kernels = chosen
    c.check_operands(job, 0, 1, &flags)
    if flags & ~(c.SWITCH_FLAG | c.COARSE_FLAG):
        return False
    c.settle_job(job, flags & c.SWITCH_FLAG != 0)
    return True


cdef const c.recipe *numbered_recipe(int number) noexcept nogil:
    return c.RECIPES + number
