# Lays out a small, plain draw with no Python in between. Each function gives False for whatever is
# not plain, errors among them, and the caller then takes the general path.
cimport numpy as cnp
from cpython.float cimport PyFloat_AS_DOUBLE, PyFloat_Check
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.ref cimport PyObject
from libc.stdint cimport int64_t, uintptr_t
from libc.string cimport memcpy, memset

from opake._backends.cpu cimport c_engine as c

cdef extern from "numpy/arrayscalars.h":
    """
    #define is_numpy_long(x) Py_IS_TYPE(x, &PyInt64ArrType_Type)
    #define numpy_long(x) PyArrayScalar_VAL(x, Int64)
    """
    bint is_numpy_long(object)
    int64_t numpy_long(object)

cdef enum:
    # Past this many elements, the general path's threads and tiles repay its overhead.
    LARGEST_SMALL = 4096
    # A caller that lets go of the GIL may go on to here, with `lay_out_plain`.
    LARGEST_PLAIN = 1 << 17
    MOST_SMALL_AXES = 8

cdef struct small_shape:
    int ndim
    cnp.npy_intp size
    cnp.npy_intp lengths[MOST_SMALL_AXES]


cdef inline bint read_integer(value, int64_t *to) noexcept:
    cdef int overflow = 0
    if type(value) is int:
        to[0] = PyLong_AsLongLongAndOverflow(value, &overflow)
        return overflow == 0
    if is_numpy_long(value):
        to[0] = numpy_long(value)
        return True
    return False


cdef inline bint add_axis(small_shape *shape, int64_t length) noexcept:
    if shape.ndim == MOST_SMALL_AXES or not 0 < length <= LARGEST_PLAIN:
        return False
    shape.lengths[shape.ndim] = length
    shape.ndim += 1
    shape.size *= length
    return shape.size <= LARGEST_PLAIN


cdef inline bint read_shape(value, small_shape *shape) noexcept:
    cdef int64_t length
    shape.ndim, shape.size = 0, 1
    if type(value) is not tuple:
        return read_integer(value, &length) and add_axis(shape, length)
    for item in <tuple>value:
        if not (read_integer(item, &length) and add_axis(shape, length)):
            return False
    return True


cdef inline bint shape_of(cnp.ndarray array, small_shape *shape) noexcept:
    cdef int axis
    shape.ndim, shape.size = 0, 1
    for axis in range(cnp.PyArray_NDIM(array)):
        if not add_axis(shape, cnp.PyArray_DIM(array, axis)):
            return False
    return True


cdef inline bint ends_with(const small_shape *whole, const small_shape *end) noexcept:
    cdef int axis, extra = whole.ndim - end.ndim
    if extra < 0:
        return False
    for axis in range(end.ndim):
        if whole.lengths[extra + axis] != end.lengths[axis]:
            return False
    return True


cdef inline bint take_array(c.fill_job *job, int track, cnp.ndarray array, small_shape *common) noexcept:
    cdef small_shape own
    cdef char kind = array.descr.kind
    if not (kind == c'i' or kind == c'u' or (kind == c'f' and job.recipe.is_real[track - c.OPERAND])):
        return False
    if not (cnp.PyArray_ISCARRAY_RO(array) and cnp.PyArray_ITEMSIZE(array) <= 8 and shape_of(array, &own)):
        return False
    if own.ndim == 0 or (common.ndim and (own.ndim != common.ndim or not ends_with(common, &own))):
        return False
    common[0] = own
    job.start[track] = <uintptr_t>cnp.PyArray_DATA(array)
    job.format[track] = c.item_format(kind, cnp.PyArray_ITEMSIZE(array), False)
    return True


cdef inline bint take_operands(c.fill_job *job, PyObject **parameters, small_shape *common) noexcept:
    """Takes numbers, and contiguous arrays that have one `common` shape."""
    cdef int n, track
    cdef int64_t whole
    cdef double real
    common.ndim, common.size = 0, 1
    memset(job.format, 0, sizeof(job.format))
    memset(job.start, 0, sizeof(job.start))
    for n in range(job.recipe.operand_count):
        value, track = <object>parameters[job.recipe.parameter[n]], c.OPERAND + n
        if PyFloat_Check(value) and job.recipe.is_real[n]:
            real = PyFloat_AS_DOUBLE(value)
        elif read_integer(value, &whole):
            if not job.recipe.is_real[n]:
                job.start[track] = whole
                continue
            if not -(1LL << 53) <= whole <= 1LL << 53:  # the caller's mode would round it
                return False
            real = <double>whole
        elif cnp.PyArray_CheckExact(value) and take_array(job, track, value, common):
            continue
        else:
            return False
        memcpy(&job.start[track], &real, sizeof(real))
    return True


cdef inline bint lay_out(c.fill_job *job, const small_shape *whole, const small_shape *common) noexcept:
    return whole.size <= LARGEST_SMALL and lay_out_plain(job, whole, common)


cdef inline bint lay_out_plain(c.fill_job *job, const small_shape *whole, const small_shape *common) noexcept:
    """The result is contiguous, and the arrays repeat along its leading axes."""
    cdef int track
    if not ends_with(whole, common):
        return False
    job.axis_count = 1 + (common.ndim > 0 and common.size < whole.size)
    memset(job.axes, 0, job.axis_count * sizeof(c.fill_axis))
    cdef c.fill_axis *row = &job.axes[job.axis_count - 1]
    row.length = common.size if common.ndim else whole.size
    row.stride[<int>c.OUT], row.stride[<int>c.INDEX] = job.recipe.format.size, 1
    for track in range(c.OPERAND, c.TRACK_COUNT):
        row.stride[track] = job.format[track].size
    if job.axis_count == 2:
        job.axes[0].length = whole.size // common.size
        job.axes[0].stride[<int>c.OUT] = common.size * job.recipe.format.size
        job.axes[0].stride[<int>c.INDEX] = common.size
    return True
