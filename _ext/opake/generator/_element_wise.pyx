"""Serves the plain calls of a method that is a keyed formula. _methods.py serves the others."""

cimport cython
cimport numpy as cnp
from cpython.ref cimport PyObject
from libc.stdint cimport INT64_MAX, UINT64_MAX, int64_t, uint64_t, uintptr_t
from libc.string cimport memcpy

from opake._backends.cpu cimport c_engine as c
from opake._backends.cpu cimport small_jobs as small
from opake._backends.cpu.engine cimport fill_here, recipe_for, settle_if_valid
from opake._core.float_mode cimport enter_ieee_mode, float_mode, leave_ieee_mode
from opake.generator._philox cimport ONE_PAIR, Philox4x32

import numpy as np

from opake._core.checks import wrong_type
from opake._core.dtypes import TYPES
from opake.generator import _arguments as arguments
from opake.generator import _methods as methods

cnp.import_array()


cdef class ElementWise:
    def __init__(self, name, dtype=None):
        self.method = methods.METHODS[name]
        self.element = TYPES[dtype or self.method.dtype]
        self.recipe, self.type_number = recipe_for(self.method.distribution, self.element), self.element.numpy.num
        for n, (lowest, highest) in enumerate(self.method.plain_bits()):
            self.lowest[n], self.highest[n] = lowest, highest

    def draw_into(self, Philox4x32 source not None, size, out, *given):
        return methods.draw(source._reserve, self.method, self.element, converted(self, given), size, out)

    cdef draw(self, Philox4x32 source, size, first, second, third):
        drawn = self.draw_plainly(source, size, first, second, third)
        if drawn is not None:
            return drawn
        values = converted(self, (first, second, third))
        drawn = self.draw_plainly(source, size, values[0], values[len(values) > 1], values[-1])
        if drawn is not None:
            return drawn
        return methods.draw(source._reserve, self.method, self.element, values, size, None)

    @cython.final
    cdef draw_plainly(self, Philox4x32 source, size, first, second, third):
        """None for any call that this does not serve, errors among them."""
        cdef c.fill_job job
        cdef small.small_shape whole, common
        cdef PyObject *values[MOST_PARAMETERS]
        values[0], values[1], values[2] = <PyObject *>first, <PyObject *>second, <PyObject *>third
        job.recipe = self.recipe
        if not (small.take_operands(&job, values, &common) and self.are_plain(&job, common.size)):
            return None
        if size is None:
            if common.ndim == 0:
                return self.draw_one(source, &job)
            whole = common
        elif not small.read_shape(size, &whole):
            return None
        if not (small.lay_out_plain(&job, &whole, &common) and settle_if_valid(&job, common.size)):
            return None
        out = cnp.PyArray_SimpleNew(whole.ndim, whole.lengths, self.type_number)
        job.start[<int>c.OUT] = <uintptr_t>cnp.PyArray_DATA(out)
        source.reserve(ONE_PAIR, whole.size, &job)
        if whole.size < c.WORTH_RELEASING_GIL:
            fill_here(&job, whole.size)
        else:
            with nogil:
                fill_here(&job, whole.size)
        return out

    @cython.final
    cdef bint are_plain(self, const c.fill_job *job, size_t count) noexcept:
        """Arrays must also have NumPy's types for them already."""
        cdef int n
        cdef size_t i
        cdef uint64_t lowest, highest, outside = 0
        cdef const uint64_t *bits
        cdef c.item_format format
        for n in range(self.recipe.operand_count):
            format = job.format[c.OPERAND + n]
            bits = job.start + <int>c.OPERAND + n
            if format.size:
                if format.size != 8 or format.kind != (c'f' if self.recipe.is_real[n] else c'i'):
                    return False
                bits = <const uint64_t *><uintptr_t>bits[0]
            lowest, highest = self.lowest[n], self.highest[n]
            if highest != UINT64_MAX:
                for i in range(count if format.size else 1):
                    outside |= (bits[i] - lowest) | (highest - bits[i]) | bits[i]
        return outside >> 63 == 0

    @cython.final
    cdef draw_one(self, Philox4x32 source, c.fill_job *job):
        cdef const uint64_t *operands = job.start + <int>c.OPERAND
        cdef double real
        cdef float_mode mode = enter_ieee_mode()
        cdef uint64_t bits = self.recipe.check(operands)
        leave_ieee_mode(mode)
        if bits:
            return None
        source.reserve(ONE_PAIR, 1, job)
        mode = enter_ieee_mode()
        bits = self.recipe.draw(&job.source, c.block_counter(job.block, job.start[<int>c.OFFSET]),
                                job.start[<int>c.INDEX], operands)
        memcpy(&real, &bits, sizeof(real))
        if self.type_number == cnp.NPY_FLOAT:
            real = <float>real
        leave_ieee_mode(mode)
        if self.recipe.format.kind == c'f':
            return real
        return <int64_t>min(bits, <uint64_t>INT64_MAX)


cdef inline bint is_read_in_place(value, int type_number):
    """A large array is converted a batch at a time instead."""
    return (cnp.PyArray_Check(value) and cnp.PyArray_SIZE(value) > small.LARGEST_SMALL and value.dtype.kind != "b"
            and cnp.PyArray_CanCastSafely(cnp.PyArray_TYPE(value), type_number))


cdef list converted(ElementWise draw, tuple given):
    """Each parameter as NumPy reads it: a Python number, or an array."""
    cdef int n, type_number
    cdef float_mode mode = enter_ieee_mode()  # converting can round
    values = []
    try:
        for n in range(draw.recipe.operand_count):
            value, type_number = given[n], cnp.NPY_DOUBLE if draw.recipe.is_real[n] else cnp.NPY_INT64
            if not (cnp.PyArray_CheckExact(value) or cnp.PyArray_IsAnyScalar(value)):
                value = arguments.as_numpy(value, draw.method.names[n])
            if is_read_in_place(value, type_number):
                values.append(np.asarray(value))
                continue
            try:
                array = cnp.PyArray_FROM_OTF(value, type_number, cnp.NPY_ARRAY_ENSUREARRAY | cnp.NPY_ARRAY_ALIGNED)
            except (TypeError, ValueError, OverflowError) as error:
                raise arguments.unreadable(draw.method.names[n], error) from None
            if value is None or isinstance(value, (str, bytes)):  # which that has read as numbers
                raise wrong_type(draw.method.names[n], "a number or an array", value)
            if cnp.PyArray_NDIM(array) == 0:  # a subclass, such as a masked array, converts itself
                array = (float if draw.recipe.is_real[n] else int)(value if cnp.PyArray_Check(value) else array)
            values.append(array)
    finally:
        leave_ieee_mode(mode)
    return values
