# cython: boundscheck=False, cdivision=True
"""Weighted samples, for opake's own use. It trusts its arguments, which are contiguous float64 arrays."""

cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int64_t

from opake._core.float_mode cimport enter_ieee_mode, float_mode, leave_ieee_mode

cnp.import_array()

cdef extern from "sampling/weighted.h" nogil:
    ctypedef struct guided_sums:
        double *sums
        int64_t *guide
        size_t classes, cells

    double checked_total(const double *weights, size_t classes)
    void make_guided_sums(guided_sums *table, const double *weights)
    void pick_replacing(const guided_sums *table, char *samples, size_t count)
    void make_sum_tree(double *tree, size_t leaves, const double *weights, size_t classes)
    void pick_removing(double *tree, size_t leaves, char *samples, size_t count)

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
    """Near enough to check them by. NaN if one is NaN or negative."""
    cdef float_mode mode = enter_ieee_mode()
    total = checked_total(<double *>cnp.PyArray_DATA(weights), cnp.PyArray_SIZE(weights))
    leave_ieee_mode(mode)
    return total


def pick(cnp.ndarray weights not None, cnp.ndarray samples not None, bint replace):
    """Turns unit uniforms into int64 classes in place."""
    cdef size_t classes = cnp.PyArray_SIZE(weights), count = cnp.PyArray_SIZE(samples), part
    cdef const double *given = <double *>cnp.PyArray_DATA(weights)
    cdef char *next_sample = cnp.PyArray_BYTES(samples)
    cdef guided_sums table
    cdef size_t leaves = power_of_two_from(classes)
    # A guide costs as much as the sums do, which a few samples would not repay.
    table.classes, table.cells = classes, power_of_two_from(min(count // 8, max(classes, <size_t>1024)))
    memory = room(classes + table.cells + 1 if replace else 2 * leaves)
    table.sums = <double *>cnp.PyArray_DATA(memory)
    table.guide = <int64_t *>(table.sums + classes)
    cdef bint is_made = False
    cdef float_mode mode
    while count:
        part = min(count, <size_t>PICKS_BETWEEN_SIGNALS)
        with nogil:
            mode = enter_ieee_mode()
            if replace:
                if not is_made:
                    make_guided_sums(&table, given)
                pick_replacing(&table, next_sample, part)
            else:
                if not is_made:
                    make_sum_tree(table.sums, leaves, given, classes)
                pick_removing(table.sums, leaves, next_sample, part)
            leave_ieee_mode(mode)
        is_made, count, next_sample = True, count - part, next_sample + 8 * part
        PyErr_CheckSignals()
