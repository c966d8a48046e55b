"""Sets how many threads may share a task. Values never depend on how many there are."""

import os

from opake._backends.cpu import engine
from opake._backends.cpu.quota import cpu_quota
from opake._core.checks import Integer, integer_between
from opake.exceptions import ConfigurationError

MAX_THREADS = 1024


def get_num_threads() -> int:
    """The most threads that one draw on the CPU uses.

    Examples
    --------
    >>> get_num_threads() >= 1
    True
    """
    return engine.thread_count()


def set_num_threads(num_threads: Integer) -> None:
    """Let each draw on the CPU use up to `num_threads` threads, the caller's included.

    The default is the number of CPUs that this process may use, within its container's quota. It
    is capped by ``OPAKE_NUM_THREADS`` or, if that is not set, by ``OMP_NUM_THREADS``. Values do not
    depend on it.

    Parameters
    ----------
    num_threads : int
        At least 1.

    Examples
    --------
    >>> set_num_threads(1)
    >>> get_num_threads()
    1
    """
    engine.use_threads(integer_between(num_threads, "num_threads", 1, MAX_THREADS))


def _default_count() -> int:
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    usable = min(cpus or 1, cpu_quota() or MAX_THREADS, MAX_THREADS)
    own = os.environ.get("OPAKE_NUM_THREADS", "").strip()
    cap = own or os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    if cap.isdecimal() and int(cap) > 0:
        return min(int(cap), usable)
    if own:
        raise ConfigurationError(f"OPAKE_NUM_THREADS must be a positive integer, not {own!r}")
    return usable


engine.use_threads(_default_count())
