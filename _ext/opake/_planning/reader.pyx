# cython: boundscheck=False, wraparound=False
"""The fast way in: reads the arguments of a draw on the CPU, lays out its job, and runs it.

Keyed functions, the Generator's methods and the torch operators all come here first. A reader raises
no errors of its own. It gives None for a call that is bad or rare, with nothing written and no
state moved, and the caller then goes to the planner, which gives the same bits or words the error.
"""

cimport cython
cimport numpy as cnp
from cpython.dict cimport PyDict_Next
from cpython.float cimport PyFloat_AS_DOUBLE, PyFloat_Check
from cpython.object cimport PyTypeObject
from cpython.ref cimport Py_DECREF, Py_INCREF, PyObject
from libc.stdint cimport INT64_MAX, UINT64_MAX, int64_t, uint64_t, uintptr_t
from libc.string cimport memcmp, memcpy, memset

from opake._arrays cimport host
from opake._arrays.host cimport host_array
from opake._backends.cpu cimport c_engine as c
from opake._backends.cpu.engine cimport kernels, recipe_for, run_job, settle_if_valid
from opake._core.float_mode cimport enter_ieee_mode, float_mode, leave_ieee_mode
from opake._core.frame_hook cimport frames_are_hooked
from opake._planning.axes cimport add_axis, add_region, broadcast, merge_axes
from opake._planning.integers cimport add_length, clear_lengths, int128, lengths, read_bound, read_integer, read_shape

import functools

from opake._arrays import stored_on_host
from opake._core import dtypes, keys

cnp.import_array()

cdef extern from "numpy/arrayobject.h":
    object PyArray_NewFromDescr(PyTypeObject *subtype, cnp.dtype, int ndim, const cnp.npy_intp *shape, void *strides,
                                void *data, int flags, void *base)
    object PyArray_Scalar(void *data, cnp.dtype dtype, void *base)
    object PyArray_FromScalar(object scalar, void *dtype)

cdef extern from "engine/pages.h":
    void prefer_huge_pages(uintptr_t start, size_t size)

cdef object RngKey = keys.RngKey, SecretKey = keys.SecretKey, DEFAULT_IMPL = keys.DEFAULT_IMPL

cdef uint64_t BITS_OF_ONE = 0x3FF0000000000000

cdef enum:
    MOST_CLASSES = 1 << 30

# What has been read of one call. `arrays` goes by the job's tracks, and a number has no axes.
cdef struct reading:
    c.fill_job job
    host_array arrays[c.TRACK_COUNT]
    lengths whole
    uint64_t scalar
    int owner_count
    PyObject *owners[c.TRACK_COUNT]


cdef class ResultType:
    """One of the types that a distribution is drawn in."""


@cython.final
cdef class Reader:
    """Reads the calls of one distribution, under one caller's rules.

    `convert(value, name)` makes a number or a NumPy array of a parameter that is neither. With
    `limits`, a range of bits for each operand, the rules are NumPy's: an integer parameter must fit
    int64 by its type, `dirichlet` takes one vector, and a lone value is a Python number. With
    `new_tensor(shape, element)`, the result is what that makes. `dtype` is the default type.
    """

    def __init__(self, distribution, convert=stored_on_host, *, dtype=None, limits=None, new_tensor=None):
        self.distribution, self.convert, self.new_tensor = distribution, convert, new_tensor
        self.result_types, self.follows_numpy = {}, limits is not None
        self.usual_type = self.result_type(dtype or distribution.types[0])
        for n in range(self.usual_type.recipe.operand_count):
            self.is_bound[n] = distribution.parameters[self.usual_type.recipe.parameter[n]].kind == "bound"
        for n, (lowest, highest) in enumerate(limits or ()):
            self.limits[n] = c.bit_range(lowest, highest)

    def keyed(self, key, shape, dtype, offset, region, out, *parameters):
        """The keyed draw, or None. `parameters` has all of the distribution's, in order."""
        cdef arguments given
        given.shape, given.dtype, given.out = <PyObject *>shape, <PyObject *>dtype, <PyObject *>out
        given.offset, given.region = <PyObject *>offset, <PyObject *>region
        for n in range(min(len(parameters), <int>c.MOST_OPERANDS)):
            given.parameters[n] = <PyObject *>parameters[n]
        return self.draw(open_key, key, &given)

    cdef draw(self, placer place, source, const arguments *given):
        cdef reading read
        cdef float_mode mode
        if frames_are_hooked():  # torch.compile would trace the Python that is called from here.
            return None
        read.owner_count = 0
        try:
            mode = enter_ieee_mode()  # Converting a parameter can round.
            try:
                result = read_call(self, &read, given)
            except Exception:
                return None
            finally:
                leave_ieee_mode(mode)
            if result is None or not settle_if_valid(&read.job, <object>given.dtype is not None or <object>given.out is not None):
                return None
            if not place(source, &read.job, read.whole.size):
                return None
            if read.whole.size:
                if result is <object>given.out:
                    host.note_write(result)
                run_job(&read.job)
            if type(result) is not ResultType:
                return result
            if self.follows_numpy:
                return as_number(&read.scalar, result)
            return PyArray_Scalar(&read.scalar, (<ResultType>result).dtype, NULL)
        finally:
            for n in range(read.owner_count):
                Py_DECREF(<object>read.owners[n])

    cdef ResultType result_type(self, dtype):
        cdef ResultType found = self.result_types.get(dtype)
        if found is None:
            found = ResultType()
            found.element = dtypes.element_type(dtype)
            if found.element.name not in self.distribution.types:
                raise TypeError(dtype)
            found.recipe = recipe_for(self.distribution, found.element)
            if len(self.result_types) < 100 and type(dtype).__module__.startswith(("builtins", "numpy", "torch")):
                self.result_types[dtype] = found
        return found


