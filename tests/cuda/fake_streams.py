"""The fake driver's streams, and the rules of capturing them into CUDA graphs."""

import collections
import threading

CAPTURE_UNSUPPORTED, CAPTURE_INVALIDATED, CAPTURE_ISOLATION, CAPTURE_IMPLICIT = 900, 901, 905, 906
GLOBAL, THREAD_LOCAL, RELAXED = range(3)


class Refused(Exception):
    """A call fails with this status, and voids these captures."""

    def __init__(self, status, captures=()):
        self.status = status
        for capture in captures:
            capture.is_void = True


class Capture:
    def __init__(self, mode):
        self.mode, self.thread = mode, threading.get_ident()
        self.tasks, self.is_void = [], False

    def forbids_unsafe_calls(self, thread_mode):
        """Whether the calling thread, which is in this mode, must not allocate, free or wait."""
        if self.thread == threading.get_ident():
            return RELAXED not in (self.mode, thread_mode)
        return self.mode == thread_mode == GLOBAL


class Stream:
    def __init__(self, device, is_blocking=False):
        self.device, self.work, self.queued, self.done = device, collections.deque(), 0, 0
        #: Whether the legacy stream would wait for it.
        self.is_blocking = is_blocking
        self.capture = None

    def queue(self, task):
        if self.capture is None:
            self.work.append(task)
            self.queued += 1
        elif self.capture.is_void:
            raise Refused(CAPTURE_INVALIDATED)
        else:
            self.capture.tasks.append(task)

    def run(self, until=None):
        while self.done < (self.queued if until is None else until):
            self.done += 1
            self.work.popleft()()
