# cython: boundscheck=False, cdivision=True
"""Permutations and samples of classes, for opake's own use. It trusts its arguments."""

cimport numpy as cnp
from cpython.ref cimport Py_INCREF
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memset

from opake._backends.cpu cimport c_engine as c
from opake._backends.cpu.engine cimport Task, format_of, handle_signals, kernels, open_source, recipe_for

import numpy as np

cnp.import_array()

cdef extern from "numpy/arrayobject.h":
    object PyArray_View(cnp.ndarray, cnp.dtype, void *subtype)

cdef extern from "sampling/permutation.h" nogil:
    ctypedef struct permuted_positions:
        uint64_t start
        int64_t step
        const uint64_t *listed

    void permute(const c.kernel_table *kernels, const c.word_source *source, uint64_t offset,
                 uint64_t n, permuted_positions at, size_t count, uint64_t *out)

cdef extern from "sampling/word_sort.h" nogil:
    void sort_in_place "sort_words"(uint64_t *words, uint64_t *spare, size_t count)
    void replace_by_order(uint64_t *words, size_t count)

cdef extern from "sampling/categorical.h" nogil:
    enum: CLASS_WINDOW

    ctypedef struct logit_row:
        const c.kernel_table *kernels
        const char *logits
        c.item_format format
        int64_t stride
        size_t classes, held
        double *sums
        int (*interrupted)() except -1 nogil

    bint weigh_row(logit_row *row) except? 0
    bint next_window(logit_row *row)
    void pick_in_window "pick_classes"(const logit_row *row, char *samples, int64_t stride, size_t count)

cdef extern from "sampling/logits.h" nogil:
    enum: BAD_LOGITS

    ctypedef struct logit_batch:
        const c.kernel_table *kernels
        const c.recipe *gumbel
        const c.recipe *logarithm
        c.word_source source
        c.item_format format
        int64_t stride, classes
        c.interruption *interruption

    ctypedef struct logit_request:
        pass

    int64_t best_class(const logit_batch *batch, const logit_request *request)

ROW_FIELDS = np.dtype([("address", "u8"), ("offset", "u8"), ("start", "u8"), ("temperature", "f8"), ("top_p", "f8"),
                       ("min_p", "f8"), ("top_k", "i8")])
BAD_ROW = BAD_LOGITS

cdef cnp.dtype INT64 = np.dtype(np.int64)

cdef enum:
    WORK_BETWEEN_SIGNALS = 1 << 22
    PICKS_AT_ONCE = 1 << 16
    MOST_AXES = 64
    FEW_CLASSES = 256


cdef class Permute(Task):
    """Writes some positions of a permutation of more than 256 items: a range, or a flat int64 array."""

    cdef c.word_source source
    cdef uint64_t offset, n
    cdef permuted_positions at
    cdef uint64_t *out

    def __init__(self, source, offset, n, positions, cnp.ndarray out):
        open_source(&self.source, source)
        self.offset, self.n = offset, n
        if type(positions) is range:
            self.at.start, self.at.step = positions.start, positions.step
        else:
            self.at.listed = <uint64_t *>cnp.PyArray_DATA(<cnp.ndarray?>positions)
        self.borrowed, self.out = (positions, out), <uint64_t *>cnp.PyArray_DATA(out)
        self.divide(len(out), len(out))

    cdef void do_chunk(self, int64_t begin, int64_t count) noexcept nogil:
        cdef permuted_positions at = self.at
        at.start += begin * at.step
        if at.listed:
            at.listed += begin
        permute(kernels(), &self.source, self.offset, self.n, at, count, self.out + begin)


cdef class BestClasses(Task):
    """Writes a class for each request, or BAD_ROW, or a lower number if memory ran out."""

    cdef logit_batch batch
    cdef const logit_request *requests
    cdef int64_t *out

    def __init__(self, source, gumbel, logarithm, element, logits, class_stride, cnp.ndarray requests, cnp.ndarray out):
        open_source(&self.batch.source, source)
        self.batch.kernels, self.batch.gumbel = kernels(), recipe_for(gumbel, element)
        self.batch.logarithm = recipe_for(logarithm, element)
        self.batch.format, self.batch.stride = format_of(logits.type), class_stride
        self.batch.classes = logits.shape[-1]
        self.borrowed = logits, requests, out
        self.requests, self.out = <logit_request *>cnp.PyArray_DATA(requests), <int64_t *>cnp.PyArray_DATA(out)
        self.divide(out.size * self.batch.classes, out.size)
        self.batch.interruption = self.watch_long_items()

    cdef void do_chunk(self, int64_t begin, int64_t count) noexcept nogil:
        cdef int64_t row
        for row in range(begin, begin + count):
            self.out[row] = best_class(&self.batch, self.requests + row)


cdef as_int64(cnp.ndarray array):
    Py_INCREF(INT64)  # NumPy takes this reference over.
    return PyArray_View(array, INT64, NULL)


def sort_words(cnp.ndarray[uint64_t, mode="c"] words, cnp.ndarray[uint64_t, mode="c"] spare):
    """Sorts in place by radix, which beats NumPy's sort fourfold on Zen 4. `spare` is as long as `words`."""
    with nogil:
        sort_in_place(&words[0], &spare[0], words.shape[0])


