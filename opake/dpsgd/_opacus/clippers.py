"""Clips as Opacus does, but so that no example can move a sum by more than the noise allows for."""

import math
from typing import Any

import torch
from opacus.optimizers.optimizer import _check_processed_flag, _mark_as_processed
from torch.utils._pytree import tree_map_only

from opake.exceptions import ConfigurationError

# Opacus adds this to a norm before it divides.
_MARGIN = 1e-6


def _wide(dtype: torch.dtype) -> torch.dtype:
    return torch.promote_types(dtype, torch.float32)


def _examples_so_far(clipper: "Clipper | GhostClipper", optimizer: Any) -> int:
    return clipper.examples if optimizer._is_last_step_skipped else 0


class Clipper:
    """Takes over an optimizer's clipping of each example's gradient."""

    def __init__(self, optimizer: Any) -> None:
        self._optimizer = optimizer
        #: The largest bound that the present sums were clipped to. A schedule may have moved on.
        self.bound = 0.0
        #: How many examples they hold.
        self.examples = 0
        self._first_bounds = optimizer.max_grad_norm, self._joint_layer_bound()
        optimizer.clip_and_accumulate = self._clip_and_accumulate

    def _joint_layer_bound(self) -> float:
        return math.hypot(*getattr(self._optimizer, "max_grad_norms", [1]))

    def _factors(self, norms: torch.Tensor) -> torch.Tensor:
        """`norms` has a row for each parameter, and a column for each example."""
        optimizer, (first, first_joint) = self._optimizer, self._first_bounds
        bound = optimizer.max_grad_norm
        self.bound = max(self.bound, bound * (self._joint_layer_bound() / first_joint))
        if hasattr(optimizer, "max_grad_norms"):
            # A scheduler moves only the joint bound, so each layer's follows it.
            bound = norms.new_tensor([[float(n) * bound / first] for n in optimizer.max_grad_norms])
            return (bound / (norms + _MARGIN)).clamp(max=1)
        whole = norms.T.contiguous().norm(2, dim=1)
        return (bound / (whole + _MARGIN)).clamp(max=1).expand_as(norms)  # type: ignore[no-any-return]

    def _clip_and_accumulate(self) -> None:
        parameters, samples = self._optimizer.params, self._optimizer.grad_samples
        for parameter in parameters:
            _check_processed_flag(parameter.grad_sample)
        rows = [each.unsqueeze(-1).flatten(1) for each in samples]
        each_norms = [torch.linalg.vector_norm(x, dim=1, dtype=_wide(x.dtype)) for x in rows]
        norms = torch.stack([each.to(rows[0].device) for each in each_norms])
        self.examples = _examples_so_far(self, self._optimizer) + norms.shape[1]
        (broken,) = torch.where(~norms.isfinite().all(0))
        factors = self._factors(norms).index_fill(1, broken, 0)
        for parameter, sample, factor in zip(parameters, samples, factors, strict=True):
            wide = sample.to(_wide(parameter.dtype))
            if len(broken):  # Zero times infinity is not zero.
                wide = wide.index_fill(0, broken.to(wide.device), 0)
            total = torch.einsum("i,i...", factor.to(wide), wide)
            earlier = parameter.summed_grad
            parameter.summed_grad = total if earlier is None else earlier.add_(total)
            _mark_as_processed(parameter.grad_sample)


class GhostClipper:
    """Ghost clipping weighs each example's loss, and autograd then does the sum."""

    def __init__(self, optimizer: Any, hooks: Any) -> None:
        self._optimizer, self._hooks, self.bound, self.examples = optimizer, hooks, 0.0, 0
        self._broken_inputs: list[torch.Tensor] = []
        hooks.get_clipping_coef = self._factors
        hook = hooks._module.register_forward_pre_hook(self._with_finite_inputs, with_kwargs=True)
        hooks.autograd_grad_sample_hooks.append(hook)  # Opacus removes it with its own.

    def _with_finite_inputs(self, module: Any, *inputs: Any) -> Any:
        if not (module.training and torch.is_grad_enabled()):
            return None
        if torch.is_autocast_enabled(self._optimizer.params[0].device.type):
            raise ghost_precision_error()
        self._broken_inputs.clear()
        return tree_map_only(torch.Tensor, self._finite, inputs)

    def _finite(self, features: torch.Tensor) -> torch.Tensor:
        """A mask may hold -inf on purpose, so that stays."""
        if not features.is_floating_point() or features.ndim < 1 + (not self._hooks.batch_first):
            return features
        is_broken = ~(features < math.inf)
        by_example = is_broken if self._hooks.batch_first else is_broken.transpose(0, 1)
        self._broken_inputs.append(by_example.unsqueeze(-1).flatten(1).any(1))
        return features.masked_fill(is_broken, 0)

    def _factors(self) -> torch.Tensor:
        bound = self._hooks.max_grad_norm = self._optimizer.max_grad_norm
        self.bound, norms = max(self.bound, bound), self._hooks.get_norm_sample()
        self.examples = _examples_so_far(self, self._optimizer) + len(norms)
        if not norms.isfinite().all():
            raise ConfigurationError(
                "an example's gradient is not finite, and ghost clipping cannot leave it out of "
                "the sum. Use grad_sample_mode='hooks', which counts it as zero"
            )
        factors: torch.Tensor = (bound / (norms + _MARGIN)).clamp(max=1)
        for is_broken in self._broken_inputs:
            if is_broken.shape == factors.shape:
                factors = factors.masked_fill(is_broken.to(factors.device), 0)
        return factors


def ghost_precision_error() -> ConfigurationError:
    return ConfigurationError(
        "grad_sample_mode is 'ghost', which sums a 16-bit or autocast model's gradients in 16 "
        "bits. One example could then move the sum by more than max_grad_norm. Use 'hooks'"
    )
