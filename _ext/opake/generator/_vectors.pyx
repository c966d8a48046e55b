"""Serves the small, plain calls of a vector method. _vector_methods.py serves the others."""

cimport numpy as cnp
from libc.stdint cimport int64_t, uintptr_t
from libc.string cimport memset

from opake._backends.cpu cimport c_engine as c
from opake._backends.cpu cimport small_jobs as small
from opake._backends.cpu.engine cimport fill_here, recipe_for, vector_is_valid
from opake.generator._philox cimport ONE_PAIR, Philox4x32

from opake._core.dtypes import TYPES
from opake._distributions import DISTRIBUTIONS
from opake.generator import _vector_methods as general

cnp.import_array()


cdef class Vectors:
    def __init__(self, name, dtype):
        self.distribution, self.element = DISTRIBUTIONS[name], TYPES[dtype]
        self.recipe, self.type_number = recipe_for(self.distribution, self.element), self.element.numpy.num

    cdef draw(self, Philox4x32 source, size, count, vector):
        """`count` is None if the draw has none."""
        drawn = self.draw_plainly(source, size, count, vector)
        if drawn is None:
            return general.draw(source._reserve, self.distribution, self.element, size, count, vector)
        return drawn

    cdef draw_plainly(self, Philox4x32 source, size, count, vector):
        """None for any call that this does not serve, errors among them."""
        cdef c.fill_job job
        cdef small.small_shape whole, own
        cdef int64_t number = 0
        cdef int track = c.OPERAND + self.recipe.operand_count - 1
        job.recipe, own.ndim = self.recipe, 0
        memset(job.format, 0, sizeof(job.format))
        memset(job.start, 0, sizeof(job.start))
        if track > c.OPERAND and not small.read_integer(count, &number):
            return None
        job.start[<int>c.OPERAND] = number
        if type(vector) is list and all([type(item) is float for item in <list>vector]):
            vector = cnp.PyArray_FROM_OTF(vector, cnp.NPY_DOUBLE, 0)
        if not (cnp.PyArray_CheckExact(vector) and small.take_array(&job, track, vector, &own)):
            return None
        if own.ndim != 1 or not small.read_shape(() if size is None else size, &whole):
            return None
        cdef int64_t rows = whole.size
        if not (small.add_axis(&whole, own.size) and whole.size <= small.LARGEST_SMALL):
            return None
        memset(job.axes, 0, 2 * sizeof(c.fill_axis))
        job.axis_count, job.axes[0].length, job.axes[1].length = 1, rows, own.size
        job.axes[0].stride[<int>c.OUT], job.axes[0].stride[<int>c.INDEX] = 8 * own.size, own.size
        job.axes[1].stride[<int>c.OUT], job.axes[1].stride[<int>c.INDEX] = 8, 1
        job.axes[1].stride[track] = job.format[track].size
        if not vector_is_valid(&job):
            return None
        out = cnp.PyArray_SimpleNew(whole.ndim, whole.lengths, self.type_number)
        job.start[<int>c.OUT] = <uintptr_t>cnp.PyArray_DATA(out)
        source.reserve(ONE_PAIR, whole.size, &job)
        fill_here(&job, rows)
        return out
