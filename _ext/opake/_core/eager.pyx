"""Keeps torch.compile out of opake's frames, where it would swap NumPy for its own imitation."""

import functools
import sys

cdef extern from "Python.h":
    """
    static int frames_are_hooked(void) {
        PyInterpreterState *interpreter = PyInterpreterState_Get();
        return _PyInterpreterState_GetEvalFrameFunc(interpreter) != _PyEval_EvalFrameDefault;
    }
    """
    bint frames_are_hooked()


def eager(function):
    """Run `function` as written, even under torch.compile, without importing torch.

    torch cannot trace into this compiled wrapper. It would still catch the frames beneath through
    its PEP 523 hook, which is far cheaper to test for than to switch off.
    """
    untraced = functools.cache(lambda: sys.modules["torch"].compiler.disable(function))

    @functools.wraps(function)
    def call(*args, **kwargs):
        if not frames_are_hooked() or "torch._dynamo" not in sys.modules:
            return function(*args, **kwargs)
        return untraced()(*args, **kwargs)

    return call
