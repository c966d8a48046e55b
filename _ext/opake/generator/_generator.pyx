"""numpy.random.Generator with bulk paths. Compiled, so that scalar calls cost no more than NumPy's."""

cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from cpython.float cimport PyFloat_AsDouble
from cpython.ref cimport PyObject
from libc.stdint cimport uint64_t, uintptr_t

from opake._backends.cpu cimport c_engine as c
from opake._backends.cpu cimport small_jobs as small
from opake._backends.cpu.engine cimport fill_here, kernels, recipe_for, settle_if_valid
from opake._core.float_mode cimport enter_ieee_mode, float_mode, leave_ieee_mode
from opake.generator._philox cimport Philox4x32
from opake.generator.c_stream cimport exponentiate_exactly
from opake.generator.plain_arrays cimport has_plain_rows, names_type, new_array

import numpy as np

from opake._arrays import check_memory, is_foreign_array, stored_on_host
from opake._arrays.devices import device_index
from opake._core import dtypes
from opake._distributions import DISTRIBUTIONS
from opake.exceptions import ConfigurationError
from opake.generator import _arguments, _docstrings
from opake.generator import _general as general
from opake.generator import _pickling as pickling
from opake.generator import _shuffles as shuffles

cnp.import_array()

cdef extern from "numpy/arrayobject.h":
    object PyArray_Scalar(void *data, cnp.dtype dtype, object base)

cdef object NumpyGenerator = np.random.Generator
cdef object DEFAULT_DTYPE = general.DEFAULT_DTYPE
cdef object NumpyInteger = np.integer
cdef object empty = _arguments.empty, memmap = np.memmap

# Whether each of the usual names of float32 and float64 is the latter's.
cdef dict IS_WIDE = {
    name: element.size == 8
    for name, element in dtypes.SPELLINGS.items()
    if element.name in ("float32", "float64")
}

# For the usual names of each integer type: its dtype, its lowest value and its highest.
cdef dict INTEGER_TYPES = {
    name: (np.dtype(name), np.iinfo(name).min, np.iinfo(name).max)
    for dtype in map(np.dtype, "qQbBhHiIlL")  # `long` is last, as NumPy prefers it at either width
    for name in (dtype, dtype.type, dtype.name, int)
}


cdef class Scaled:
    """A float64 method that takes parameters."""

    cdef str method
    cdef object distribution
    cdef const c.recipe *recipe

    def __init__(self, method, distribution):
        self.method, self.distribution = method, DISTRIBUTIONS[distribution]
        self.recipe = recipe_for(self.distribution, dtypes.TYPES["float64"])


cdef Scaled UNIFORM = Scaled("uniform", "numpy_uniform")
cdef Scaled NORMAL = Scaled("normal", "numpy_normal")
cdef Scaled LOGNORMAL = Scaled("lognormal", "numpy_normal")
cdef Scaled EXPONENTIAL = Scaled("exponential", "numpy_exponential")