cdef read_call(Reader reader, reading *read, const arguments *given):
    """Returns the array to fill, or the ResultType of a lone number, or None."""
    cdef c.fill_job *job = &read.job
    cdef ResultType typed = reader.usual_type
    cdef const c.recipe *recipe = typed.recipe
    cdef int n
    dtype, out = <object>given.dtype, <object>given.out
    memset(job.start, 0, sizeof(job.start))
    memset(job.format, 0, sizeof(job.format))
    job.block, job.shift, job.interruption = 0, 0, NULL
    job.limits = reader.limits if reader.follows_numpy else NULL

    if out is not None and not keep(read, host.describe(out, read.arrays + <int>c.OUT, True)):
        return None
    if recipe.adds:
        addend = <object>given.parameters[0]
        if not take_array(read, c.OPERAND, addend):
            return None
        typed = reader.result_type(addend.dtype)
    elif dtype is not None:
        typed = reader.result_type(dtype)
    elif out is not None and not holds(read.arrays + <int>c.OUT, recipe):
        typed = reader.result_type(out.dtype)
    if out is not None and not holds(read.arrays + <int>c.OUT, typed.recipe):
        return None
    job.recipe = typed.recipe

    if not read_offset(reader, read, <object>given.offset):
        return None
    for n in range(recipe.adds, recipe.operand_count):
        if not read_operand(reader, read, n, <object>given.parameters[recipe.parameter[n]]):
            return None
    if reader.follows_numpy and recipe.vector == c.SHARES and read.arrays[<int>c.OPERAND].ndim != 1:
        return None
    if read.owner_count == 0 and not recipe.vector and <object>given.region is None:
        return read_flat_call(reader, read, typed, <object>given.shape)
    if not lay_out(read, <object>given.shape, <object>given.region, out is not None):
        return None
    if out is None:
        if read.whole.ndim == 0 and <object>given.shape is None and not recipe.adds:
            return None
        out = new_result(reader, read, typed, addend if recipe.adds else None)
    elif not fits_out(read):
        return None
    if out is not None:
        job.start[<int>c.OUT] = <uintptr_t>read.arrays[<int>c.OUT].data
        broadcast(job, c.OUT, read.arrays + <int>c.OUT, job.axis_count)
        merge_axes(job, recipe.vector != 0)
    return out


cdef inline read_flat_call(Reader reader, reading *read, ResultType typed, shape):
    """The rest of the commonest call, which has no array among its arguments, and so one axis."""
    if shape is None:
        clear_lengths(&read.whole)
    elif not read_shape(shape, &read.whole):
        return None
    read.job.axis_count = 0
    add_axis(&read.job, read.whole.size, 1)
    read.job.axes[0].stride[<int>c.OUT] = typed.recipe.format.size
    if shape is None and reader.new_tensor is None:
        if not reader.follows_numpy:
            numpy_type(typed)
        read.job.start[<int>c.OUT] = <uintptr_t>&read.scalar
        return typed
    result = new_result(reader, read, typed, None)
    read.job.start[<int>c.OUT] = <uintptr_t>read.arrays[<int>c.OUT].data
    return result


