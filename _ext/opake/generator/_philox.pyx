"""The BitGenerator: one Philox stream, read in order.

Only C runs under the lock, which is not reentrant before NumPy 2.4. Even arithmetic on Python's
integers can run a signal handler, and a handler may want the state.
"""

cimport cython
from cpython.object cimport PyTypeObject
from libc.stdint cimport UINT32_MAX, int64_t, uint32_t, uint64_t
from libc.stdlib cimport free

from opake._backends.cpu cimport c_engine as c
from opake._backends.cpu.engine cimport recipe_for, refill_kernels
from opake.generator cimport c_stream as s
from opake.generator.numpy_classes cimport BitGenerator, SeedSequence

import operator

from opake.generator import _pickling, _planned, _state
from opake._core.checks import integer, integer_between, unsigned64
from opake._core.keys import RngKey, SecretKey, Source, seed_of
from opake.exceptions import ConfigurationError

cdef object NUMPYS_SPAWN = SeedSequence.spawn


cdef class Philox4x32(BitGenerator):
    """Philox4x32(seed=None, *, key=None, offset=0)
--

    The Philox-4x32-10 stream as a ``numpy.random.BitGenerator``.

    Parameters
    ----------
    seed : None, int, array of ints, SeedSequence or RngKey, optional
        An `RngKey` is the Philox key itself. Anything else goes through ``SeedSequence``, and
        None takes the system's entropy.
    key : int or RngKey, optional
        The 64-bit Philox key, instead of `seed`.
    offset : int, default 0
        Picks one of the key's 2**64 independent streams, each of 2**66 words. With a key, or an offset
        other than 0, `seed_seq` is derived from both, so that each stream spawns its own children.

    Examples
    --------
    >>> import numpy as np
    >>> from opake.random import key, uniform
    >>> rng = np.random.Generator(Philox4x32(key(7)))
    >>> np.array_equal(rng.random(5), uniform(key(7), 5, dtype="float64"))
    True
    """

    def __cinit__(self):
        s.stream_open(&self.stream, refill_kernels(), 0, 0)

    def __dealloc__(self):
        free(self.stream.tables)

    def __init__(self, seed=None, *, key=None, offset=0):
        offset = unsigned64(offset, "offset")
        if key is not None:
            if seed is not None:
                raise ConfigurationError("seed and key cannot both be given")
            key = seed_of(key) if isinstance(key, (RngKey, SecretKey)) else unsigned64(key, "key")
        elif isinstance(seed, (RngKey, SecretKey)):
            key = seed_of(seed, "seed")
        else:
            seed = _state.seed_sequence(seed)
            low, high = seed.generate_state(2).tolist()
            key = high << 32 | low
            if offset:
                seed = None
        if seed is None or isinstance(seed, RngKey):
            seed = _state.derived_seed_sequence(key, offset)

        BitGenerator.__init__(self, seed)
        self.acquire, self.release = self.lock.acquire, self.lock.release
        s.stream_open(&self.stream, refill_kernels(), key, offset)
        self._bitgen.state = &self.stream
        self._bitgen.next_uint32 = s.stream_next32
        self._bitgen.next_uint64 = s.stream_next64
        self._bitgen.next_double = s.stream_next_double
        self._bitgen.next_raw = s.stream_next_raw

    def __reduce__(self):
        if type(self) is Philox4x32:
            return Philox4x32, (0,), (self.state, self._seed_seq)
        return _pickling.reduced(self, Philox4x32, 0, (self.state, self._seed_seq, object.__getstate__(self)))

    def __setstate__(self, state):
        if type(state) is tuple and len(state) == 3:
            _pickling.set_attributes(self, state[2])
            state = state[:2]
        BitGenerator.__setstate__(self, state)

    @property
    def state(self):
        """The key, the offset and the position in words, as a dict of strings and integers.

        Setting it leaves `seed_seq`, and so what `spawn` gives, as it was; a pickle holds both.
        """
        cdef uint64_t key, offset, block
        cdef int word, spare
        with self.lock:
            key, offset, spare = self.stream.seed, self.stream.at.offset, s.stream_spare(&self.stream)
            block, word = s.stream_block(&self.stream), s.stream_word(&self.stream)
        return _state.to_dict(key, offset, 4 * <object>block + word, spare)

    @state.setter
    def state(self, value):
        cdef uint64_t key, offset, block
        cdef int word, spare
        key, offset, position, spare = _state.from_dict(value)
        block, word = divmod(position, 4)
        with self.lock:
            s.stream_open(&self.stream, refill_kernels(), key, offset)
            s.stream_seek(&self.stream, block, word)
            s.stream_keep_spare(&self.stream, spare)

    def advance(self, words):
        """Skip `words` 32-bit words at once, and return this generator.

        Parameters
        ----------
        words : int
            A negative number goes back. The position wraps at 2**66.

        Examples
        --------
        >>> Philox4x32(42).advance(5).random_raw() == int(Philox4x32(42).random_raw(6)[5])
        True
        """
        cdef uint64_t blocks
        cdef uint32_t word
        words = integer(words, "words")
        blocks, word = divmod(words % 2**66, 4)
        if words:
            with self.lock:
                word += s.stream_word(&self.stream)
                s.stream_seek(&self.stream, s.stream_block(&self.stream) + blocks + word // 4, word % 4)
        return self

    def jumped(self, jumps=1):
        """Return a generator at the same position of the stream `jumps` offsets further on.

        Parameters
        ----------
        jumps : int, default 1
            Offsets wrap at 2**64.

        Examples
        --------
        >>> Philox4x32(key=42, offset=3).jumped().state["state"]["offset"]
        4
        """
        jumps = integer(jumps, "jumps")
        key, offset, position, _ = _state.from_dict(self.state)
        return type(self)(key=key, offset=(offset + jumps) % 2**64).advance(position)

    def spawn(self, n_children):
        """Return `n_children` new, independent bit generators. Threads never get the same ones.

        Parameters
        ----------
        n_children : int
            They come from `seed_seq`, which setting `state` does not change.

        Examples
        --------
        >>> first, second = Philox4x32(42).spawn(2)
        >>> first.state == second.state
        False
        """
        if not isinstance(self._seed_seq, SeedSequence) or type(self._seed_seq).spawn is not NUMPYS_SPAWN:
            return BitGenerator.spawn(self, n_children)
        cdef SeedSequence parent = self._seed_seq
        cdef int64_t count = integer_between(operator.index(n_children), "n_children", 0, UINT32_MAX)
        cdef int64_t first
        with cython.critical_section(parent):  # NumPy counts the children only after making them
            first = parent.n_children_spawned
            if first + count <= <int64_t>UINT32_MAX:
                parent.n_children_spawned = first + count
        if first + count > <int64_t>UINT32_MAX:
            raise ConfigurationError("n_children is too many: a seed has fewer than 2**32 in all")
        return [type(self)(seed=_state.child_of(parent, n)) for n in range(first, first + count)]

    def fill(self, out):
        """Write the next words to `out` in row-major order, advance past them, and return `out`.

        Parameters
        ----------
        out : NumPy array, torch tensor or CUDA array
            Of 32-bit or 64-bit integers, with any strides. A 64-bit element takes two words, the first one high.

        Examples
        --------
        >>> import numpy as np
        >>> words = Philox4x32(42).fill(np.empty(8, np.uint32))
        >>> np.array_equal(words, Philox4x32(42).random_raw(8))
        True
        """
        return _planned.fill_words(self, out)

    def _reserve(self, distribution, element, uint64_t count):
        """Advance past `count` elements. Returns their source, offset, start, block and shift."""
        cdef c.fill_job job
        seed = self.reserve(transform_of(recipe_for(distribution, element)), count, &job)
        offset, start = job.start[<int>c.OFFSET], job.start[<int>c.INDEX]
        return Source("philox", (seed,)), offset, start, job.block, job.shift

    cdef uint64_t reserve(self, transform_id transform, uint64_t count, fill_job *job) except? 0:
        """Advances past `count` elements, and tells `job` where they lie. Returns the key."""
        self.acquire()
        cdef uint64_t seed = self.stream.seed
        s.stream_reserve(&self.stream, transform, count, job)
        self.release()
        return seed


# A compiled class takes its __module__, which pickles name, from here.
(<PyTypeObject *>Philox4x32).tp_name = b"opake.Philox4x32"