class Generator(NumpyGenerator):
    """Generator(bit_generator)

    A ``numpy.random.Generator`` that draws whole arrays at SIMD speed from a `Philox4x32`.

    Uniform floats, integers, bytes, choices and shuffles are exactly NumPy's on the same bit
    generator. Normals and exponentials use opake's frozen transforms. Other methods, and other
    bit generators, run NumPy's own code.

    Parameters
    ----------
    bit_generator : BitGenerator
        Where the words come from. It is shared, not copied.

    Examples
    --------
    >>> Generator(Philox4x32(42)).normal(size=(2, 3)).shape
    (2, 3)
    """

    __module__ = "opake"
    __slots__ = ()

    def __reduce__(self):
        if type(self).__module__ == "opake":
            return type(self), (self._bit_generator,)
        return pickling.reduced(self, Generator, self._bit_generator, self.__getstate__())

    def __getstate__(self):
        return object.__getstate__(self)

    def __setstate__(self, state):
        if isinstance(state, dict) and "bit_generator" in state:  # NumPy's older form
            NumpyGenerator.__setstate__(self, state)
        else:
            pickling.set_attributes(self, state)

    def random(self, size=None, dtype=DEFAULT_DTYPE, out=None, *, device=None):
        """Draw floats in [0, 1), as ``numpy.random.Generator.random`` does."""
        return standard(self, "random", c.UNIFORM_32, c.UNIFORM_64, size, dtype, out, device)

    def standard_normal(self, size=None, dtype=DEFAULT_DTYPE, out=None, *, device=None):
        """Draw normals with mean 0 and variance 1."""
        return standard(self, "standard_normal", c.NORMAL_32, c.NORMAL_64, size, dtype, out, device)

    def standard_exponential(self, size=None, dtype=DEFAULT_DTYPE, method="zig", out=None, *,
                             device=None):
        """Draw exponentials with mean 1."""
        if philox_of(self) is None:
            check_on_host(device)
            return NumpyGenerator.standard_exponential(self, size, dtype, method, out)
        return standard(self, "standard_exponential", c.EXPONENTIAL_32, c.EXPONENTIAL_64, size,
                        dtype, out, device)

    def uniform(self, low=0.0, high=1.0, size=None):
        """Draw floats from `low` to `high`, as ``numpy.random.Generator.uniform`` does."""
        return scaled(self, UNIFORM, (low, high), size)

    def normal(self, loc=0.0, scale=1.0, size=None):
        """Draw ``loc + scale * standard_normal(size)``, with NumPy's broadcasting."""
        return scaled(self, NORMAL, (loc, scale), size)

    def exponential(self, scale=1.0, size=None):
        """Draw ``scale * standard_exponential(size)``, with NumPy's broadcasting."""
        return scaled(self, EXPONENTIAL, (scale,), size)

    def lognormal(self, mean=0.0, sigma=1.0, size=None):
        """Draw the exponential of ``normal(mean, sigma, size)``, with the same bits everywhere."""
        cdef double value
        cdef double *values
        cdef size_t count, part
        drawn = scaled(self, LOGNORMAL, (mean, sigma), size)
        if philox_of(self) is None:
            return drawn
        if not cnp.PyArray_Check(drawn):
            value = drawn
            exponentiate_exactly(kernels(), 1, &value)
            return value
        values, count = <double *>cnp.PyArray_DATA(drawn), cnp.PyArray_SIZE(drawn)
        while count:
            part = min(count, <size_t>1 << 24)
            with nogil:
                exponentiate_exactly(kernels(), part, values)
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
        for value, name in ((low, "low"), (high, "high"), (size, "size")):
            check_memory(value, name)
        return NumpyGenerator.integers(self, low, high, size, dtype, endpoint)

    def shuffle(self, x, axis=0):
        """Shuffle `x` in place, as ``numpy.random.Generator.shuffle`` does."""
        cdef size_t rows
        source = philox_of(self)
        if type(axis) is not int:
            check_memory(axis, "axis")
        if type(x) is memmap:  # so that it is not copied
            x = np.asarray(x)
        if source is not None and type(axis) is int and axis == 0 and suits_fast_shuffle(x):
            rows = cnp.PyArray_DIM(x, 0)
            source.shuffle(cnp.PyArray_BYTES(x), rows, cnp.PyArray_NBYTES(x) // rows, cnp.PyArray_STRIDE(x, 0))
        elif type(x) is list or cnp.PyArray_CheckExact(x) or not hasattr(x, "__setitem__"):
            NumpyGenerator.shuffle(self, x, axis)
        else:  # NumPy would run its methods under the lock, and would swap a tensor's rows as views
            shuffles.shuffle(lambda length: NumpyGenerator.permutation(self, length), x, axis)

    def permutation(self, x, axis=0):
        """Return a shuffled copy, as ``numpy.random.Generator.permutation`` does."""
        if type(axis) is not int:
            check_memory(axis, "axis")
        return NumpyGenerator.permutation(self, readable(x), axis)

    def permuted(self, x, *, axis=None, out=None):
        """Shuffle each slice of `x` on its own, as ``numpy.random.Generator.permuted`` does."""
        if axis is None and out is None:  # passing keywords on is slow
            return NumpyGenerator.permuted(self, readable(x))
        check_memory(axis, "axis")
        if out is None or not is_foreign_array(out):
            return NumpyGenerator.permuted(self, readable(x), axis=axis, out=out)
        return shuffles.permute_into(
            lambda places: NumpyGenerator.permuted(self, places, axis=axis, out=places), x, out
        )


_docstrings.complete(Generator, "default_rng")


def default_rng(seed=None):
    """Make an `opake.Generator`, as ``numpy.random.default_rng`` makes NumPy's.

    Parameters
    ----------
    seed : None, int, array of ints, SeedSequence, RngKey, BitGenerator, RandomState or Generator
        The first five seed a new `Philox4x32`. A BitGenerator, or a RandomState's, is wrapped.
        A Generator is returned as it is.

    Examples
    --------
    >>> default_rng(42).random(3).tolist() == default_rng(42).random(3).tolist()
    True
    """
    if isinstance(seed, NumpyGenerator):
        return seed
    if isinstance(seed, np.random.RandomState):
        seed = seed._bit_generator
    return Generator(seed if isinstance(seed, np.random.BitGenerator) else Philox4x32(seed))


default_rng.__module__ = "opake"


cdef inline Philox4x32 philox_of(generator):
    source = generator._bit_generator
    return <Philox4x32>source if isinstance(source, Philox4x32) else None


cdef inline readable(x):
    return x if type(x) is int or cnp.PyArray_CheckExact(x) else _arguments.as_numpy(x, "x")


cdef check_on_host(device):
    if device is not None and device_index(device)[0]:
        raise ConfigurationError(f"device {device!r} needs a Philox4x32 bit generator")


cdef cnp.dtype FLOAT32 = np.dtype(np.float32), FLOAT64 = np.dtype(np.float64)


cdef standard(generator, str method, c.transform_id narrow, c.transform_id wide, size, dtype, out,
              device):
    source = philox_of(generator)
    if source is None:
        check_on_host(device)
        return getattr(NumpyGenerator, method)(generator, size, dtype, out)
    width = True if dtype is DEFAULT_DTYPE else IS_WIDE.get(dtype) if names_type(dtype) else None
    if device is not None or width is None:
        return general.standard(source._reserve, method, size, dtype, out, device)
    cdef c.transform_id transform = wide if width is True else narrow
    cdef cnp.dtype element = FLOAT64 if width is True else FLOAT32
    if out is None:
        if size is None:
            return source.next_float(transform, NULL)
        out, size = new_array(size, element, empty), None
    if (size is None and cnp.PyArray_CheckExact(out) and cnp.PyArray_ISCARRAY(out)
            and cnp.PyArray_TYPE(out) == element.type_num
            and cnp.PyArray_SIZE(out) <= small.LARGEST_SMALL):
        source.draw_floats(transform, NULL, cnp.PyArray_SIZE(out), cnp.PyArray_BYTES(out))
        return out
    return general.standard(source._reserve, method, size, dtype, out, None)


cdef as_numpy_reads(value, name):
    """A float, or an array. One of real numbers keeps its type, and is converted as it is read."""
    if isinstance(value, float) or type(value) is int:
        return PyFloat_AsDouble(value)
    check_memory(value, name)
    array = stored_on_host(value, name) if is_foreign_array(value) else value
    if not (cnp.PyArray_Check(array) and array.dtype.kind in "fiu" and array.itemsize <= 8):
        array = cnp.PyArray_FROM_OTF(value, cnp.NPY_DOUBLE, cnp.NPY_ARRAY_ENSUREARRAY)
    return np.asarray(array) if array.ndim else PyFloat_AsDouble(value)


cdef scaled(generator, Scaled draw, tuple given, size):
    source = philox_of(generator)
    if source is None:
        return getattr(NumpyGenerator, draw.method)(generator, *given, size)
    cdef float_mode mode = enter_ieee_mode()  # converting the parameters can round
    try:
        drawn = small_scaled(source, draw, given, size)
        if drawn is not None:
            return drawn
        names = ("mean", "sigma") if draw is LOGNORMAL else [p.name for p in draw.distribution.parameters]
        converted = tuple([as_numpy_reads(value, name) for value, name in zip(given, names)])
        drawn = small_scaled(source, draw, converted, size)
        if drawn is not None:
            return drawn
        return general.scaled(source._reserve, draw.method, draw.distribution, given, converted, size)
    finally:
        leave_ieee_mode(mode)


cdef small_scaled(Philox4x32 source, Scaled draw, tuple given, size):
    """None for what the general path must serve, errors among them."""
    cdef c.fill_job job
    cdef small.small_shape whole, common
    cdef uint64_t parameters[2]
    cdef PyObject *values[2]
    values[0], values[1] = <PyObject *>given[0], <PyObject *>given[len(given) - 1]
    job.recipe = draw.recipe
    if not small.take_operands(&job, values, &common):
        return None
    if size is None:
        whole = common
    elif not small.read_shape(size, &whole) or whole.size > small.LARGEST_SMALL:
        return None
    if common.ndim:
        if not (small.lay_out(&job, &whole, &common) and settle_if_valid(&job, common.size)):
            return None
        out = cnp.PyArray_SimpleNew(whole.ndim, whole.lengths, cnp.NPY_DOUBLE)
        job.start[<int>c.OUT] = <uintptr_t>cnp.PyArray_DATA(out)
        source.reserve(draw.recipe.transform, whole.size, &job)
        fill_here(&job, whole.size)
        return out
    # With scalars, the words that the bit generator has in its buffer serve.
    if draw.recipe.check(job.start + <int>c.OPERAND):
        return None
    draw.recipe.set_up(job.start + <int>c.OPERAND, parameters)
    if size is None:
        return source.next_float(draw.recipe.transform, parameters)
    out = cnp.PyArray_SimpleNew(whole.ndim, whole.lengths, cnp.NPY_DOUBLE)
    source.draw_floats(draw.recipe.transform, parameters, whole.size, cnp.PyArray_BYTES(out))
    return out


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
    out = new_array(size, element, empty)
    source.draw_integers(start, range, element.itemsize, cnp.PyArray_SIZE(out), cnp.PyArray_BYTES(out))
    return out


cdef bint suits_fast_shuffle(x):
    """It runs without the GIL, and its partners have 32 bits."""
    return has_plain_rows(x) and not x.dtype.hasobject and cnp.PyArray_DIM(x, 0) <= 0xFFFFFFFF