cdef inline bint holds(const host_array *array, const c.recipe *recipe) noexcept:
    return array.kind == recipe.format.kind and array.itemsize == recipe.format.size and not array.swapped


cdef inline bint keep(reading *read, owner) noexcept:
    if owner is not None:
        Py_INCREF(owner)
        read.owners[read.owner_count] = <PyObject *>owner
        read.owner_count += 1
    return owner is not None


cdef inline bint take_array(reading *read, int track, value) except -1:
    cdef host_array *array = read.arrays + track
    if not keep(read, host.describe(value, array, False)):
        return False
    read.job.start[track] = <uintptr_t>array.data
    read.job.format[track] = c.item_format(array.kind, array.itemsize, array.swapped)
    return True


cdef array_of(tuple numbers):
    """What NumPy would make of Python's floats and small integers, in half the time. Otherwise None."""
    cdef cnp.npy_intp n, count = len(numbers)
    cdef int64_t whole
    cdef bint has_floats = count == 0
    for item in numbers:
        if type(item) is float:
            has_floats = True
        elif type(item) is not int or not read_integer(item, &whole):
            return None
    array = cnp.PyArray_SimpleNew(1, &count, cnp.NPY_DOUBLE if has_floats else cnp.NPY_INT64)
    for n in range(count):
        if has_floats:
            (<double *>cnp.PyArray_DATA(array))[n] = numbers[n]
        else:
            (<int64_t *>cnp.PyArray_DATA(array))[n] = numbers[n]
    return array


cdef bint take_numbers(reading *read, int track, value, bint is_real, bint must_fit) except -1:
    """Takes an array, a list of Python's numbers, or a NumPy scalar, if its type suits the track."""
    cdef host_array *array = read.arrays + track
    if isinstance(value, cnp.generic):
        value = PyArray_FromScalar(value, NULL)
    elif type(value) is list or type(value) is tuple:
        value = array_of(tuple(value))
    if not take_array(read, track, value):
        return False
    cdef bint is_integer = array.kind == c'i' or (array.kind == c'u' and not (must_fit and array.itemsize == 8))
    cdef bint suits = array.itemsize <= 8 and (is_integer or (is_real and array.kind in b"fBu"))
    if suits and array.ndim == 0:
        kernels().read_items(read.job.format[track], is_real, array.data, array.itemsize, 1, read.job.start + track)
    if not suits or array.ndim == 0:
        read.job.format[track].size = 0
        read.owner_count -= 1
        Py_DECREF(<object>read.owners[read.owner_count])
    return suits


cdef inline bint read_offset(Reader reader, reading *read, value) except -1:
    cdef int128 number = 0
    if value is None and reader.follows_numpy or read_bound(value, &number):
        read.job.start[<int>c.OFFSET], read.arrays[<int>c.OFFSET].ndim = <uint64_t>number, 0
        return number <= UINT64_MAX
    return (take_numbers(read, c.OFFSET, value, False, False)
            or take_numbers(read, c.OFFSET, reader.convert(value, "offset"), False, False))


cdef inline bint read_operand(Reader reader, reading *read, int n, value) except -1:
    if take_operand(reader, read, n, value):
        return True
    name = reader.distribution.parameters[read.job.recipe.parameter[n]].name
    return take_operand(reader, read, n, reader.convert(value, name))


cdef inline bint take_operand(Reader reader, reading *read, int n, value) except -1:
    cdef int track = c.OPERAND + n
    cdef bint is_real = read.job.recipe.is_real[n]
    cdef int128 whole
    cdef double real
    if PyFloat_Check(value):
        real = PyFloat_AS_DOUBLE(value)
        if not is_real:
            return False
    elif type(value) is not int:
        return take_numbers(read, track, value, is_real, reader.follows_numpy)
    elif not read_bound(value, &whole) or not (is_real or reader.is_bound[n] or whole <= INT64_MAX):
        return False
    else:
        real = <double><int64_t>whole if whole <= INT64_MAX else <double>value
    read.arrays[track].ndim, read.job.format[track].size = 0, 0
    if is_real:
        memcpy(read.job.start + track, &real, sizeof(real))
    else:
        read.job.start[track] = <uint64_t>whole
    return True


