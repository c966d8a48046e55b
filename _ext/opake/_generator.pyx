"""numpy.random.Generator with bulk paths. Compiled, so that scalar calls cost no more than NumPy's."""

cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from cpython.float cimport PyFloat_AsDouble
from libc.math cimport isfinite, isnan, signbit
from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from opake cimport _kernels as c
from opake._engine cimport exponentiate
from opake._philox cimport Philox4x32

import numpy as np

from opake import _generator_arrays as general
from opake._arrays import check_readable
from opake._arrays.devices import device_index
from opake.exceptions import ConfigurationError

cnp.import_array()

cdef extern from "numpy/arrayobject.h":
    object PyArray_Scalar(void *data, cnp.dtype dtype, object base)

# Past this many elements, the general path's threads and direct stores repay its overhead.
cdef Py_ssize_t LARGEST_BUFFERED = 4096

cdef object NumpyGenerator = np.random.Generator
cdef object DEFAULT_DTYPE = general.DEFAULT_DTYPE
cdef object float32 = np.float32, float64 = np.float64, NumpyInteger = np.integer

# For the usual names of each integer type: its dtype, its lowest value and its highest.
cdef dict INTEGER_TYPES = {
    name: (np.dtype(name), np.iinfo(name).min, np.iinfo(name).max)
    for dtype in map(np.dtype, "bBhHiIlL")
    for name in (dtype, dtype.type, dtype.name, int)
}


class Generator(NumpyGenerator):
    """Generator(bit_generator)

    A ``numpy.random.Generator`` that draws whole arrays at SIMD speed from a `Philox4x32`.

    Uniform floats, integers, bytes, choices and shuffles are exactly NumPy's on the same bit
    generator. Normals and exponentials use opake's frozen transforms. Other methods, and other
    bit generators, run NumPy's own code.
    """

    __module__ = "opake"
    __slots__ = ()

    def __reduce__(self):
        return type(self), (self._bit_generator,)

    def random(self, size=None, dtype=DEFAULT_DTYPE, out=None, *, device=None):
        """Draw floats in [0, 1), as ``numpy.random.Generator.random`` does.

        `dtype` may also be float16 or bfloat16, `out` a torch tensor or a CUDA array, and
        `device` "cuda" or "cuda:N". The values are the same wherever they are drawn.
        """
        return standard(self, "random", c.UNIFORM_32, c.UNIFORM_64, size, dtype, out, device)

    def standard_normal(self, size=None, dtype=DEFAULT_DTYPE, out=None, *, device=None):
        """Draw normals with mean 0 and variance 1. The arguments are those of `random`."""
        return standard(self, "standard_normal", c.NORMAL_32, c.NORMAL_64, size, dtype, out, device)

    def standard_exponential(self, size=None, dtype=DEFAULT_DTYPE, method="zig", out=None, *,
                             device=None):
        """Draw exponentials with mean 1. The arguments are those of `random`.

        `method` matters only to other bit generators than `Philox4x32`.
        """
        if philox_of(self) is None:
            check_on_host(device)
            return NumpyGenerator.standard_exponential(self, size, dtype, method, out)
        return standard(self, "standard_exponential", c.EXPONENTIAL_32, c.EXPONENTIAL_64, size,
                        dtype, out, device)

    def uniform(self, low=0.0, high=1.0, size=None):
        """Draw floats from `low` to `high`, as ``numpy.random.Generator.uniform`` does."""
        return scaled(self, "uniform", c.UNIFORM_64, "low", low, "high", high, size)

    def normal(self, loc=0.0, scale=1.0, size=None):
        """Draw ``loc + scale * standard_normal(size)``, with NumPy's broadcasting."""
        return scaled(self, "normal", c.NORMAL_64, "loc", loc, "scale", scale, size)

    def exponential(self, scale=1.0, size=None):
        """Draw ``scale * standard_exponential(size)``, with NumPy's broadcasting."""
        return scaled(self, "exponential", c.EXPONENTIAL_64, None, 0.0, "scale", scale, size)

    def lognormal(self, mean=0.0, sigma=1.0, size=None):
        """Draw the exponential of ``normal(mean, sigma, size)``, with the same bits everywhere."""
        cdef double value
        cdef double *values
        cdef size_t count, part
        drawn = scaled(self, "lognormal", c.NORMAL_64, "mean", mean, "sigma", sigma, size)
        if philox_of(self) is None:
            return drawn
        if not cnp.PyArray_Check(drawn):
            value = drawn
            exponentiate(1, &value)
            return value
        values, count = <double *>cnp.PyArray_DATA(drawn), cnp.PyArray_SIZE(drawn)
        while count:
            part = min(count, <size_t>1 << 24)
            with nogil:
                exponentiate(part, values)
            count, values = count - part, values + part
            PyErr_CheckSignals()
        return drawn

    def integers(self, low, high=None, size=None, dtype=np.int64, endpoint=False):
        """Draw integers from `low` up to `high`, as ``numpy.random.Generator.integers`` does."""
        source = philox_of(self)
        if source is not None and is_integer(low) and (high is None or is_integer(high)):
            drawn = bounded_integers(source, low, high, size, dtype, endpoint)
            if drawn is not None:
                return drawn
        return NumpyGenerator.integers(self, low, high, size, dtype, endpoint)

    def shuffle(self, x, axis=0):
        """Shuffle `x` in place, as ``numpy.random.Generator.shuffle`` does."""
        source = philox_of(self)
        if source is None or type(axis) is not int or axis != 0 or not has_plain_rows(x):
            return NumpyGenerator.shuffle(self, x, axis)
        cdef size_t rows = cnp.PyArray_DIM(x, 0)
        source.shuffle(cnp.PyArray_BYTES(x), rows, cnp.PyArray_NBYTES(x) // rows,
                       cnp.PyArray_STRIDE(x, 0))


