# cython: boundscheck=False, cdivision=True
"""The SIMD engine, for opake's own use. It trusts its arguments."""

cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int64_t, uint32_t, uint64_t, uintptr_t

from opake cimport _kernels as c

import numpy as np

cnp.import_array()

TRANSFORMS = {
    "bits_32": c.BITS_32,
    "bits_64": c.BITS_64,
    "uniform_float16": c.UNIFORM_FLOAT16,
    "uniform_bfloat16": c.UNIFORM_BFLOAT16,
    "uniform_32": c.UNIFORM_32,
    "uniform_64": c.UNIFORM_64,
    "normal_32": c.NORMAL_32,
    "normal_64": c.NORMAL_64,
    "exponential_32": c.EXPONENTIAL_32,
    "exponential_64": c.EXPONENTIAL_64,
    "bernoulli_32": c.BERNOULLI_32,
    "bernoulli_64": c.BERNOULLI_64,
    "integers_32": c.INTEGERS_32,
    "integers_64": c.INTEGERS_64,
    "wide_integers_64": c.WIDE_INTEGERS_64,
}
STORAGES = {
    "working": c.AS_WORKING,
    "float16": c.AS_FLOAT16,
    "bfloat16": c.AS_BFLOAT16,
    "low_16": c.AS_LOW_16,
    "low_8": c.AS_LOW_8,
}

cdef enum:
    UNIT = 3 << 14  # elements: a whole number of batches
    # Taking the GIL back can cost milliseconds, so signals are not checked after every chunk.
    CHUNKS_BETWEEN_SIGNALS = 16
    PICKS_BETWEEN_SIGNALS = 1 << 22

cdef const c.kernel_table *chosen = c.supported_kernels(0)


cdef const kernel_table *kernels() noexcept nogil:
    return chosen


cdef void exponentiate(size_t count, double *values) noexcept nogil:
    c.exponentiate_exactly(chosen, count, values)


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


def address(cnp.ndarray array not None):
    return <uintptr_t>cnp.PyArray_DATA(array)


def prefer_huge_pages(uintptr_t pointer, size_t size):
    c.prefer_huge_pages(pointer, size)


cdef class IeeeMode:
    """Within this context, Python and NumPy round to nearest and keep subnormals, as kernels do."""

    cdef c.float_mode saved

    def __enter__(self):
        self.saved = c.enter_ieee_mode()

    def __exit__(self, *exception):
        c.leave_ieee_mode(self.saved)


cdef class Task:
    """Work on `size` elements, in items that any number of threads may share."""

    cdef readonly int64_t size
    cdef c.shared_task shared
    cdef object borrowed  # whatever owns the memory

    cdef void divide(self, int64_t size, int64_t items) noexcept:
        self.size, self.shared.size = size, items
        self.shared.unit = UNIT if items == size else UNIT // (size // items)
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


cdef class Fill(Task):
    """Writes a request to a destination, along `opake._request.merged_axes`, or flat if None."""

    cdef c.fill_job job
    cdef c.tiling tiles

    def __init__(self, c.transform_id transform, c.storage_id storage, request, destination, axes):
        cdef c.fill_job *job = &self.job
        self.borrowed = request, destination
        job.kernels, job.transform, job.storage = chosen, transform, storage
        c.philox_schedule(request.seed, &job.key)
        job.block, job.shift = request.block, request.shift
        job.start[c.OUT], job.start[c.INDEX] = destination.pointer, request.first
        self.set_operand(c.OFFSET, request.offset)
        if request.parameters is not None:
            job.has_parameters = True
            self.set_operand(c.FIRST, request.parameters[0])
            self.set_operand(c.SECOND, request.parameters[1])
        if request.addend is not None:
            job.first_is_addend = job.is_array[c.FIRST] = True
            job.start[c.FIRST] = request.addend.pointer

        cdef int64_t size = 1, length
        cdef c.fill_axis *axis = job.axes
        for length in <tuple>destination.shape:
            size *= length
        if axes is None:
            job.axis_count, axis.length = 1, size
            axis.stride[c.OUT], axis.stride[c.INDEX] = c.stored_size(job), 1
            axis.stride[c.FIRST] = c.stored_size(job) if job.first_is_addend else 0
        else:
            job.axis_count = len(axes)
            for axis.length, *strides in axes:
                axis.stride = strides
                axis += 1
        self.tiles = c.plan_tiles(job)
        self.divide(size, self.tiles.count or size)

    cdef set_operand(self, int operand, value):
        if not cnp.PyArray_Check(value):
            self.job.start[operand] = value
            return
        cdef void *data = cnp.PyArray_DATA(value)
        if cnp.PyArray_NDIM(value) > 0:
            self.job.is_array[operand], self.job.start[operand] = True, <uintptr_t>data
        elif cnp.PyArray_ITEMSIZE(value) == 4:
            self.job.start[operand] = (<uint32_t *>data)[0]
        else:
            self.job.start[operand] = (<uint64_t *>data)[0]

    cdef void do_chunk(self, int64_t begin, int64_t count) noexcept nogil:
        cdef int64_t number
        if self.tiles.count == 0:
            c.fill(&self.job, begin, begin + count)
            return
        for number in range(begin, begin + count):
            c.fill_tile(&self.job, &self.tiles, number)


cdef class Permute(Task):
    """Writes positions `first`, `first + step`, ... of a permutation of more than 256 items."""

    cdef uint64_t seed, offset, n, first
    cdef int64_t step
    cdef uint64_t *out

    def __init__(self, seed, offset, n, first, step, cnp.ndarray out):
        self.seed, self.offset, self.n, self.first, self.step = seed, offset, n, first, step
        self.borrowed, self.out = out, <uint64_t *>cnp.PyArray_DATA(out)
        self.divide(len(out), len(out))

    cdef void do_chunk(self, int64_t begin, int64_t count) noexcept nogil:
        c.permute(chosen, self.seed, self.offset, self.n, self.first + begin * self.step,
                  self.step, count, self.out + begin)


def pick_classes(cnp.ndarray logits not None, const double[:, ::1] uniforms, int64_t[:, ::1] out):
    """Turns each row of uniforms into classes. Returns the first row with bad logits, or None."""
    cdef Py_ssize_t row, done, part, work = 0, classes = cnp.PyArray_DIM(logits, 1), count = uniforms.shape[1]
    cdef int size = cnp.PyArray_ITEMSIZE(logits)
    cdef const char *data = cnp.PyArray_BYTES(logits)
    cdef double[::1] sums = np.zeros(classes + c.GRANULE)
    with nogil:
        for row in range(cnp.PyArray_DIM(logits, 0)):
            if not c.accumulate_weights(chosen, data + row * classes * size, size, classes, &sums[0]):
                with gil:
                    return row
            work += classes
            done = 0
            while done < count:
                part = min(count - done, <Py_ssize_t>UNIT)
                c.pick_classes(&sums[0], classes, &uniforms[row, done], part, &out[row, done])
                done += part
                work += part
                if work > PICKS_BETWEEN_SIGNALS:
                    work = 0
                    with gil:
                        PyErr_CheckSignals()