cdef bint lay_out(reading *read, shape, region, bint has_out) except -1:
    """The job's axes are the offsets', then those that `region` leaves of `shape`, then any classes."""
    cdef c.fill_job *job = &read.job
    cdef const c.recipe *recipe = job.recipe
    cdef const host_array *offsets = read.arrays + <int>c.OFFSET
    cdef int track, axis, last = c.OPERAND + recipe.operand_count - 1
    cdef bint is_vector = recipe.vector != 0
    cdef int64_t classes = 1
    cdef lengths logical
    if is_vector:
        classes = read.arrays[last].shape[read.arrays[last].ndim - 1] if read.arrays[last].ndim else 0
        if not 0 < classes <= MOST_CLASSES:
            return False
    if shape is not None:
        if not read_shape(shape, &logical):
            return False
    elif recipe.adds or has_out:
        if not inner_lengths(read.arrays + <int>(c.OPERAND if recipe.adds else c.OUT), offsets.ndim, is_vector, &logical):
            return False
    elif not common_lengths(read, &logical) or is_ambiguous(read):
        return False
    if not add_length(&logical, classes):
        return False
    logical.ndim -= 1

    job.axis_count = 0
    for axis in range(offsets.ndim):
        add_axis(job, offsets.shape[axis], 0)
    broadcast(job, c.OFFSET, offsets, offsets.ndim)
    if not add_region(job, &logical, classes, region):
        return False
    if is_vector:
        add_axis(job, classes, 1)
    clear_lengths(&read.whole)
    for axis in range(job.axis_count):
        if axis == host.MOST_AXES or not add_length(&read.whole, job.axes[axis].length):
            return False
    for track in range(c.OPERAND, last + 1):
        if not broadcast(job, track, read.arrays + track, job.axis_count - (is_vector and track < last)):
            return False
        if read.arrays[track].ndim and read.arrays[track].size == 0 and not (recipe.adds and track == c.OPERAND):
            # An empty array breaks no rule, so the others are checked beside a value that seldom does.
            job.format[track].size, job.start[track] = 0, BITS_OF_ONE if recipe.is_real[track - c.OPERAND] else 1
    return not recipe.adds or has_shape(read.arrays + <int>c.OPERAND, &read.whole)


cdef bint inner_lengths(const host_array *array, int rows, bint has_classes, lengths *to) noexcept:
    cdef int axis
    clear_lengths(to)
    for axis in range(rows, array.ndim - has_classes):
        if not add_length(to, array.shape[axis]):
            return False
    return True


cdef bint common_lengths(const reading *read, lengths *to) noexcept:
    """The shape to which the parameters would broadcast, less any classes."""
    cdef int track, axis, ndim = 0, last = c.OPERAND + read.job.recipe.operand_count - 1
    cdef int own[c.TRACK_COUNT]
    cdef int64_t length
    for track in range(c.OPERAND, last + 1):
        own[track] = read.arrays[track].ndim - (read.job.recipe.vector != 0 and track == last)
        ndim = max(ndim, own[track])
    clear_lengths(to)
    for axis in range(-ndim, 0):
        length = 1
        for track in range(c.OPERAND, last + 1):
            if length == 1 and own[track] + axis >= 0:
                length = read.arrays[track].shape[own[track] + axis]
        if not add_length(to, length):
            return False
    return True


cdef bint is_ambiguous(const reading *read) noexcept:
    """Whether a parameter starts with the offsets' axes, which `selection.py` refuses."""
    cdef const host_array *offsets = read.arrays + <int>c.OFFSET
    cdef int track, last = c.OPERAND + read.job.recipe.operand_count - 1
    for track in range(c.OPERAND, last + 1 if offsets.ndim else 0):
        if (read.arrays[track].ndim - (read.job.recipe.vector != 0 and track == last) >= offsets.ndim
                and memcmp(read.arrays[track].shape, offsets.shape, offsets.ndim * sizeof(int64_t)) == 0):
            return True
    return False


cdef bint has_shape(const host_array *array, const lengths *shape) noexcept:
    cdef int axis
    cdef bint same = array.ndim == shape.ndim
    for axis in range(shape.ndim if same else 0):
        same &= array.shape[axis] == shape.shape[axis]
    return same


