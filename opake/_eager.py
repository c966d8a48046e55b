"""Keeps torch.compile out of opake's frames, where it would swap NumPy for its own imitation."""

import functools
import sys
from collections.abc import Callable
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")


def eager(function: Callable[P, R]) -> Callable[P, R]:
    """Run `function` as written, even under torch.compile, without importing torch."""
    untraced: list[Callable[P, R]] = []

    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        if "torch._dynamo" not in sys.modules:
            return function(*args, **kwargs)
        if not untraced:
            untraced.append(sys.modules["torch"].compiler.disable(function))
        return untraced[0](*args, **kwargs)

    return call
