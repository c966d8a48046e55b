"""Makes torch's activation checkpointing recompute inside the block that it first ran in.

torch saves its generator's state for that, and offers no hook to save any other. So the two places
where it keeps the function are wrapped. Outside a block, they do what they always did.
"""

import contextlib
import functools
from collections.abc import Callable
from typing import Any

from torch.utils import checkpoint

from opake.torch._block import Call, thread

Function = Callable[..., Any]


@functools.cache
def wrap_checkpointing() -> None:
    frame: Any = checkpoint._CheckpointFrame
    reentrant: Any = checkpoint.CheckpointFunction
    frame.__init__ = functools.partialmethod(_start_frame, frame.__init__)
    reentrant.forward = staticmethod(functools.partial(_forward, reentrant.forward))


def _start_frame(
    frame: Any, start: Function, recompute: Function, *args: Any, **kwargs: Any
) -> None:
    start(frame, recompute if thread.state is None else _replaying(recompute), *args, **kwargs)


def _forward(forward: Function, context: Any, function: Function, *args: Any) -> Any:
    state = thread.state
    if state is None:
        return forward(context, function, *args)
    again, before = _replaying(function), state.is_checkpointing
    state.is_checkpointing = True
    try:
        return forward(context, function, *args)
    finally:
        context.run_function, state.is_checkpointing = again, before


def _replaying(function: Function) -> Function:
    """A function that makes the draws that `function` would make now, whenever it is called."""
    blocks, call = [block.copy() for block in thread.state.blocks], thread.state.calls[-1]
    number = thread.state.blocks.index(call.block)

    def again(*args: Any) -> Any:
        copies = [block.copy() for block in blocks]
        with contextlib.ExitStack() as stack:
            for block in copies:
                stack.enter_context(block)
                thread.state.generators = None  # A checkpoint sets them back, which is no draw.
            thread.state.calls.append(Call(copies[number], call.place, False))
            thread.state.is_checkpointing = True
            return function(*args)

    return again
