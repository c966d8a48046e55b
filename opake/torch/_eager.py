"""Lets an eager call on the CPU bypass torch's dispatcher, which costs more than a small draw."""

from collections.abc import Callable
from typing import Any

import torch

from opake._arrays import stored_on_host
from opake._core.distribution import Distribution
from opake._core.dtypes import ElementType
from opake._core.keys import RngKey
from opake._planning.reader import Reader


def is_unobserved(key: object) -> bool:
    """Whether no compiler, tracer, mode, transform or profiler needs to see an operator here.

    A secret key is left to the operator too, which refuses it.
    """
    return (
        type(key) is RngKey
        and not torch.compiler.is_compiling()
        and has_values()
        and not torch._C._is_torch_function_mode_enabled()
        and not torch._C._autograd._profiler_enabled()
    )


def has_values() -> bool:
    """Whether tensors here are what they seem, and not a tracer's or a transform's stand-ins."""
    return not (
        torch._C._len_torch_dispatch_stack()
        or torch._C._are_functorch_transforms_active()
        or torch._C._get_tracing_state()
    )


def reader_for(distribution: Distribution) -> Callable[..., torch.Tensor | None]:
    """`Reader.keyed`, for results that are tensors."""
    return Reader(distribution, _unless_tensor, new_tensor=_new_tensor).keyed


def _unless_tensor(value: Any, name: str) -> Any:
    """A tensor that the reader does not take as it is may need a gradient, or be on a GPU."""
    return None if isinstance(value, torch.Tensor) else stored_on_host(value, name)


def _new_tensor(shape: list[int], element: ElementType) -> torch.Tensor:
    return torch.empty(shape, dtype=getattr(torch, element.name))


def needs_gradient(x: torch.Tensor) -> bool:
    """Whether `x` is an ordinary CPU tensor that only backward-mode autograd tracks."""
    return (
        type(x) in (torch.Tensor, torch.nn.Parameter)
        and x.is_cpu
        and x.requires_grad
        and torch.is_grad_enabled()
        and torch.autograd.forward_ad._current_level < 0
    )


class Differentiated(torch.autograd.Function):
    """Gives ``change(x, offset=offset)``, whose gradient is ``slope(gradient, offset=offset)``."""

    @staticmethod
    def forward(context: Any, x: torch.Tensor, offset: Any, change: Any, slope: Any) -> Any:
        # It saves what the operator does, since a checkpoint may run one and recompute the other.
        is_tensor = isinstance(offset, torch.Tensor)
        context.slope, context.number = slope, None if is_tensor else offset
        context.save_for_backward(offset if is_tensor else None)
        return change(x, offset=offset)

    @staticmethod
    def backward(context: Any, gradient: torch.Tensor) -> Any:
        offset = context.saved_tensors[0] if context.number is None else context.number
        return context.slope(gradient, offset=offset), None, None, None
