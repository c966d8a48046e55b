# What opake needs from NumPy's public bit_generator.pxd. To cimport that file would
# make the module look up every class in it when it loads, and NumPy 2.4.0 lacks one of them.
from libc.stdint cimport uint32_t, uint64_t

cdef extern from "numpy/random/bitgen.h":
    """
    typedef struct {
        PyObject_HEAD
        PyObject *_seed_seq, *lock;
        bitgen_t _bitgen;
        PyObject *interfaces[3];
    } numpy_bit_generator;

    typedef struct {
        PyObject_HEAD
        void *methods;
        PyObject *entropy, *spawn_key;
        Py_ssize_t pool_size;
        PyObject *pool;
        uint32_t n_children_spawned;
    } numpy_seed_sequence;
    """
    ctypedef struct bitgen_t:
        void *state
        uint64_t (*next_uint64)(void *state) noexcept nogil
        uint32_t (*next_uint32)(void *state) noexcept nogil
        double (*next_double)(void *state) noexcept nogil
        uint64_t (*next_raw)(void *state) noexcept nogil

    ctypedef class numpy.random.bit_generator.BitGenerator [object numpy_bit_generator, check_size error]:
        cdef object _seed_seq, lock
        cdef bitgen_t _bitgen

    ctypedef class numpy.random.bit_generator.SeedSequence [object numpy_seed_sequence]:
        cdef uint32_t n_children_spawned
