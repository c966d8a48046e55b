from opake._kernels cimport kernel_table


cdef const kernel_table *kernels() noexcept nogil
cdef void exponentiate(size_t count, double *values) noexcept nogil
