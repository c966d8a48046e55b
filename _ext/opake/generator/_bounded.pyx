# cython: cdivision=True
"""The Generator's integers and shuffles. The functions that Python calls trust their arguments.

Each reserves its positions first, so the lock is free while it works and while signal handlers run.
"""

cimport cython
cimport numpy as cnp
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from cpython.exc cimport PyErr_CheckSignals
from cpython.sequence cimport PySequence_Fast_ITEMS
from libc.stdint cimport SIZE_MAX, UINT32_MAX, int64_t, uint32_t, uint64_t
from libc.string cimport memcpy

from opake._backends.cpu cimport c_engine as c
from opake._backends.cpu.engine cimport kernels
from opake._planning.integers cimport int128, lengths, read_bound, read_integer, read_shape
from opake.generator._philox cimport Philox4x32
from opake.generator.c_dealing cimport (column, deal, deal_slices, deal_sparsely, deck_list, draw_between, draw_integers,
                                        slice_axes, sparse_deck, word_place)

import numpy as np

from opake._core.dtypes import SPELLINGS
from opake.exceptions import ConfigurationError

cnp.import_array()

cdef extern from "numpy/arrayobject.h":
    object PyArray_Scalar(void *data, cnp.dtype dtype, object base)

cdef enum:
    ITEMS_BETWEEN_SIGNALS = 1 << 22
    # Up to this many times its sample, a population is cheaper to write out than to hash.
    MOST_WRITTEN_OUT = 6
    # Longer arrays of bounds are left to a loop that pauses for signals.
    MOST_BOUNDS_AT_ONCE = 1 << 18

cdef object INT64 = np.dtype(np.int64)
cdef dict INTEGER_TYPES = {name: each.numpy for name, each in SPELLINGS.items() if each.kind in "iub"}


cdef reserve(Philox4x32 source, uint64_t count, word_place *place):
    cdef c.fill_job job
    place.kernels, place.word = kernels(), 0
    if count:  # an empty draw keeps the spare normal
        source.reserve(c.BITS_32, count, &job)
        place.source, place.word = job.source, job.start[<int>c.INDEX]
        place.at = c.block_counter(job.block, job.start[<int>c.OFFSET])


cdef write_integers(Philox4x32 source, uint64_t low, uint64_t range, int size, size_t count, char *out):
    cdef word_place place
    cdef size_t part
    reserve(source, count, &place)
    while count >= c.WORTH_RELEASING_GIL:
        part = min(count, <size_t>ITEMS_BETWEEN_SIGNALS)
        with nogil:
            draw_integers(&place, low, range, size, part, out)
        count, out = count - part, out + part * size
        PyErr_CheckSignals()
    draw_integers(&place, low, range, size, count, out)


def fill_integers(Philox4x32 source not None, uint64_t low, uint64_t range, cnp.ndarray out not None):
    """Fills a contiguous array with integers from `low` to `low + range`, modulo 2**64."""
    write_integers(source, low, range, cnp.PyArray_ITEMSIZE(out), cnp.PyArray_SIZE(out), cnp.PyArray_BYTES(out))


def fill_between(Philox4x32 source not None, lows, highs, bint endpoint, cnp.ndarray out not None):
    """Fills `out` with integers between arrays of bounds, which broadcast and are taken modulo 2**64."""
    cdef word_place place
    cdef cnp.ndarray low, high, values
    reading, writing = ["readonly", "contig", "aligned"], ["writeonly", "contig", "aligned"]
    parts = np.nditer([lows, highs, out], ["external_loop", "buffered"], [reading, reading, writing],
                      [np.uint64] * 3, "C", "unsafe")
    reserve(source, cnp.PyArray_SIZE(out), &place)
    with parts:
        for low, high, values in parts:
            draw_between(&place, cnp.PyArray_SIZE(values), column_of(low), column_of(high), not endpoint,
                         column_of(values).data)
            PyErr_CheckSignals()


cdef inline column column_of(cnp.ndarray array) noexcept:
    return column(<uint64_t *>cnp.PyArray_DATA(array), SIZE_MAX)


cdef bint read_bounds(value, int64_t *room, column *bounds) except -1:
    bounds[0] = column(<uint64_t *>room, 0)
    if not cnp.PyArray_CheckExact(value):
        return read_integer(value, room)
    bounds[0] = column_of(value)
    return (cnp.PyArray_TYPE(value) == cnp.NPY_INT64 and cnp.PyArray_ISCARRAY_RO(value)
            and cnp.PyArray_NDIM(value) > 0 and cnp.PyArray_SIZE(value) <= MOST_BOUNDS_AT_ONCE)


cdef widened(bound):
    """A float as an int, and a short array of narrow integers as int64. Anything else stays."""
    if type(bound) is float and abs(bound) < 1e19:
        return int(bound)
    if (cnp.PyArray_CheckExact(bound) and cnp.PyArray_ISINTEGER(bound) and cnp.PyArray_ITEMSIZE(bound) < 8
            and cnp.PyArray_SIZE(bound) <= MOST_BOUNDS_AT_ONCE):
        return bound.astype(INT64, "C")
    return bound


