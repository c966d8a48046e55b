from libc.stdint cimport int64_t, uint8_t

cdef enum:
    MOST_AXES = 16  # An array that has more is rare enough to leave to Python.

cdef struct host_array:
    char *data
    char kind  # NumPy's letter, or 'B' for bfloat16
    uint8_t itemsize
    bint swapped
    int ndim
    int64_t size
    int64_t shape[MOST_AXES]
    int64_t strides[MOST_AXES]


cdef describe(array, host_array *to, bint writing)
cdef bint may_collide(const host_array *written, const host_array *read) noexcept
cdef empty_like(array)
cdef note_write(array)
