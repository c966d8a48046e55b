"""Serves a keyed draw's plain calls, whose checks in Python would cost more than a small draw."""

cimport numpy as cnp
from cpython.dict cimport PyDict_Next
from cpython.ref cimport PyObject
from libc.stdint cimport UINT64_MAX, int64_t, uint64_t, uintptr_t
from libc.string cimport memcpy

from opake._backends.cpu cimport c_engine as c
from opake._backends.cpu cimport small_jobs as small
from opake._backends.cpu.engine cimport fill_here, recipe_for, settle_if_valid, task_for

import functools

from opake._backends.cpu import threads
from opake._core import checks, dtypes, keys

cnp.import_array()

cdef object RngKey = keys.RngKey, DEFAULT_IMPL = keys.DEFAULT_IMPL, MAX_ELEMENTS = checks.MAX_ELEMENTS
cdef object SecretKey = keys.SecretKey

# Where each argument goes. The distribution's parameters follow.
cdef enum:
    SHAPE, DTYPE, OFFSET, REGION, OUT, DEVICE, PARAMETERS
    MOST_ARGUMENTS = 32


cdef inline bint read_offset(value, int64_t *to) except -1:
    if small.read_integer(value, to):
        return True
    if type(value) is not int or not 0 <= value <= UINT64_MAX:
        return False
    to[0] = <int64_t><uint64_t>value
    return True


cdef inline bint open_key(key, c.word_source *to) except -1:
    cdef uint64_t words[c.MOST_KEY_WORDS]
    cdef bytes secret
    if type(key) is RngKey:
        words[0] = key.seed
        c.source_open(to, c.PHILOX, words)
        return key.impl == DEFAULT_IMPL
    if type(key) is not SecretKey:
        return False
    secret = key._secret
    if len(secret) != sizeof(words):
        return False
    memcpy(words, <char *>secret, sizeof(words))
    c.source_open(to, c.CHACHA20, words)
    return True


cdef class Typed:
    cdef const c.recipe *recipe
    cdef int type_number


cdef class SmallDraws:
    cdef dict places, types
    cdef tuple defaults

    def __init__(self, distribution):
        cdef Typed typed
        given = {"shape": None, "dtype": None, "offset": 0, "region": None, "out": None, "device": None}
        given |= {parameter.name: parameter.default for parameter in distribution.parameters}
        self.places = {name: n for n, name in enumerate(given)}
        self.defaults, self.types = tuple(given.values()), {}
        spellings = {None: dtypes.TYPES[distribution.types[0]], **dtypes.SPELLINGS}
        for spelling, element in spellings.items():
            if element.name in distribution.types and not distribution.is_vector:
                typed = self.types[spelling] = Typed()
                typed.recipe, typed.type_number = recipe_for(distribution, element), element.numpy.num

    cdef draw(self, tuple positional, dict named):
        """None for any call that this does not serve."""
        cdef PyObject *given[MOST_ARGUMENTS]
        cdef PyObject *name
        cdef PyObject *value
        cdef Py_ssize_t n, position = 0
        for n in range(len(self.defaults)):
            given[n] = <PyObject *>self.defaults[n]
        if len(positional) == 2 and "shape" not in named:
            given[<int>SHAPE] = <PyObject *>positional[1]
        elif len(positional) != 1:
            return None
        while PyDict_Next(named, &position, &name, &value):
            place = self.places.get(<object>name)
            if place is None:
                return None
            given[<int>place] = value
        key, shape, dtype = positional[0], <object>given[<int>SHAPE], <object>given[<int>DTYPE]
        out = <object>given[<int>OUT]
        if <object>given[<int>REGION] is not None or <object>given[<int>DEVICE] is not None:
            return None
        if out is not None:
            if not (cnp.PyArray_CheckExact(out) and cnp.PyArray_ISCARRAY(out)):
                return None
            if dtype is None:
                dtype = (<cnp.ndarray>out).descr
        if not (dtype is None or type(dtype) is str or type(dtype) is type or isinstance(dtype, cnp.dtype)):
            return None
        cdef Typed typed = self.types.get(dtype)
        cdef c.fill_job job
        if typed is None or not open_key(key, &job.source):
            return None

        cdef small.small_shape whole, common, own
        cdef int64_t offset
        job.recipe, job.block, job.shift = typed.recipe, 0, 0
        if not (read_offset(<object>given[<int>OFFSET], &offset)
                and small.take_operands(&job, given + <int>PARAMETERS, &common)):
            return None
        if shape is None:
            whole = common
        elif type(shape) is int and small.LARGEST_PLAIN < shape <= MAX_ELEMENTS and common.ndim == 0:
            whole.ndim, whole.size, whole.lengths[0] = 1, shape, shape
        elif not small.read_shape(shape, &whole):
            return None
        if out is not None:
            # An array among the parameters could overlap it.
            if common.ndim or cnp.PyArray_TYPE(out) != typed.type_number or not small.shape_of(out, &own):
                return None
            if shape is not None and (own.ndim != whole.ndim or not small.ends_with(&own, &whole)):
                return None
            whole = own
        if whole.size > small.LARGEST_SMALL and common.ndim and common.size < whole.size:
            return None  # many short rows are better done in tiles
        if not (small.lay_out_plain(&job, &whole, &common) and settle_if_valid(&job, common.size)):
            return None
        if out is None:
            out = cnp.PyArray_SimpleNew(whole.ndim, whole.lengths, typed.type_number)
        job.start[<int>c.OUT], job.start[<int>c.OFFSET] = <uintptr_t>cnp.PyArray_DATA(out), offset
        if whole.size < c.WORTH_RELEASING_GIL:
            fill_here(&job, whole.size)
        elif whole.size > small.LARGEST_PLAIN:
            threads.run(task_for(&job, whole.size))
        else:
            with nogil:
                fill_here(&job, whole.size)
        return out


def with_small_draws(distribution, general):
    """A function like `general`, which it calls for all that it does not serve itself."""
    cdef SmallDraws draws = SmallDraws(distribution)

    @functools.wraps(general)
    def call(*positional, **named):
        drawn = draws.draw(positional, named)
        return general(*positional, **named) if drawn is None else drawn

    return call
