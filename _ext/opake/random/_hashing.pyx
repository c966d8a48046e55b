# cython: boundscheck=False, wraparound=False
"""The hash behind `offsets` (docs/spec/offsets.md). Each function takes contiguous arrays with one axis."""

cimport numpy as cnp
from cpython.unicode cimport PyUnicode_AsUTF8AndSize
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t, uintptr_t
from libc.string cimport memcpy

from uuid import UUID

import numpy as np

cnp.import_array()

cpdef enum Kind:
    NOT_NEGATIVE, NEGATIVE, LARGE, STRING, BYTES, WHOLE

cdef uint64_t STEP = 0x9E3779B97F4A7C15, FIRST = 0xBF58476D1CE4E5B9, SECOND = 0x94D049BB133111EB
CONSTANTS = STEP, FIRST, SECOND

cdef object Integer = (int, np.integer)


cdef inline uint64_t absorb(uint64_t state, uint64_t word) noexcept nogil:
    """A step of SplitMix64. It is one to one in each argument."""
    cdef uint64_t x = (state ^ word) + STEP
    x = (x ^ x >> 30) * FIRST
    x = (x ^ x >> 27) * SECOND
    return x ^ x >> 31


cpdef inline uint64_t opening(uint64_t kind, uint64_t length) noexcept nogil:
    return absorb(0, kind + 8 * length)


cdef inline uint64_t of_span(uint64_t kind, const uint8_t *data, size_t length) noexcept nogil:
    cdef uint64_t state = opening(kind, length), word
    cdef size_t n
    for n in range(length // 8):
        memcpy(&word, data + 8 * n, 8)
        state = absorb(state, word)
    if length % 8 == 0:
        return state
    if length > 8:  # One read that ends with the data is quicker than a loop.
        memcpy(&word, data + length - 8, 8)
        return absorb(state, word >> 64 - 8 * (length % 8))
    word = 0
    for n in range(length):
        word |= <uint64_t>data[n] << 8 * n
    return absorb(state, word)


def absorb_all(cnp.ndarray[uint64_t, mode="c"] words):
    """In place. Each word already has its state XOR-ed in."""
    cdef Py_ssize_t n
    with nogil:
        for n in range(words.shape[0]):
            words[n] = absorb(0, words[n])


def of_integers(cnp.ndarray[uint64_t, mode="c"] words, bint are_signed):
    """In place."""
    cdef uint64_t[2] openings = [opening(NOT_NEGATIVE, 8), opening(NEGATIVE if are_signed else NOT_NEGATIVE, 8)]
    cdef Py_ssize_t n
    with nogil:
        for n in range(words.shape[0]):
            words[n] = absorb(openings[words[n] >> 63], words[n])


def of_spans(uint64_t kind, cnp.ndarray[int64_t, mode="c"] addresses, cnp.ndarray[int64_t, mode="c"] lengths,
             cnp.ndarray[uint64_t, mode="c"] out):
    cdef Py_ssize_t n
    with nogil:
        for n in range(out.shape[0]):
            out[n] = of_span(kind, <uint8_t *><uintptr_t>addresses[n], lengths[n])


def of_code_points(cnp.ndarray[uint32_t, ndim=2, mode="c"] rows, cnp.ndarray[uint64_t, mode="c"] out):
    """For NumPy's strings, which are padded with zeros. Returns the first row that has no UTF-8 form, or None."""
    cdef cnp.ndarray[uint8_t, mode="c"] text = np.empty(4 * rows.shape[1] + 1, np.uint8)
    cdef Py_ssize_t row, n, count, length
    cdef uint32_t point
    cdef int more
    for row in range(out.shape[0]):
        count, length = rows.shape[1], 0
        while count and rows[row, count - 1] == 0:
            count -= 1
        for n in range(count):
            point = rows[row, n]
            if point < 0x80:
                text[length], length = point, length + 1
                continue
            if 0xD800 <= point < 0xE000 or point > 0x10FFFF:
                return row
            more = 1 + (point >= 0x800) + (point >= 0x10000)
            text[length], length = 0xFF80 >> more & 0xFF | point >> 6 * more, length + 1
            while more:
                more -= 1
                text[length], length = 0x80 | point >> 6 * more & 0x3F, length + 1
        out[row] = of_span(STRING, &text[0], length)


def of_objects(list items, cnp.ndarray[uint64_t, mode="c"] out):
    """Returns the first row that holds no id, or None."""
    cdef Py_ssize_t row, length
    cdef const char *text
    for row in range(out.shape[0]):
        item = items[row]
        if isinstance(item, str):
            try:
                text = PyUnicode_AsUTF8AndSize(item, &length)
            except UnicodeEncodeError:
                return row
            out[row] = of_span(STRING, <uint8_t *>text, length)
        elif type(item) is int:
            out[row] = of_integer(item)
        elif isinstance(item, (bytes, bytearray)):
            out[row] = of_bytes(BYTES, bytes(item))
        elif isinstance(item, Integer) and not isinstance(item, (bool, np.timedelta64)):
            out[row] = of_integer(int(item))
        elif isinstance(item, UUID):
            out[row] = of_bytes(BYTES, item.bytes)
        else:
            return row


cdef uint64_t of_bytes(uint64_t kind, bytes data):
    return of_span(kind, <uint8_t *><char *>data, len(data))


cdef uint64_t of_integer(number) except? 0:
    try:
        if number < 0:
            return absorb(opening(NEGATIVE, 8), <int64_t>number)
        return absorb(opening(NOT_NEGATIVE, 8), <uint64_t>number)
    except OverflowError:
        return of_bytes(LARGE, number.to_bytes(number.bit_length() // 8 + 1, "little", signed=True))