def orders_of(cnp.ndarray words not None):
    """The stable argsort of each row of at most 256 uniform words, which it overwrites."""
    cdef size_t length = cnp.PyArray_DIM(words, cnp.PyArray_NDIM(words) - 1), left = cnp.PyArray_SIZE(words)
    cdef uint64_t *row = <uint64_t *>cnp.PyArray_DATA(words)
    cdef int64_t work = 0
    with nogil:
        while left:
            replace_by_order(row, length)
            row, left = row + length, left - length
            count_work(&work, length)
    return as_int64(words)


def count_buckets(cnp.ndarray[uint64_t, mode="c"] words, int shift, cnp.ndarray[uint32_t, mode="c"] counts):
    """Counts the words by their top bits: `word >> shift` is the bucket."""
    cdef size_t i
    with nogil:
        for i in range(<size_t>words.shape[0]):
            counts[words[i] >> shift] += 1


def find_in_buckets(cnp.ndarray[uint64_t, mode="c"] words, int shift, cnp.ndarray[uint8_t, mode="c"] wanted,
                    cnp.ndarray[int64_t, mode="c"] places):
    """Lists the words whose buckets are wanted, and returns how many there are."""
    cdef size_t i, found = 0
    with nogil:
        for i in range(<size_t>words.shape[0]):
            places[found] = i
            found += wanted[words[i] >> shift]
    return found


cdef struct axis_list:
    int count
    int64_t size
    # Each has a length, and strides in the logits and in the samples.
    int64_t axes[MOST_AXES][3]


cdef inline void add_axis(axis_list *to, int64_t length, int64_t in_logits, int64_t in_samples) noexcept:
    to.axes[to.count] = [length, in_logits, in_samples]
    to.count, to.size = to.count + 1, to.size * length


cdef inline int64_t place(const axis_list *along, int track, int64_t number) noexcept nogil:
    cdef int64_t total = 0
    cdef int axis
    for axis in range(along.count - 1, 0, -1):
        total += number % along.axes[axis][0] * along.axes[axis][track]
        number //= along.axes[axis][0]
    return total + number * along.axes[0][track] if along.count else 0


cdef inline int count_work(int64_t *work, int64_t more) except -1 nogil:
    work[0] += more
    if work[0] > WORK_BETWEEN_SIGNALS:
        work[0] = 0
        handle_signals()
    return 0


def pick_classes(cnp.ndarray logits not None, element, cnp.ndarray samples not None):
    """Turns uniforms into classes in place, and returns those. Otherwise returns a bad row's number.

    The rows of `logits` broadcast against `samples`. A row that is only repeated counts once.
    """
    cdef axis_list rows, lines
    cdef int axis, own, last = cnp.PyArray_NDIM(logits) - 1
    cdef int64_t length = 1, stride = 0, number, line, done, part, work = 0
    rows.count, rows.size, lines.count, lines.size = 0, 1, 0, 1
    for axis in range(cnp.PyArray_NDIM(samples)):
        own = axis + last - cnp.PyArray_NDIM(samples)
        number, part = cnp.PyArray_DIM(samples, axis), cnp.PyArray_STRIDE(samples, axis)
        if own >= 0 and cnp.PyArray_DIM(logits, own) != 1 and (cnp.PyArray_STRIDE(logits, own) or number == 0):
            add_axis(&rows, number, cnp.PyArray_STRIDE(logits, own), part)
            continue
        if number >= length:  # A row's samples are picked in runs along their longest axis.
            length, stride, number, part = number, part, length, stride
        add_axis(&lines, number, 0, part)
    cdef logit_row row
    cdef cnp.npy_intp room = min(cnp.PyArray_DIM(logits, last), <cnp.npy_intp>CLASS_WINDOW) + c.GRANULE
    cdef double few[FEW_CLASSES + c.GRANULE]
    sums = None if room <= FEW_CLASSES + c.GRANULE else cnp.PyArray_ZEROS(1, &room, cnp.NPY_DOUBLE, False)
    row.sums = <double *>(memset(few, 0, 8 * room) if sums is None else cnp.PyArray_DATA(sums))
    row.kernels, row.format, row.stride = kernels(), format_of(element), cnp.PyArray_STRIDE(logits, last)
    row.classes, row.interrupted = cnp.PyArray_DIM(logits, last), handle_signals
    cdef char *origin = cnp.PyArray_BYTES(logits)
    cdef char *first_sample = cnp.PyArray_BYTES(samples)
    cdef char *start
    cdef bint more
    with nogil:
        for number in range(rows.size):
            row.logits = origin + place(&rows, 1, number)
            if not weigh_row(&row):
                with gil:
                    return number
            more = True
            while more:
                count_work(&work, row.held)
                for line in range(lines.size):
                    start = first_sample + place(&rows, 2, number) + place(&lines, 2, line)
                    done = 0
                    while done < length:
                        part = min(length - done, <int64_t>PICKS_AT_ONCE)
                        pick_in_window(&row, start + done * stride, stride, part)
                        done += part
                        count_work(&work, part)
                more = next_window(&row)
    return as_int64(samples)
