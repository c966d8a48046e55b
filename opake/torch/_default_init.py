"""The distributions that torch gives the parameters of its standard layers."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from torch import nn
from torch.nn.modules.batchnorm import _NormBase
from torch.nn.modules.conv import _ConvNd

from opake import random


class Law(NamedTuple):
    draw: Callable[..., Any]
    parameters: dict[str, Any]


def default_law(owners: Sequence[nn.Module], name: str, shape: Sequence[int]) -> Law | None:
    """`owners` run from the root to the layer that knows the parameter as `name`."""
    layer = owners[-1]
    if has_own_rule(layer):
        return None
    if len(shape) > 1 and any(isinstance(each, nn.Transformer) for each in owners):
        return _within(math.sqrt(3) * _xavier_deviation(shape))
    if isinstance(layer, nn.MultiheadAttention):
        return _in_attention(name, shape)
    if isinstance(layer, nn.RNNBase | nn.RNNCellBase) and name.startswith(("weight_", "bias_")):
        return _by_fan_in(layer.hidden_size)
    if name not in ("weight", "bias"):
        return None
    if name == "bias" and any(isinstance(each, nn.MultiheadAttention) for each in owners[-2:]):
        return _constant(0)
    if isinstance(layer, nn.Linear | _ConvNd):
        return _by_fan_in(math.prod(layer.weight.shape[1:]))
    if isinstance(layer, nn.Bilinear):
        return _by_fan_in(layer.in1_features)
    if isinstance(layer, nn.Embedding | nn.EmbeddingBag):
        if layer.padding_idx is None:
            return Law(random.normal, {})
        return Law(
            random.normal, {"std": np.sign(abs(np.arange(shape[0]) - layer.padding_idx))[:, None]}
        )
    if isinstance(layer, _NormBase | nn.LayerNorm | nn.GroupNorm | nn.RMSNorm):
        return _constant(1 if name == "weight" else 0)
    return _constant(layer.init) if isinstance(layer, nn.PReLU) else None


def has_own_rule(layer: nn.Module) -> bool:
    """A subclass that starts its parameters in another way must not get its base's law."""
    methods = [
        getattr(type(layer), name, None) for name in ("reset_parameters", "_reset_parameters")
    ]
    return any(each and not each.__module__.startswith("torch.nn.") for each in methods)


def _in_attention(name: str, shape: Sequence[int]) -> Law | None:
    if name in ("in_proj_weight", "q_proj_weight", "k_proj_weight", "v_proj_weight"):
        return _within(math.sqrt(3) * _xavier_deviation(shape))
    if name in ("bias_k", "bias_v"):
        return Law(random.normal, {"std": _xavier_deviation(shape)})
    return _constant(0) if name == "in_proj_bias" else None


def _xavier_deviation(shape: Sequence[int]) -> float:
    return math.sqrt(2 / max((shape[0] + shape[1]) * math.prod(shape[2:]), 1))


def _by_fan_in(fan_in: int) -> Law:
    return _within(1 / math.sqrt(fan_in) if fan_in else 0.0)


def _within(bound: float) -> Law:
    return Law(random.uniform, {"low": -bound, "high": bound})


def _constant(value: float) -> Law:
    return Law(random.uniform, {"low": value, "high": value})
