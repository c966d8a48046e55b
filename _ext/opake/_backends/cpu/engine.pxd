from libc.stdint cimport int64_t

from opake._backends.cpu cimport c_engine as c


cdef class Task:
    cdef readonly int64_t size
    cdef c.shared_task shared
    cdef c.interruption interruption
    cdef object borrowed  # whatever owns the memory

    cdef int run_chunks(self) except -1
    cdef c.interruption *watch_long_items(self) noexcept
    cdef void divide(self, int64_t size, int64_t items) noexcept
    cdef void do_chunk(self, int64_t begin, int64_t count) noexcept nogil


cdef int handle_signals() except -1 with gil
cdef const c.kernel_table *kernels() noexcept nogil
cdef const c.kernel_table *refill_kernels() noexcept nogil
cdef const c.recipe *recipe_for(distribution, element) except NULL
cdef c.item_format format_of(element) except *
cdef open_source(c.word_source *to, source)
cdef bint settle_if_valid(c.fill_job *job, bint type_was_chosen) except -1
cdef int run_job(c.fill_job *job) except -1
cdef bint fill_here(const c.fill_job *job, int64_t count) noexcept nogil
cdef bint settle_numbers(c.fill_job *job) noexcept nogil
cdef const c.recipe *numbered_recipe(int number) noexcept nogil
