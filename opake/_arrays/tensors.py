"""torch tensors, on the host or on a GPU."""

from typing import Any

import torch
from numpy.typing import NDArray
from torch.autograd.forward_ad import unpack_dual

from opake._core.dtypes import BFLOAT16_BITS, ElementType, element_type
from opake._core.native import prefer_huge_pages
from opake._core.unreadable import NO_MEMORY, check_stored, lacks_memory
from opake._core.views import DEFAULT_STREAM, View
from opake.exceptions import ConfigurationError, InputTypeError


def describe(tensor: torch.Tensor, name: str, writing: bool) -> View:
    _check_dense(tensor, name)
    _check_untraced(name)
    element = element_type(tensor.dtype, f"{name}'s dtype")
    if writing:
        _check_autograd(tensor, name)
    shape = tuple(tensor.shape)
    strides = None if tensor.is_contiguous() else tuple([s * element.size for s in tensor.stride()])
    try:
        storage, pointer = tensor.untyped_storage(), tensor.data_ptr()
    except RuntimeError as error:
        raise InputTypeError(f"{name} has no memory of its own, as inside torch.func") from error
    if lacks_memory(tensor):
        raise ConfigurationError(f"{name}'s storage {NO_MEMORY}")
    described = View(tensor, pointer, shape, strides, element, storage=storage)
    if not tensor.is_inference():
        described.on_write = torch.autograd.graph.increment_version
    if tensor.is_cuda:
        described.device = tensor.get_device()
        # What torch's own compiled code calls. The public form builds a Stream object each time.
        described.stream = torch._C._cuda_getCurrentRawStream(described.device) or DEFAULT_STREAM
    return described


def empty_like(tensor: torch.Tensor) -> torch.Tensor:
    empty = torch.empty_like(tensor)
    if empty.is_cpu:
        prefer_huge_pages(empty.data_ptr(), empty.nbytes)
    return empty


def empty_beside(
    tensor: torch.Tensor, shape: tuple[int, ...], element: ElementType
) -> torch.Tensor:
    return torch.empty(shape, dtype=getattr(torch, element.name), device=tensor.device)


def to_host(tensor: torch.Tensor) -> NDArray[Any]:
    _check_untraced("it")
    check_stored(tensor)
    if (
        tensor.is_cuda
        and tensor.layout == torch.strided
        and 0 in tensor.stride()
        and tensor.numel()
    ):
        # A copy to the host would spell out what is broadcast.
        lengths = [n if s else 1 for n, s in zip(tensor.shape, tensor.stride(), strict=True)]
        stored = tensor.as_strided(lengths, tensor.stride()).cpu()
        tensor = stored.expand(tensor.shape)
    if tensor.dtype != torch.bfloat16:
        return tensor.numpy(force=True)
    return tensor.detach().resolve_neg().view(torch.int16).numpy(force=True).view(BFLOAT16_BITS)


def _check_dense(tensor: torch.Tensor, name: str) -> None:
    if not (tensor.is_cpu or tensor.is_cuda):
        raise ConfigurationError(f"{name} is on device '{tensor.device}'; use 'cpu' or 'cuda'")
    if tensor.layout != torch.strided or tensor.is_nested:
        raise InputTypeError(f"{name} must be a dense tensor, not a sparse or nested one")
    if type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__:
        raise InputTypeError(
            f"{name} is a {type(tensor).__name__}, which does not own its memory "
            "(opake.distributed.fill_dtensor fills a DTensor)"
        )
    if tensor.is_neg():
        raise ConfigurationError(f"{name} is a negated view; call resolve_neg() first")


def _check_untraced(name: str) -> None:
    """A tracer sees no operator here, so its graph would silently leave the draw out."""
    if torch.jit.is_tracing():  # type: ignore[attr-defined, no-untyped-call]
        raise ConfigurationError(f"torch.jit.trace cannot record a draw that uses {name}")
    if torch._C._get_dispatch_mode(torch._C._TorchDispatchModeKey.PROXY) is not None:
        raise ConfigurationError(f"make_fx cannot record a draw that uses {name}; use opake.torch")


def _check_autograd(tensor: torch.Tensor, name: str) -> None:
    if tensor.requires_grad and torch.is_grad_enabled():
        raise ConfigurationError(f"{name} requires grad; fill it under torch.no_grad()")
    if unpack_dual(tensor).tangent is not None:  # type: ignore[no-untyped-call]
        raise ConfigurationError(
            f"{name} has a forward-mode tangent, which a fill would leave stale"
        )
    if tensor.is_inference() and not torch.is_inference_mode_enabled():
        raise ConfigurationError(f"{name} is an inference tensor; fill it in inference_mode()")
