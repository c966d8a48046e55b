# cython: boundscheck=False, wraparound=False
"""Takes a method's calls to the reader, and what that passes over to the planner."""

cimport cython
cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from cpython.object cimport Py_TYPE
from cpython.ref cimport PyObject
from libc.stdint cimport int64_t

from opake._backends.cpu cimport c_engine as c
from opake._backends.cpu.engine cimport kernels
from opake._planning.reader cimport Reader, arguments
from opake.generator._philox cimport Philox4x32, transform_of
from opake.generator.c_stream cimport exponentiate_exactly

from functools import partial

import numpy as np

from opake.generator import _arguments, _other_bit_generators, _planned

cnp.import_array()

cdef object DEFAULT_DTYPE = _arguments.DEFAULT_DTYPE
# Looking the attribute up by its name would be a twentieth of a scalar call.
cdef object BIT_GENERATOR = np.random.Generator._bit_generator


cdef Philox4x32 philox_of(generator):
    """None if the generator has another bit generator."""
    source = Py_TYPE(BIT_GENERATOR).tp_descr_get(BIT_GENERATOR, generator, None)
    if isinstance(source, Philox4x32):
        return <Philox4x32>source
    if source is None:
        raise TypeError("the generator has no bit generator, since its __init__ has not run")
    return None


cdef bint next_positions(source, c.fill_job *job, int64_t count) except -1:
    if count:  # An empty draw keeps the spare normal.
        (<Philox4x32>source).reserve(transform_of(job.recipe), count, job)
    return True


@cython.final
cdef class Calls:
    def __init__(self, method):
        self.method, self.count, self.fixed = method, len(method.rules), tuple(method.fixed)
        self.has_numpys_out = method.has_numpys_out
        convert = partial(_arguments.parameter, method)
        self.reader = Reader(method.distribution, convert, dtype=method.dtype, limits=method.limits())

    cdef draw(self, generator, size, dtype, out, first=None, second=None, third=None, device=None):
        """The three are the method's parameters, as many as it has."""
        cdef Philox4x32 source = philox_of(generator)
        if source is None:
            values = (first, second, third)[: self.count]
            return _other_bit_generators.draw(generator, self.method, values, size, dtype, out, device)
        return self.draw_on(source, size, dtype, out, first, second, third, device)

    cdef draw_on(self, Philox4x32 source, size, dtype, out, first, second, third, device):
        cdef arguments given
        cdef bint is_usual = device is None or (type(device) is str and device == "cpu")
        cdef int n
        given.shape, given.dtype, given.out = <PyObject *>size, <PyObject *>dtype, <PyObject *>out
        given.offset = given.region = <PyObject *>None
        given.parameters[:3] = [<PyObject *>first, <PyObject *>second, <PyObject *>third]
        for n in range(len(self.fixed)):
            given.parameters[self.count + n] = <PyObject *>self.fixed[n]
        if self.has_numpys_out and cnp.PyArray_Check(out) and cnp.PyArray_ITEMSIZE(out) != 2:
            is_usual &= cnp.PyArray_ISCARRAY(out) and dtype is not None
        elif dtype is DEFAULT_DTYPE:
            given.dtype = <PyObject *>None
        if is_usual:
            drawn = self.reader.draw(next_positions, source, &given)
            if drawn is not None:
                return drawn
        return _planned.draw(source, self.method, (first, second, third)[: self.count], size, dtype, out, device)


cdef exponentiated(normals):
    """A float, or a contiguous array of them, which changes in place."""
    cdef double value
    if not cnp.PyArray_Check(normals):
        value = normals
        exponentiate_exactly(kernels(), 1, &value)
        return value
    cdef double *values = <double *>cnp.PyArray_DATA(normals)
    cdef size_t count = cnp.PyArray_SIZE(normals), part
    while count:
        part = min(count, <size_t>1 << 24)
        with nogil:
            exponentiate_exactly(kernels(), part, values)
        count, values = count - part, values + part
        PyErr_CheckSignals()
    return normals
