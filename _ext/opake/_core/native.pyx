"""What Python cannot do for itself: raw addresses, page hints and the floating-point mode."""

cimport numpy as cnp
from libc.stdint cimport uintptr_t

from opake._core.float_mode cimport enter_ieee_mode, float_mode, leave_ieee_mode

cdef extern from "engine/pages.h":
    void hint_huge_pages "prefer_huge_pages"(uintptr_t start, size_t size)

cnp.import_array()


def address(cnp.ndarray array not None):
    return <uintptr_t>cnp.PyArray_DATA(array)


def prefer_huge_pages(uintptr_t pointer, size_t size):
    hint_huge_pages(pointer, size)


cdef class IeeeMode:
    """Within this context, Python and NumPy round to nearest and keep subnormals, as kernels do."""

    cdef float_mode saved

    def __enter__(self):
        self.saved = enter_ieee_mode()

    def __exit__(self, *exception):
        leave_ieee_mode(self.saved)
