"""Shares large tasks among threads. Values never depend on how many there are.

The caller takes no lock and never waits for a thread to start. ThreadPoolExecutor does both, and so
can hang under a memory cap, or when a signal handler forks.
"""

import _thread
import contextlib
import os
from queue import SimpleQueue

from opake._checks import Integer, integer_between
from opake._engine import Task
from opake.exceptions import ConfigurationError, OpakeError

MAX_THREADS = 1024

# Waking a thread takes about as long as drawing this many elements.
_ELEMENTS_PER_THREAD = 2**17


def get_num_threads() -> int:
    """The most threads that one draw on the CPU uses."""
    return _thread_count


def set_num_threads(num_threads: Integer) -> None:
    """Let each draw on the CPU use up to `num_threads` threads, the caller's included.

    The default is the number of CPUs that this process may use, capped by ``OPAKE_NUM_THREADS``
    or, if that is not set, by ``OMP_NUM_THREADS``. Values do not depend on it.
    """
    global _thread_count
    _thread_count = integer_between(num_threads, "num_threads", 1, MAX_THREADS)


def run(task: Task) -> None:
    if _thread_count == 1 or task.size < 2 * _ELEMENTS_PER_THREAD:
        return task.work()
    threads = min(_thread_count, task.size // _ELEMENTS_PER_THREAD)
    process = os.getpid()
    try:
        _invite_helpers(task, threads)
        task.work(threads)
    finally:
        if os.getpid() == process:
            task.close()
    if os.getpid() != process:
        raise OpakeError(
            "a signal handler forked during this draw, so the child has only part of it"
        )


def _default_count() -> int:
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    own = os.environ.get("OPAKE_NUM_THREADS", "").strip()
    cap = own or os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    if cap.isdecimal() and int(cap) > 0:
        return min(int(cap), cpus or 1, MAX_THREADS)
    if own:
        raise ConfigurationError(f"OPAKE_NUM_THREADS must be a positive integer, not {own!r}")
    return min(cpus or 1, MAX_THREADS)


def _invite_helpers(task: Task, threads: int) -> None:
    global _helper_count
    # When no thread can start, as during shutdown, the caller does all the work.
    with contextlib.suppress(RuntimeError):
        while _helper_count < threads - 1:
            _thread.start_new_thread(_help, (_invitations,))
            _helper_count += 1
    for _ in range(min(threads - 1, _helper_count - _invitations.qsize())):
        _invitations.put((task, threads))


def _help(invitations: SimpleQueue[tuple[Task, int]]) -> None:
    while True:
        task, threads = invitations.get()
        task.work(threads)


def _forget_helpers() -> None:
    global _invitations, _helper_count
    _invitations, _helper_count = SimpleQueue(), 0


_invitations: SimpleQueue[tuple[Task, int]]
_helper_count: int
_thread_count = _default_count()
_forget_helpers()
os.register_at_fork(after_in_child=_forget_helpers)  # a child has none of its parent's threads
