# cython: boundscheck=False, cdivision=True
"""The SIMD engine, for opake's own use. It trusts its arguments."""

cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy, memset

from opake._backends.cpu cimport c_engine as c
from opake._core.float_mode cimport enter_ieee_mode, float_mode, leave_ieee_mode

from opake._core.keys import CIPHERS
from opake._core.views import View

cnp.import_array()

cdef enum:
    UNIT = 3 << 14  # elements: a whole number of batches
    # Taking the GIL back can cost milliseconds, so signals are not checked after every chunk.
    CHUNKS_BETWEEN_SIGNALS = 16

cdef const c.kernel_table *chosen = c.supported_kernels(0)

cdef dict RECIPE_NUMBERS = {}
cdef const c.recipe *listed = c.RECIPES
while listed.distribution:
    RECIPE_NUMBERS[listed.distribution.decode(), listed.type.decode()] = listed - c.RECIPES
    listed += 1

cdef dict CIPHER_IDS = {name: number for number, name in enumerate(CIPHERS)}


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
    """What a `Scan` would gather, where no operand is an array."""
    cdef const c.recipe *recipe = recipe_for(distribution, element)
    cdef uint64_t values[c.MOST_OPERANDS]
    cdef int n
    for n in range(recipe.operand_count):
        values[n] = scalar_bits(operands[n], recipe.is_real[n])
    cdef float_mode mode = enter_ieee_mode()
    cdef uint64_t flags = recipe.check(values)
    leave_ieee_mode(mode)
    return flags


cdef bint settle_if_valid(c.fill_job *job, int64_t count) noexcept:
    """For a small job whose operands have not been checked."""
    cdef uint64_t flags = 0
    job.kernels = chosen
    c.check_operands(job, 0, count, &flags)
    if flags & ~c.SWITCH_FLAG:
        return False
    c.settle_job(job, flags != 0)
    return True


cdef bint vector_is_valid(c.fill_job *job) noexcept:
    """The same for a vector draw whose rows, along one axis, all have the same parameters."""
    cdef uint64_t flags = 0
    job.kernels, job.axis_count = chosen, 2  # the first row's classes, as if they were elements
    c.check_operands(job, 0, job.axes[1].length, &flags)
    job.axis_count = 1
    if job.recipe.sums_to_one:
        c.check_sums(job, 0, 1, &flags)
    return flags == 0


cdef int fill_here(const c.fill_job *job, int64_t count) except -1 nogil:
    if not c.fill(job, 0, count):
        raise MemoryError("there is no memory for a row of classes")
    return 0


cdef class Task:
    """Work on `size` elements, in items that any number of threads may share."""

    cdef void divide(self, int64_t size, int64_t items) noexcept:
        self.size, self.shared.size = size, items
        self.shared.unit = UNIT if items == size else max(1, <int64_t>UNIT // (size // items))
        self.shared.do_chunk, self.shared.context = do_chunk_of, <void *>self

    def run(self):
        cdef bint more = True
        if self.size < c.WORTH_RELEASING_GIL:
            c.do_chunks(&self.shared, CHUNKS_BETWEEN_SIGNALS)
            return
        # With many helpers the caller may get little of a core, and its waits cost the draw little.
        cdef int chunks = max(1, <int>CHUNKS_BETWEEN_SIGNALS // max(1, self.shared.most_helpers))
        while more:
            PyErr_CheckSignals()
            with nogil:
                more = c.do_chunks(&self.shared, chunks)

    def run_with_helpers(self, int most_helpers):
        """Returns whether the work is whole. It is not in a child that a signal handler forked."""
        cdef bint whole
        c.start_sharing(&self.shared, most_helpers)
        try:
            self.run()
        finally:  # in Python, a second signal could skip this
            with nogil:
                whole = c.stop_sharing(&self.shared)
        return whole

    cdef void do_chunk(self, int64_t begin, int64_t count) noexcept nogil:
        pass


cdef void do_chunk_of(void *task, int64_t begin, int64_t count) noexcept nogil:
    (<Task>task).do_chunk(begin, count)


cdef class Job(Task):
    """A task over an offset and operands, along axes from `opake._core.request`."""

    cdef c.fill_job job

    cdef int64_t lay_out(self, distribution, element, offset, operands, list axes) except -1:
        """Returns the number of elements."""
        cdef c.fill_job *job = &self.job
        cdef int64_t size = 1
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
            size *= job.axes[job.axis_count].length
            job.axis_count += 1
        return size

    cdef int64_t leave_out_classes(self) noexcept:
        """A vector draw's items are rows. Returns how many elements each has."""
        self.job.axis_count -= 1
        return self.job.axes[self.job.axis_count].length


cdef class Fill(Job):
    """Writes a request to a destination."""

    cdef c.tiling tiles
    cdef readonly bint lacked_memory

    def __init__(self, request, destination, axes):
        cdef c.fill_job *job = &self.job
        self.borrowed = request, destination
        size = self.lay_out(request.distribution, destination.type, request.offset, request.operands, axes)
        open_source(&job.source, request.source)
        job.block, job.shift = request.block, request.shift
        job.start[c.OUT], job.start[c.INDEX] = destination.pointer, request.start
        if request.distribution.is_vector:
            self.divide(size, size // self.leave_out_classes())
            return
        c.settle_job(job, request.switched)
        self.tiles = c.plan_tiles(job)
        self.divide(size, self.tiles.count or size)

    cdef void do_chunk(self, int64_t begin, int64_t count) noexcept nogil:
        cdef int64_t number
        if self.tiles.count == 0:
            if not c.fill(&self.job, begin, begin + count):
                self.lacked_memory = True
            return
        for number in range(begin, begin + count):
            c.fill_tile(&self.job, &self.tiles, number)


cdef Task task_for(const c.fill_job *job, int64_t count):
    """For a settled job that needs no tiles, and whose memory the caller keeps alive."""
    cdef Fill task = Fill.__new__(Fill)
    task.job = job[0]
    task.divide(count, count)
    return task


cdef class Scan(Job):
    """Reads operands. Running it gathers their `flags`."""

    cdef readonly uint64_t flags
    cdef bint by_rows

    def __init__(self, distribution, element, offset, operands, axes, by_rows=False):
        self.borrowed, self.by_rows = (offset, operands), by_rows
        size = self.lay_out(distribution, element, offset, operands, axes)
        self.divide(size, size // self.leave_out_classes() if by_rows else size)

    cdef void do_chunk(self, int64_t begin, int64_t count) noexcept nogil:
        if self.by_rows:
            c.check_sums(&self.job, begin, begin + count, &self.flags)
        else:
            c.check_operands(&self.job, begin, begin + count, &self.flags)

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