for name, method in vars(Generator).items():
    if not name.startswith("_"):
        numpys = (getattr(NumpyGenerator, name).__doc__ or "").partition("Examples")[0]
        method.__doc__ = f"{method.__doc__}\n\n        NumPy's documentation:\n{numpys}"


def default_rng(seed=None):
    """Make an `opake.Generator`, as ``numpy.random.default_rng`` makes NumPy's.

    Parameters
    ----------
    seed : None, int, array of ints, SeedSequence, RngKey, BitGenerator, RandomState or Generator
        The first five seed a new `Philox4x32`. A BitGenerator, or a RandomState's, is wrapped.
        A Generator is returned as it is.
    """
    if isinstance(seed, NumpyGenerator):
        return seed
    if isinstance(seed, np.random.RandomState):
        seed = seed._bit_generator
    return Generator(seed if isinstance(seed, np.random.BitGenerator) else Philox4x32(seed))


cdef inline Philox4x32 philox_of(generator):
    source = generator._bit_generator
    return <Philox4x32>source if isinstance(source, Philox4x32) else None


cdef check_on_host(device):
    if device is not None and device_index(device)[0]:
        raise ConfigurationError(f"device {device!r} needs a Philox4x32 bit generator")


cdef inline bint is_small(size):
    return type(size) is int and 0 <= size <= LARGEST_BUFFERED


cdef cnp.ndarray new_array(size, cnp.dtype dtype):
    cdef cnp.npy_intp length
    if not is_small(size):
        return np.empty(size, dtype)
    length = size
    return cnp.PyArray_EMPTY(1, &length, dtype.type_num, False)


cdef cnp.dtype FLOAT32 = np.dtype(np.float32), FLOAT64 = np.dtype(np.float64)


cdef standard(generator, str method, c.transform_id narrow, c.transform_id wide, size, dtype, out,
              device):
    source = philox_of(generator)
    if source is None:
        check_on_host(device)
        return getattr(NumpyGenerator, method)(generator, size, dtype, out)
    cdef bint is_wide = dtype is DEFAULT_DTYPE or dtype is float64 or dtype is FLOAT64
    cdef c.transform_id transform = wide if is_wide else narrow
    cdef cnp.dtype element = FLOAT64 if is_wide else FLOAT32
    if device is not None or not (is_wide or dtype is float32 or dtype is FLOAT32
                                  or (type(dtype) is str and dtype == "float32")):
        return general.standard(source, method, size, dtype, out, device)
    if out is None:
        if size is None:
            return source.next_float(transform, NULL)
        out, size = new_array(size, element), None
    if (size is None and cnp.PyArray_CheckExact(out) and cnp.PyArray_ISCARRAY(out)
            and cnp.PyArray_TYPE(out) == element.type_num
            and cnp.PyArray_SIZE(out) <= LARGEST_BUFFERED):
        source.draw_floats(transform, NULL, cnp.PyArray_SIZE(out), cnp.PyArray_BYTES(out))
        return out
    return general.standard(source, method, size, dtype, out, None)


