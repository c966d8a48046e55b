"""Reads a column through Arrow's C data interface, so that no dataframe library is imported."""

cimport numpy as cnp
from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.stdint cimport int32_t, int64_t, uintptr_t

import numpy as np

cnp.import_array()

# These have the layouts of Arrow's ArrowSchema, ArrowArray and ArrowArrayStream.
cdef struct schema:
    const char *format
    const char *name
    const char *metadata
    int64_t flags, child_count
    schema **children
    schema *dictionary
    void (*release)(schema *) noexcept
    void *private_data

cdef struct array:
    int64_t length, null_count, start, buffer_count, child_count
    void **buffers
    array **children
    array *dictionary
    void (*release)(array *) noexcept
    void *private_data

cdef struct stream:
    int (*get_schema)(stream *, schema *) noexcept
    int (*get_next)(stream *, array *) noexcept
    const char *(*get_last_error)(stream *) noexcept
    void (*release)(stream *) noexcept
    void *private_data


cdef class Held:
    """What a stream has handed over."""

    cdef schema kind
    cdef array values

    def __dealloc__(self):
        if self.kind.release:
            self.kind.release(&self.kind)
        if self.values.release:
            self.values.release(&self.values)


cdef class Piece:
    """Part of a column. Its items start `start` items into its buffers."""

    cdef readonly object format, metadata, dictionary, addresses
    cdef readonly int64_t length, start
    cdef readonly bint may_have_nulls
    cdef object owner

    def buffer(self, int number, dtype, cnp.npy_intp count):
        """The first items of a buffer. The piece must outlive them."""
        if count == 0:
            return np.empty(0, dtype)
        return cnp.PyArray_SimpleNewFromData(1, &count, np.dtype(dtype).num, <void *><uintptr_t>self.addresses[number])


cdef dict metadata_of(const char *text):
    cdef int32_t length
    strings = []
    if text != NULL:
        count, text = (<int32_t *>text)[0], text + 4
        for _ in range(2 * count):
            length = int.from_bytes(text[:4], "little")
            strings.append(text[4 : 4 + length])
            text += 4 + length
    return dict(zip(strings[::2], strings[1::2]))


cdef Piece piece_of(const schema *kind, const array *values, owner):
    cdef Piece piece = Piece()
    piece.format, piece.metadata, piece.owner = kind.format.decode(), metadata_of(kind.metadata), owner
    piece.length, piece.start = values.length, values.start
    piece.addresses = [<uintptr_t>values.buffers[n] for n in range(values.buffer_count)]
    piece.may_have_nulls = values.null_count != 0 and values.buffer_count > 0 and values.buffers[0] != NULL
    if kind.dictionary != NULL:
        piece.dictionary = piece_of(kind.dictionary, values.dictionary, owner)
    return piece


def pieces_of(column):
    if not hasattr(column, "__arrow_c_stream__"):
        kind, values = column.__arrow_c_array__()
        return [piece_of(<schema *>PyCapsule_GetPointer(kind, "arrow_schema"),
                         <array *>PyCapsule_GetPointer(values, "arrow_array"), (kind, values))]
    capsule, pieces = column.__arrow_c_stream__(), []
    cdef stream *source = <stream *>PyCapsule_GetPointer(capsule, "arrow_array_stream")
    cdef Held held
    while True:
        held = Held()
        if source.get_schema(source, &held.kind) or source.get_next(source, &held.values):
            raise ValueError("its Arrow stream failed")
        if held.values.release == NULL:
            return pieces
        pieces.append(piece_of(&held.kind, &held.values, held))
