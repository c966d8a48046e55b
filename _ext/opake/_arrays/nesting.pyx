"""Finds the arrays inside nested sequences. Compiled, so that a list of numbers costs little."""

cimport numpy as cnp
from cpython.buffer cimport PyObject_CheckBuffer
from cpython.exc cimport PyErr_CheckSignals
from cpython.sequence cimport PySequence_Check

import numpy as np

from opake._core.checks import MAX_AXES

cnp.import_array()

cdef int DEEPEST = MAX_AXES


def visit_arrays(value, visit):
    """Call `visit` on each array that NumPy would meet in reading `value`, but for NumPy's own.

    `visit` returns the NumPy array that its argument stands for, or None to pass over it.
    """
    walk(value, visit, 0)


cdef int walk(value, visit, int depth) except -1:
    if type(value) is not list and type(value) is not tuple:
        if cnp.PyArray_IsAnyScalar(value) or type(value) is range:
            return 0
        if is_array(value):
            if not cnp.PyArray_CheckExact(value):
                value = visit(value)
            if value is None or cnp.PyArray_TYPE(value) != cnp.NPY_OBJECT:
                return 0
            value = np.asarray(value).ravel()
        elif not (PySequence_Check(value) and hasattr(value, "__len__")):
            return 0
    if depth == DEEPEST:  # which also stops at a list that holds itself
        raise ValueError(f"it is nested more than {DEEPEST} deep")
    PyErr_CheckSignals()
    for item in value:
        if type(item) is not float and type(item) is not int:
            walk(item, visit, depth + 1)
    return 0


cdef bint is_array(value) except -1:
    return (PyObject_CheckBuffer(value) or hasattr(value, "__array__")
            or hasattr(value, "__array_interface__") or hasattr(value, "__array_struct__"))