cdef usual_integers(Philox4x32 source, low, high, size, dtype, endpoint):
    """None for a call that is bad or rare, which `_integers.py` then serves."""
    cdef int128 first, last
    cdef lengths shape
    cdef uint64_t value = 0
    if not (type(dtype) is str or type(dtype) is type or isinstance(dtype, cnp.dtype)):
        return None
    cdef cnp.dtype element = INTEGER_TYPES.get(dtype)
    if high is None:
        low, high = 0, low
    if element is None or not (size is None or read_shape(size, &shape)):
        return None
    if not (read_bound(low, &first) and read_bound(high, &last)):
        low, high = widened(low), widened(high)
        if not (read_bound(low, &first) and read_bound(high, &last)):
            is_usual = size is None and element.kind == c'i' and element.itemsize == 8
            return between_arrays(source, low, high, endpoint) if is_usual else None
    last -= not endpoint
    cdef int128 end = 2 if element.kind == c'b' else <int128>1 << 8 * element.itemsize - (element.kind == c'i')
    if not (-end if element.kind == c'i' else 0) <= first <= last < end:
        return None
    if size is None:
        write_integers(source, <uint64_t>first, <uint64_t>(last - first), element.itemsize, 1, <char *>&value)
        if dtype is int:
            return <int64_t>value
        return value != 0 if dtype is bool else PyArray_Scalar(&value, element, None)
    out = cnp.PyArray_SimpleNew(shape.ndim, shape.shape, element.type_num)
    write_integers(source, <uint64_t>first, <uint64_t>(last - first), element.itemsize, shape.size, cnp.PyArray_BYTES(out))
    return out


cdef next_bytes(Philox4x32 source, Py_ssize_t length):
    cdef uint32_t last
    if length < 0:
        raise ConfigurationError(f"length must not be negative, but it is {length}")
    cdef Py_ssize_t count = length // 4
    drawn = PyBytes_FromStringAndSize(NULL, length)
    write_integers(source, 0, UINT32_MAX, 4, count, PyBytes_AS_STRING(drawn))
    if length % 4:
        write_integers(source, 0, UINT32_MAX, 4, 1, <char *>&last)
        memcpy(PyBytes_AS_STRING(drawn) + 4 * count, &last, length % 4)
    return drawn


cdef between_arrays(Philox4x32 source, low, high, bint endpoint):
    """For int64 arrays of one shape, or one and a number. None for any other bounds, or bad ones."""
    cdef int64_t numbers[2]
    cdef int64_t first, last
    cdef column lows, highs
    cdef word_place place
    cdef size_t i
    if not (read_bounds(low, numbers, &lows) and read_bounds(high, numbers + 1, &highs)):
        return None
    if not (lows.mask or highs.mask) or (lows.mask and highs.mask and not cnp.PyArray_SAMESHAPE(low, high)):
        return None
    cdef cnp.ndarray model = high if highs.mask else low
    cdef size_t count = cnp.PyArray_SIZE(model)
    for i in range(count):
        first, last = lows.data[i & lows.mask], highs.data[i & highs.mask]
        if first > last or (first == last and not endpoint):
            return None
    out = cnp.PyArray_SimpleNew(cnp.PyArray_NDIM(model), cnp.PyArray_DIMS(model), cnp.NPY_INT64)
    reserve(source, count, &place)
    draw_between(&place, count, lows, highs, not endpoint, column_of(out).data)
    return out


cdef owner_of(array):
    """The same object for all the views of one array."""
    return array if array.base is None else array.base


