# The declarations of _ext/sequential's integers and shuffles. Each header explains its own.
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int64_t, uint32_t, uint64_t

from opake._backends.cpu.c_engine cimport block_counter, kernel_table, word_source

cdef extern from "sequential/dealing.h" nogil:
    ctypedef struct column:
        uint64_t *data
        size_t mask

    ctypedef struct word_place:
        const kernel_table *kernels
        word_source source
        block_counter at
        uint32_t word

    ctypedef struct deck_list:
        char *start
        size_t size
        ptrdiff_t stride
        uint64_t length, abreast, beside, dealt

    ctypedef struct slice_axes:
        int count
        int64_t lengths[64]
        int64_t strides[64]

    ctypedef struct sparse_deck:
        uint64_t length, kept, dealt, slots
        uint64_t *first
        void *moved

    void draw_integers(word_place *p, uint64_t low, uint64_t range, int size, size_t count, char *out)
    void draw_between(word_place *p, size_t count, column lows, column highs, uint64_t excluded,
                      uint64_t *out)
    void deal(word_place *p, deck_list *decks, uint64_t count)
    void deal_slices(word_place *p, deck_list *deck, const slice_axes *axes, uint64_t count)
    void deal_sparsely(word_place *p, sparse_deck *deck, uint64_t count)
