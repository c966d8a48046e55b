# cython: boundscheck=False, cdivision=True
"""Permutations and samples of classes, for opake's own use. It trusts its arguments."""

cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t, uintptr_t

from opake._backends.cpu cimport c_engine as c
from opake._backends.cpu.engine cimport Task, format_of, kernels, open_source, recipe_for

import numpy as np

cnp.import_array()

cdef extern from "sampling/permutation.h" nogil:
    ctypedef struct permuted_positions:
        uint64_t start
        int64_t step
        const uint64_t *listed

    void permute(const c.kernel_table *kernels, const c.word_source *source, uint64_t offset,
                 uint64_t n, permuted_positions at, size_t count, uint64_t *out)

cdef extern from "sampling/word_sort.h" nogil:
    void sort_in_place "sort_words"(uint64_t *words, uint64_t *spare, size_t count)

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
        c.word_source source
        c.item_format format
        int64_t stride, classes

    ctypedef struct logit_request:
        pass

    int64_t best_class(const logit_batch *batch, const logit_request *request)

ROW_FIELDS = np.dtype([("address", "u8"), ("offset", "u8"), ("temperature", "f8"), ("top_p", "f8"), ("top_k", "i8")])
BAD_ROW = BAD_LOGITS

cdef enum:
    WORK_BETWEEN_SIGNALS = 1 << 22
    PICKS_AT_ONCE = 1 << 16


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

    def __init__(self, source, gumbel, element, logits, class_stride, cnp.ndarray requests, cnp.ndarray out):
        open_source(&self.batch.source, source)
        self.batch.kernels, self.batch.gumbel = kernels(), recipe_for(gumbel, element)
        self.batch.format, self.batch.stride = format_of(logits.type), class_stride
        self.batch.classes = logits.shape[-1]
        self.borrowed = logits, requests, out
        self.requests, self.out = <logit_request *>cnp.PyArray_DATA(requests), <int64_t *>cnp.PyArray_DATA(out)
        self.divide(out.size * self.batch.classes, out.size)

    cdef void do_chunk(self, int64_t begin, int64_t count) noexcept nogil:
        cdef int64_t row
        for row in range(begin, begin + count):
            self.out[row] = best_class(&self.batch, self.requests + row)


def sort_words(uint64_t[::1] words, uint64_t[::1] spare):
    """NumPy's sort is four times as slow on Zen 4. `spare` is as long as `words`."""
    with nogil:
        sort_in_place(&words[0], &spare[0], words.shape[0])


def count_buckets(const uint64_t[::1] words, int shift, uint32_t[::1] counts):
    """A word's bucket is what `shift` leaves of it."""
    cdef size_t i
    with nogil:
        for i in range(<size_t>words.shape[0]):
            counts[words[i] >> shift] += 1


def find_in_buckets(const uint64_t[::1] words, int shift, const uint8_t[::1] wanted, int64_t[::1] places):
    """Lists the words whose buckets are wanted, and returns how many there are."""
    cdef size_t i, found = 0
    with nogil:
        for i in range(<size_t>words.shape[0]):
            places[found] = i
            found += wanted[words[i] >> shift]
    return found


cdef inline int64_t place(const int64_t[:, ::1] axes, int track, int64_t number) noexcept nogil:
    cdef int64_t total = 0
    cdef Py_ssize_t axis
    for axis in range(axes.shape[0] - 1, 0, -1):
        total += number % axes[axis, 0] * axes[axis, track]
        number //= axes[axis, 0]
    return total + number * axes[0, track]


cdef inline int count_work(int64_t *work, int64_t more) except -1 nogil:
    work[0] += more
    if work[0] > WORK_BETWEEN_SIGNALS:
        work[0] = 0
        handle_signals()
    return 0


cdef int handle_signals() except -1 with gil:
    return PyErr_CheckSignals()


def pick_classes(logits, int64_t classes, int64_t class_stride, uintptr_t samples, row_axes, sample_axes):
    """Turns uniforms into classes in place. Returns the number of a row of bad logits, or None.

    A row axis is a length, and strides in the logits and in the samples. A sample axis is a length
    and a stride among one row's samples.
    """
    cdef const int64_t[:, ::1] rows = np.array(row_axes or [(1, 0, 0)], np.int64)
    cdef const int64_t[:, ::1] lines = np.array(sample_axes[:-1] or [(1, 0)], np.int64)
    cdef int64_t row_count = np.prod(rows[:, 0]), line_count = np.prod(lines[:, 0])
    cdef int64_t length, stride, number, line, done, part, work = 0
    length, stride = sample_axes[-1] if sample_axes else (1, 0)
    cdef double[::1] sums = np.zeros(min(classes, CLASS_WINDOW) + c.GRANULE)
    cdef uintptr_t origin = logits.pointer
    cdef char *start
    cdef bint more
    cdef logit_row row
    row.kernels, row.format, row.stride = kernels(), format_of(logits.type), class_stride
    row.classes, row.sums, row.interrupted = classes, &sums[0], handle_signals
    with nogil:
        for number in range(row_count):
            row.logits = <const char *>(origin + place(rows, 1, number))
            if not weigh_row(&row):
                with gil:
                    return number
            more = True
            while more:
                count_work(&work, row.held)
                for line in range(line_count):
                    start = <char *>(samples + place(rows, 2, number) + place(lines, 1, line))
                    done = 0
                    while done < length:
                        part = min(length - done, <int64_t>PICKS_AT_ONCE)
                        pick_in_window(&row, start + done * stride, stride, part)
                        done += part
                        count_work(&work, part)
                more = next_window(&row)