cdef deal_array(Philox4x32 source, cnp.ndarray array, deck_list decks, uint64_t count):
    cdef word_place place
    cdef uint64_t part
    cdef bint holds_objects = array.descr.hasobject, is_short = count < c.WORTH_RELEASING_GIL
    reserve(source, count, &place)
    while count:
        part = min(count, 1 + ITEMS_BETWEEN_SIGNALS // (1 + decks.size // 16))
        if holds_objects:  # swaps that race would lose references
            with cython.critical_section(owner_of(array)):
                deal(&place, &decks, part)
        elif is_short:
            deal(&place, &decks, part)
        else:
            with nogil:
                deal(&place, &decks, part)
        count -= part
        PyErr_CheckSignals()


cpdef shuffle_rows(Philox4x32 source, cnp.ndarray rows):
    """Shuffles the first axis of an array that is not empty, and whose rows are runs of bytes."""
    cdef size_t count = cnp.PyArray_DIM(rows, 0), size = cnp.PyArray_NBYTES(rows) // count
    deal_array(source, rows, deck_list(cnp.PyArray_BYTES(rows), size, cnp.PyArray_STRIDE(rows, 0), count, 1, 0, 0), count)


def shuffle_along(Philox4x32 source not None, list arrays, int axis):
    """Gives arrays that are not empty, and have one length along `axis`, the same shuffle in place."""
    cdef word_place first
    reserve(source, cnp.PyArray_DIM(<cnp.ndarray?>arrays[0], axis), &first)
    for array in arrays:
        deal_along(first, array, axis)


cdef deal_along(word_place place, cnp.ndarray array, int axis):
    cdef uint64_t left = cnp.PyArray_DIM(array, axis), part
    cdef deck_list deck = deck_list(cnp.PyArray_BYTES(array), cnp.PyArray_ITEMSIZE(array), cnp.PyArray_STRIDE(array, axis),
                                    left, 1, 0, 0)
    cdef slice_axes axes
    axes.count = 0
    others = [(abs(stride), length, stride) for n, (length, stride) in enumerate(zip((<object>array).shape, (<object>array).strides))
              if n != axis and length > 1]
    others.sort(reverse=True)
    while others and others[-1][2] == deck.size:  # The densest axes may join into runs of bytes.
        deck.size *= <size_t>others.pop()[1]
    for _, length, stride in others:
        axes.lengths[axes.count], axes.strides[axes.count] = length, stride
        axes.count += 1
    cdef uint64_t most = 1 + <uint64_t>(16 * ITEMS_BETWEEN_SIGNALS) // (cnp.PyArray_NBYTES(array) // left + 1)
    while left:
        part = min(left, most)
        if array.descr.hasobject:  # Swaps that race would lose references.
            with cython.critical_section(owner_of(array)):
                deal_slices(&place, &deck, &axes, part)
        else:
            with nogil:
                deal_slices(&place, &deck, &axes, part)
        left -= part
        PyErr_CheckSignals()


def shuffle_each(Philox4x32 source not None, cnp.ndarray array not None, uint64_t length, uint64_t abreast):
    """Shuffles along the middle axis of a contiguous array that is seen as (-1, length, abreast)."""
    cdef size_t size = cnp.PyArray_ITEMSIZE(array)
    decks = deck_list(cnp.PyArray_BYTES(array), size, size * abreast, length, abreast, 0, 0)
    deal_array(source, array, decks, cnp.PyArray_SIZE(array))


cdef bint shuffle_if_simple(Philox4x32 source, x) except -1:
    """Shuffles a list, or an array whose rows are runs of bytes. False for anything else."""
    if type(x) is list:
        shuffle_list(source, x)
    elif (cnp.PyArray_CheckExact(x) and cnp.PyArray_ISWRITEABLE(x) and cnp.PyArray_NBYTES(x) > 0
          and (cnp.PyArray_NDIM(x) == 1 or (cnp.PyArray_NDIM(x) and cnp.PyArray_IS_C_CONTIGUOUS(x)))):
        shuffle_rows(source, x)
    else:
        return False
    return True


cdef shuffle_list(Philox4x32 source, list items):
    cdef word_place place
    cdef size_t count = len(items), size = sizeof(void *)
    reserve(source, count, &place)
    with cython.critical_section(items):
        if <size_t>len(items) != count:
            raise RuntimeError("x changed its length during the shuffle")
        decks = deck_list(<char *>PySequence_Fast_ITEMS(items), size, size, count, 1, 0, 0)
        deal(&place, &decks, count)


def sample(Philox4x32 source not None, uint64_t population, uint64_t count):
    """The start of a permutation, at a cost that follows `count`."""
    cdef cnp.ndarray first, moved
    if population // MOST_WRITTEN_OUT <= count:
        first = np.arange(population, dtype=np.int64)
        deal_array(source, first, deck_list(cnp.PyArray_BYTES(first), 8, 8, population, 1, 0, 0), count)
        return first if count == population else first[:count].copy()
    cdef word_place place
    cdef uint64_t part, slots = 2 * count + 1
    first, moved = np.arange(count, dtype=np.int64), np.zeros(2 * slots, np.uint64)
    deck = sparse_deck(population, count, 0, slots, <uint64_t *>cnp.PyArray_DATA(first), cnp.PyArray_DATA(moved))
    reserve(source, count, &place)
    while count >= c.WORTH_RELEASING_GIL:
        part = min(count, <uint64_t>ITEMS_BETWEEN_SIGNALS)
        with nogil:
            deal_sparsely(&place, &deck, part)
        count -= part
        PyErr_CheckSignals()
    deal_sparsely(&place, &deck, count)
    return first


cdef usual_choice(Philox4x32 source, a, size):
    """Equally likely items, with replacement. None leaves the call to the general code."""
    if type(a) is int:
        return usual_integers(source, a, None, size, int, False)
    if type(a) is not np.ndarray or a.ndim != 1 or not (size is None or type(size) is int):
        return None
    picks = usual_integers(source, len(a), None, size, int, False) if a.dtype.kind != "O" else None
    return None if picks is None else a[picks]
