"""torch's random layers, written over opake's dropout (docs/spec/keyed.md).

Each takes a `Source`, and then the arguments of torch's function. It returns ``NotImplemented``
for a call that draws nothing, which torch then runs itself.
"""

import types
from collections.abc import Callable
from typing import Any, Protocol

import torch
from torch import Tensor
from torch._higher_order_ops.wrap import tag_activation_checkpoint
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

from opake.exceptions import ConfigurationError
from opake.torch import _stand_ins

#: Minus the value to which SELU tends, which alpha dropout gives to what it drops.
_SATURATION = 1.7580993408473766


class Source(_stand_ins.Source, Protocol):
    def dropout(self, x: Tensor, p: float) -> Tensor: ...

    def watching(self, function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        """Call a function, and key the draws within it."""


def _dropout(
    kept_axes: Callable[[int], int] | None, is_alpha: bool = False, in_place: bool = False
) -> _stand_ins.StandIn:
    """`kept_axes(ndim)` says how many leading axes the mask has, if it does not have all."""

    def stand_in(
        source: Source,
        input: Tensor,
        p: float = 0.5,
        training: bool | None = None,
        inplace: bool = in_place,
        train: bool | None = None,
    ) -> Any:
        # torch's own functions call it `train`, and alpha dropout's is off by default.
        is_on = (not is_alpha if train is None else train) if training is None else training
        if not (is_on and p):
            return NotImplemented
        if kept_axes is None and not is_alpha:
            result = source.dropout(input, p)
        else:
            axes = input.ndim if kept_axes is None else kept_axes(input.ndim)
            mask = source.dropout(input.new_ones(input.shape[:axes]), p)
            mask = mask[(...,) + (None,) * (input.ndim - axes)]
            result = _saturated(input, mask != 0, p) if is_alpha else input * mask
        return input.copy_(result) if inplace else result

    return stand_in


def _saturated(x: Tensor, is_kept: Tensor, p: float) -> Tensor:
    scale: float = ((_SATURATION**2 * p + 1) * (1 - p)) ** -0.5 if p < 1 else 0.0
    return (torch.where(is_kept, x, -_SATURATION) + _SATURATION * p) * scale


def _rrelu(
    source: Source,
    input: Tensor,
    lower: float = 1 / 8,
    upper: float = 1 / 3,
    training: bool = False,
    inplace: bool = False,
) -> Any:
    if not training:
        return NotImplemented
    slopes = source.draw("uniform", input, input.dtype, low=lower, high=upper)
    factors = torch.where(input > 0, 1, slopes)
    return input.mul_(factors) if inplace else input * factors


def _attention(
    source: Source,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Any:
    """A fused kernel draws its own mask, so attention with dropout is run step by step."""
    if not dropout_p:
        return NotImplemented
    if enable_gqa:
        key, value = [x.repeat_interleave(query.shape[-3] // x.shape[-3], -3) for x in (key, value)]
    scores = (query * (query.shape[-1] ** -0.5 if scale is None else scale)) @ key.mT
    scores = scores.to(torch.promote_types(scores.dtype, torch.float32))
    if is_causal:
        is_future = scores.new_ones(scores.shape[-2:], dtype=torch.bool).triu(1)
        scores = scores.masked_fill(is_future, -torch.inf)
    if attn_mask is not None and attn_mask.dtype == torch.bool:
        scores = scores.masked_fill(~attn_mask, -torch.inf)
    elif attn_mask is not None:
        scores = scores + attn_mask
    # As in torch's kernels, a query that sees no key gets zeros, and not NaN.
    weights = source.dropout(torch.ops.aten._safe_softmax.default(scores, -1), dropout_p)
    return weights.to(value.dtype) @ value


def _looking_into(function: Any) -> _stand_ins.StandIn:
    """One of torch's Python functions hands itself whole to a mode, which then misses its draws.

    So the mode runs a copy, which finds no mode to hand itself to.
    """
    checks = [name for name in function.__globals__ if name.startswith("has_torch_function")]
    names = function.__globals__ | dict.fromkeys(checks, _never)
    names["_check_key_padding_mask"] = _check_key_padding_mask
    body = types.FunctionType(function.__code__, names, None, function.__defaults__)
    return lambda source, *args, **kwargs: source.watching(body, *args, **kwargs)


def _never(*_: Any) -> bool:
    return False


def _check_key_padding_mask(mask: Tensor, length: int, batch: int) -> None:
    """torch's own check cannot be compiled."""
    if mask.shape != (batch, length):
        raise ConfigurationError(f"key_padding_mask must have shape {(batch, length)}")


def _compiled_checkpoint(source: Source, function: Any, *args: Any, **kwargs: Any) -> Any:
    """torch.compile hands a checkpoint whole to a mode too. It traces the function just once, so
    counting the draws in it is a safe side effect."""

    def watched(*args: Any, **kwargs: Any) -> Any:
        allowing = torch._dynamo.utils._disable_side_effect_safety_checks_for_current_subtracer
        return allowing(source.watching, function, *args, **kwargs)

    return checkpoint(watched, *args, **kwargs)


def _init_uniform(source: Source, tensor: Tensor, a: float, b: float) -> Any:
    return _stand_ins.STAND_INS["uniform_"](source, tensor.detach(), a, b)


def _init_normal(source: Source, tensor: Tensor, mean: float, std: float) -> Any:
    return _stand_ins.STAND_INS["normal_"](source, tensor.detach(), mean, std)


def _channels(_: int) -> int:
    return 2


_COMPOSITES = (
    functional.multi_head_attention_forward,
    functional.gumbel_softmax,
    functional.fractional_max_pool2d_with_indices,
    functional.fractional_max_pool3d_with_indices,
)

LAYERS: dict[Any, _stand_ins.StandIn] = {
    functional.dropout: _dropout(None),
    functional.dropout1d: _dropout(lambda ndim: ndim - 1),
    functional.dropout2d: _dropout(_channels),
    functional.dropout3d: _dropout(lambda ndim: ndim - 3),
    functional.alpha_dropout: _dropout(None, is_alpha=True),
    functional.feature_alpha_dropout: _dropout(_channels, is_alpha=True),
    torch.dropout: _dropout(None),
    torch.dropout_: _dropout(None, in_place=True),
    torch.feature_dropout: _dropout(_channels),
    torch.feature_dropout_: _dropout(_channels, in_place=True),
    torch.alpha_dropout: _dropout(None, is_alpha=True),
    torch.alpha_dropout_: _dropout(None, is_alpha=True, in_place=True),
    torch.feature_alpha_dropout: _dropout(_channels, is_alpha=True),
    torch.feature_alpha_dropout_: _dropout(_channels, is_alpha=True, in_place=True),
    checkpoint: _compiled_checkpoint,
    tag_activation_checkpoint: _compiled_checkpoint,
    torch.nn.init.uniform_: _init_uniform,
    torch.nn.init.normal_: _init_normal,
    functional.rrelu: _rrelu,
    functional.scaled_dot_product_attention: _attention,
    **{function: _looking_into(function) for function in _COMPOSITES},
}