cdef inline bint is_real(value):
    return isinstance(value, float) or type(value) is int


cdef cnp.ndarray as_doubles(value):
    return cnp.PyArray_FROM_OTF(value, cnp.NPY_DOUBLE,
                                cnp.NPY_ARRAY_ALIGNED | cnp.NPY_ARRAY_ENSUREARRAY)


cdef dict named(first_name, first, second_name, second, size):
    arguments = {first_name: first, second_name: second, "size": size}
    arguments.pop(None, None)
    return arguments


cdef scaled(generator, str method, c.transform_id transform, first_name, first, second_name, second,
            size):
    source = philox_of(generator)
    if source is None:
        arguments = named(first_name, first, second_name, second, size)
        return getattr(NumpyGenerator, method)(generator, **arguments)
    # Converting the parameters, and taking `low` from `high`, can round.
    cdef c.float_mode mode = c.enter_ieee_mode()
    try:
        return draw_scaled(source, method, transform, first_name, first, second_name, second, size)
    finally:
        c.leave_ieee_mode(mode)


cdef draw_scaled(Philox4x32 source, str method, c.transform_id transform, first_name, first,
                 second_name, second, size):
    cdef double values[2]
    cdef uint64_t parameters[2]
    cdef cnp.ndarray firsts = None, seconds = None
    cdef bint plain = is_real(first) and is_real(second)
    if not plain:
        check_readable(first, first_name)
        check_readable(second, second_name)
        firsts, seconds = as_doubles(first), as_doubles(second)
    if plain or firsts.ndim == seconds.ndim == 0:
        values[0], values[1] = PyFloat_AsDouble(first), PyFloat_AsDouble(second)
        if transform == c.UNIFORM_64:
            values[1] -= values[0]
        if ((signbit(values[1]) and not isnan(values[1]))
                or (transform == c.UNIFORM_64 and not isfinite(values[1]))):
            general.refuse(method, **named(first_name, first, second_name, second, size))
        memcpy(parameters, values, sizeof(values))
        if size is None:
            return source.next_float(transform, parameters)
        out = new_array(size, FLOAT64)
        if cnp.PyArray_SIZE(out) > LARGEST_BUFFERED:
            return general.fill_scaled(source, method, np.array(values[0]), np.array(values[1]), out)
        source.draw_floats(transform, parameters, cnp.PyArray_SIZE(out), cnp.PyArray_BYTES(out))
        return out
    arguments = named(first_name, first, second_name, second, size)
    return general.broadcast(source, method, arguments, firsts, seconds)


cdef inline bint is_integer(value):
    return type(value) is int or (isinstance(value, NumpyInteger) and value.dtype.kind != "m")


cdef bounded_integers(Philox4x32 source, low, high, size, dtype, endpoint):
    """None for the cases that are left to NumPy, errors among them."""
    cdef uint64_t value = 0
    cdef cnp.dtype element
    if not isinstance(dtype, (type, str, cnp.dtype)) or dtype not in INTEGER_TYPES:
        return None
    element, lowest, highest = INTEGER_TYPES[dtype]
    low, high = (0, int(low)) if high is None else (int(low), int(high))
    last = high if endpoint else high - 1
    if not lowest <= low < last <= highest:
        return None
    cdef uint64_t start = low & 0xFFFFFFFFFFFFFFFF, range = last - low
    if size is None:
        source.draw_integers(start, range, element.itemsize, 1, <char *>&value)
        scalar = PyArray_Scalar(&value, element, None)
        return int(scalar) if dtype is int else scalar
    out = new_array(size, element)
    source.draw_integers(start, range, element.itemsize, cnp.PyArray_SIZE(out), cnp.PyArray_BYTES(out))
    return out


cdef bint has_plain_rows(x):
    """Whether shuffling `x` only swaps runs of bytes, which needs no GIL."""
    return (cnp.PyArray_CheckExact(x) and cnp.PyArray_ISWRITEABLE(x) and not x.dtype.hasobject
            and (cnp.PyArray_NDIM(x) == 1 or (cnp.PyArray_NDIM(x) and cnp.PyArray_IS_C_CONTIGUOUS(x)))
            and 0 < cnp.PyArray_DIM(x, 0) <= 0xFFFFFFFF and cnp.PyArray_NBYTES(x) > 0)
