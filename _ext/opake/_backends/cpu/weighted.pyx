# cython: boundscheck=False, cdivision=True
"""Weighted samples, for opake's own use. It trusts its arguments, which are contiguous float64 arrays."""

cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int64_t, uint64_t

from opake._backends.cpu.engine cimport format_of, kernels
from opake._core.float_mode cimport enter_ieee_mode, float_mode, leave_ieee_mode

cnp.import_array()

cdef extern from "sampling/weighted.h" nogil:
    ctypedef struct guided_sums:
        double *sums
        int64_t *guide
        size_t classes, cells

    double checked_total(const double *weights, size_t classes)
    bint scale_weights(double *weights, size_t classes)
    void add_up(double *weights, size_t classes)
    void make_guide(guided_sums *table)
    void pick_replacing(const guided_sums *table, char *samples, size_t count)
    void make_sum_tree(double *tree, size_t leaves, const double *weights, size_t classes)
    void pick_removing(double *tree, size_t leaves, char *samples, size_t count)
    bint pick_by_row(const double *weights, size_t classes, size_t leaves, bint replace, double *sample,
                     size_t count, double *room)
    const double C_WELL_SCALED "WELL_SCALED"

WELL_SCALED = C_WELL_SCALED

cdef enum:
    PICKS_BETWEEN_SIGNALS = 1 << 18


cdef cnp.ndarray room(cnp.npy_intp length):
    return cnp.PyArray_SimpleNew(1, &length, cnp.NPY_DOUBLE)


cdef size_t power_of_two_from(size_t least) noexcept:
    cdef size_t power = 1
    while power < least:
        power *= 2
    return power


def total_of(cnp.ndarray weights not None):
    """The weights' sum, accurate enough to compare with 1. NaN if one is NaN or negative."""
    cdef float_mode mode = enter_ieee_mode()
    total = checked_total(<double *>cnp.PyArray_DATA(weights), cnp.PyArray_SIZE(weights))
    leave_ieee_mode(mode)
    return total


def scaled(cnp.ndarray weights not None, element):
    """A copy in float64 of weights of any type and stride, as `scale_weights` leaves it. None if one is bad."""
    cdef cnp.ndarray copy = room(cnp.PyArray_SIZE(weights))
    format = format_of(element)
    cdef float_mode mode = enter_ieee_mode()
    kernels().read_items(format, True, cnp.PyArray_BYTES(weights), cnp.PyArray_STRIDE(weights, 0),
                         cnp.PyArray_SIZE(copy), <uint64_t *>cnp.PyArray_DATA(copy))
    cdef bint are_valid = scale_weights(<double *>cnp.PyArray_DATA(copy), cnp.PyArray_SIZE(copy))
    leave_ieee_mode(mode)
    return copy if are_valid else None


def added_up(cnp.ndarray weights not None):
    """Turns weights into their running sums, in place."""
    cdef float_mode mode
    with nogil:
        mode = enter_ieee_mode()
        add_up(<double *>cnp.PyArray_DATA(weights), cnp.PyArray_SIZE(weights))
        leave_ieee_mode(mode)
    return weights


def pick_by_rows(cnp.ndarray[double, ndim=2, mode="c"] weights, cnp.ndarray[int64_t, mode="c"] numbers,
                 cnp.ndarray samples not None, bint replace, Py_ssize_t first):
    """Goes on from row `first` of the samples, and returns the row where `pick_by_row` failed, or else the end.

    The caller holds the IEEE mode.
    """
    cdef size_t classes = weights.shape[1], count = cnp.PyArray_DIM(samples, 1), work = 0
    cdef size_t leaves = 0 if replace else power_of_two_from(classes)
    cdef cnp.ndarray memory = room(2 * leaves + classes)
    cdef double *uniforms = <double *>cnp.PyArray_DATA(samples)
    cdef double *scratch = <double *>cnp.PyArray_DATA(memory)
    cdef bint is_served = True
    while first < numbers.shape[0] and is_served:
        with nogil:
            work = 0
            while first < numbers.shape[0] and is_served and work < 16 * PICKS_BETWEEN_SIGNALS:
                is_served = pick_by_row(&weights[numbers[first], 0], classes, leaves, replace,
                                        uniforms + first * count, count, scratch)
                first, work = first + is_served, work + classes + count
        PyErr_CheckSignals()
    return first


cdef class Picker:
    def pick(self, cnp.ndarray samples not None):
        """Turns unit uniforms into int64 classes in place."""
        cdef size_t count = cnp.PyArray_SIZE(samples), part
        cdef char *next_sample = cnp.PyArray_BYTES(samples)
        cdef float_mode mode
        while count:
            part = min(count, <size_t>PICKS_BETWEEN_SIGNALS)
            with nogil:
                mode = enter_ieee_mode()
                self.pick_some(next_sample, part)
                leave_ieee_mode(mode)
            count, next_sample = count - part, next_sample + 8 * part
            PyErr_CheckSignals()

    cdef void pick_some(self, char *samples, size_t count) noexcept nogil:
        pass


cdef class Replacing(Picker):
    """Picks with replacement. That changes nothing in it, so threads may share one."""

    cdef guided_sums table
    cdef cnp.ndarray sums, guide

    def __init__(self, cnp.ndarray sums not None, size_t expected_samples):
        cdef size_t classes = cnp.PyArray_SIZE(sums)
        cdef float_mode mode
        # A guide costs as much as the sums do, which a few samples would not repay. Beyond the
        # cache, a cell for each class would only add misses.
        cdef size_t most_cells = max(min(classes, <size_t>1 << 20), classes // 8, <size_t>1024)
        self.table.classes, self.table.cells = classes, power_of_two_from(min(expected_samples // 8, most_cells))
        self.sums, self.guide = sums, room(self.table.cells + 1)
        self.table.sums = <double *>cnp.PyArray_DATA(sums)
        self.table.guide = <int64_t *>cnp.PyArray_DATA(self.guide)
        with nogil:
            mode = enter_ieee_mode()
            make_guide(&self.table)
            leave_ieee_mode(mode)

    cdef void pick_some(self, char *samples, size_t count) noexcept nogil:
        pick_replacing(&self.table, samples, count)


cdef class Removing(Picker):
    cdef size_t leaves
    cdef double *tree
    cdef cnp.ndarray memory

    def __init__(self, cnp.ndarray weights not None):
        cdef size_t classes = cnp.PyArray_SIZE(weights)
        cdef float_mode mode
        self.leaves = power_of_two_from(classes)
        self.memory = room(2 * self.leaves)
        self.tree = <double *>cnp.PyArray_DATA(self.memory)
        with nogil:
            mode = enter_ieee_mode()
            make_sum_tree(self.tree, self.leaves, <double *>cnp.PyArray_DATA(weights), classes)
            leave_ieee_mode(mode)

    cdef void pick_some(self, char *samples, size_t count) noexcept nogil:
        pick_removing(self.tree, self.leaves, samples, count)


def pick(weights, cnp.ndarray samples not None, bint replace):
    """Turns unit uniforms into int64 classes in place, by weights that are used only once."""
    cdef size_t count = cnp.PyArray_SIZE(samples)
    if count:
        (Replacing(added_up(weights.copy()), count) if replace else Removing(weights)).pick(samples)
