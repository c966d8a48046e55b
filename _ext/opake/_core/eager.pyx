"""Keeps torch.compile out of opake's frames, where it would swap NumPy for its own imitation."""

from opake._core.frame_hook cimport frames_are_hooked

import functools
import sys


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
