"""An error that still arrives when Numba raises it on a thread of its own, as inside ``prange``.

Such a thread makes the exception and then drops it. This one notices that no Python code is there to
catch it, and has the main thread raise it. It is compiled so that making it runs no bytecode, which
would deliver it too early.
"""

from cpython.pythread cimport PyThread_get_thread_ident

import threading

from opake.exceptions import ConfigurationError

cdef extern from "Python.h":
    void *PyEval_GetFrame()
    int Py_AddPendingCall(int (*function)(void *) except -1, void *argument)

# What has happened since the main thread last ran: a lost error's arguments, or None for one that
# the main thread is raising itself.
cdef list REPORTS = []


class KernelError(ConfigurationError):
    """A bad argument in compiled code. Numba's caches name this class."""

    def __init__(self, *arguments):
        ConfigurationError.__init__(self, *arguments)
        if PyEval_GetFrame() == NULL:
            report(arguments)
        elif <unsigned long>PyThread_get_thread_ident() == <unsigned long>threading._main_thread._ident:
            report(None)


cdef report(arguments):
    REPORTS.append(arguments)
    if len(REPORTS) == 1:
        Py_AddPendingCall(deliver, NULL)


cdef int deliver(void *_) except -1:
    reports = REPORTS[:]
    REPORTS.clear()
    if reports and None not in reports:
        raise ConfigurationError(*reports[0])
    return 0