cdef bint fits_out(const reading *read) noexcept:
    cdef const host_array *out = read.arrays + <int>c.OUT
    cdef int track
    for track in range(c.OFFSET, c.OPERAND + read.job.recipe.operand_count):
        if read.job.format[track].size and host.may_collide(out, read.arrays + track):
            return False
    return has_shape(out, &read.whole)


cdef new_result(Reader reader, reading *read, ResultType typed, addend):
    cdef host_array *out = read.arrays + <int>c.OUT
    if addend is not None:
        result = host.empty_like(addend)
    elif reader.new_tensor is not None:
        result = reader.new_tensor([read.whole.shape[n] for n in range(read.whole.ndim)], typed.element)
    else:
        Py_INCREF(numpy_type(typed))  # NumPy takes this reference over.
        result = PyArray_NewFromDescr(<PyTypeObject *>cnp.ndarray, typed.dtype, read.whole.ndim, read.whole.shape,
                                      NULL, NULL, 0, NULL)
    if not keep(read, host.describe(result, out, False)):
        return None
    if not cnp.PyArray_CheckExact(result):  # NumPy already asks for huge pages for its arrays.
        prefer_huge_pages(<uintptr_t>out.data, out.size * out.itemsize)
    return result


cdef inline numpy_type(ResultType typed):
    if typed.dtype is None:  # It is looked up late, since bfloat16 needs another package.
        typed.dtype = typed.element.numpy
    return typed.dtype


cdef inline as_number(uint64_t *item, ResultType typed):
    cdef c.item_format format = typed.recipe.format
    cdef uint64_t bits = item[0]
    cdef double real
    if format.size < 8:
        kernels().read_items(format, format.kind in b"fB", <char *>item, format.size, 1, &bits)
    if format.kind in b"fB":
        memcpy(&real, &bits, sizeof(real))
        return real
    return <object>bits if format.kind == c'u' else <object><int64_t>bits


cdef bint open_key(key, c.fill_job *job, int64_t count) except -1:
    cdef uint64_t words[c.MOST_KEY_WORDS]
    cdef bytes secret
    if type(key) is RngKey:
        words[0] = key.seed
        c.source_open(&job.source, c.PHILOX, words)
        return key.impl == DEFAULT_IMPL
    if type(key) is not SecretKey:
        return False
    secret = key._secret
    if len(secret) != sizeof(words):
        return False
    memcpy(words, <char *>secret, sizeof(words))
    c.source_open(&job.source, c.CHACHA20, words)
    return True


# Where a keyed function's arguments go. The fields of `arguments` follow in order.
cdef enum:
    KEY, DEVICE, FIELDS
    MOST_ARGUMENTS = 32


def with_reader(distribution, planned):
    """A keyed function like `planned`, which it calls only for what a `Reader` passes over."""
    cdef Reader reader = Reader(distribution)
    named = {"key": None, "device": None, "shape": None, "dtype": None, "offset": 0, "region": None, "out": None}
    named |= {parameter.name: parameter.default for parameter in distribution.parameters}
    cdef dict places = {name: n for n, name in enumerate(named)}
    cdef tuple defaults = tuple(named.values())

    @functools.wraps(planned)
    def call(*positional, **keywords):
        cdef PyObject *given[MOST_ARGUMENTS]
        cdef PyObject *name
        cdef PyObject *value
        cdef Py_ssize_t n, position = 0, count = len(positional)
        cdef bint is_usual = count <= 2
        for n in range(len(defaults)):
            given[n] = <PyObject *>defaults[n]
        if count > 0:
            given[<int>KEY] = <PyObject *>positional[0]
        if count > 1:
            given[<int>FIELDS] = <PyObject *>positional[1]
        while is_usual and PyDict_Next(keywords, &position, &name, &value):
            n = places.get(<object>name, -1)
            is_usual = n >= 0 and not (n == KEY and count > 0) and not (n == FIELDS and count > 1)
            given[max(n, 0)] = value
        device = <object>given[<int>DEVICE]
        if is_usual and (device is None or (type(device) is str and device == "cpu")):
            drawn = reader.draw(open_key, <object>given[<int>KEY], <arguments *>(given + <int>FIELDS))
            if drawn is not None:
                return drawn
        return planned(*positional, **keywords)

    return call
