"""What the private-training examples share: the digits, a network, clipping and accounting."""

import argparse
from pathlib import Path
from typing import Any

import dp_accounting
import torch
from sklearn.datasets import load_digits
from torch import Tensor, nn
from torch.func import functional_call, grad, vmap

from opake.random import key, permutation
from opake.torch import init_

TRAINING_SIZE, MAX_NORM, DELTA = 1500, 1.0, 1e-5

# The split and the first weights need no secrecy.
PUBLIC_KEY = key(2024)

Weights = dict[str, Tensor]


def shuffled_digits() -> tuple[Tensor, Tensor]:
    """Images and labels. Those after the first TRAINING_SIZE are for testing."""
    pixels, digits = load_digits(return_X_y=True)
    order = permutation(PUBLIC_KEY, len(digits))
    return torch.tensor(pixels[order] / 16).float(), torch.tensor(digits[order])


def network() -> nn.Module:
    return init_(nn.Sequential(nn.Linear(64, 32), nn.Tanh(), nn.Linear(32, 10)), PUBLIC_KEY)


def clipped_sum(model: nn.Module, weights: Weights, images: Tensor, labels: Tensor) -> Weights:
    """The sum of the examples' gradients, each clipped to MAX_NORM."""
    if len(labels) == 0:  # an empty batch still gets its noise
        return {name: torch.zeros_like(weight) for name, weight in weights.items()}

    def loss(weights: Weights, image: Tensor, label: Tensor) -> Tensor:
        return nn.functional.cross_entropy(functional_call(model, weights, image), label)

    grads = vmap(grad(loss), in_dims=(None, 0, 0))(weights, images, labels)
    norms = torch.cat([g.flatten(1) for g in grads.values()], dim=1).norm(dim=1)
    scales = (MAX_NORM / norms).clamp(max=1)
    return {name: torch.tensordot(scales, g, dims=1) for name, g in grads.items()}


def poisson_epsilon(sample_rate: float, noise_multiplier: float, steps: int) -> float:
    """What this many steps of DP-SGD spend, at DELTA."""
    noise = dp_accounting.GaussianDpEvent(noise_multiplier)
    accountant = dp_accounting.pld.PLDAccountant(value_discretization_interval=1e-3)
    if steps:
        accountant.compose(dp_accounting.PoissonSampledDpEvent(sample_rate, noise), steps)
    return accountant.get_epsilon(DELTA)


def report(model: nn.Module, images: Tensor, labels: Tensor, step: int, epsilon: float) -> None:
    right = model(images[TRAINING_SIZE:]).argmax(dim=1) == labels[TRAINING_SIZE:]
    accuracy = right.float().mean()
    print(f"step {step}: epsilon {epsilon:.2f} at delta {DELTA}, test accuracy {accuracy:.3f}")


def command_line(description: str, steps: int) -> dict[str, Any]:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--checkpoint", type=Path, help="resume from this file, and save to it")
    parser.add_argument("--stop-after", type=int, default=steps, help="steps, counted from 0")
    return vars(parser.parse_args())
