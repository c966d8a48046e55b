"""DP-SGD on scikit-learn's digits. Stopped and resumed, it ends with an unbroken run's weights.

python examples/dpsgd_digits.py --checkpoint run.pt --stop-after 60
python examples/dpsgd_digits.py --checkpoint run.pt
"""

import argparse
from pathlib import Path

import torch
from sklearn.datasets import load_digits
from torch import Tensor, nn
from torch.func import functional_call, grad, vmap

from opake.dpsgd.noise import GaussianNoiseState, gaussian_noise
from opake.dpsgd.sampling import PoissonSampler
from opake.random import fold_in, key, permutation, set_reproducible_pytorch_seed

# A published key gives no privacy. A real run takes random_key() and keeps it secret.
KEY = key(2024)
STEPS, TRAINING_SIZE, SAMPLE_RATE = 150, 1500, 0.08
MAX_NORM, NOISE_MULTIPLIER, LEARNING_RATE = 1.0, 1.2, 1.0

Weights = dict[str, Tensor]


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


def train(checkpoint: Path | None = None, stop_after: int = STEPS) -> None:
    pixels, digits = load_digits(return_X_y=True)
    order = permutation(fold_in(KEY, "example.split"), len(digits))
    images, labels = torch.tensor(pixels[order] / 16).float(), torch.tensor(digits[order])

    set_reproducible_pytorch_seed(KEY)
    model = nn.Sequential(nn.Linear(64, 32), nn.Tanh(), nn.Linear(32, 10))
    sampler = PoissonSampler(range(TRAINING_SIZE), SAMPLE_RATE, stop_after, key=KEY)
    noise_fn, state = gaussian_noise(noise_multiplier=NOISE_MULTIPLIER, max_norm=MAX_NORM, key=KEY)
    if checkpoint and checkpoint.exists():
        saved = torch.load(checkpoint)
        model.load_state_dict(saved["weights"])
        sampler.load_state_dict(saved["sampler"])
        state = GaussianNoiseState(KEY, saved["step"])
        print(f"resumed at step {state.step}")

    weights = model.state_dict()
    for batch in sampler:
        grads = clipped_sum(model, weights, images[batch], labels[batch])
        grads, state = noise_fn(grads, state, inplace=True)
        for name, weight in weights.items():
            # Dividing by the actual batch size would reveal it.
            weight -= LEARNING_RATE / (SAMPLE_RATE * TRAINING_SIZE) * grads[name]

    if checkpoint:
        saved = {"weights": weights, "sampler": sampler.state_dict(), "step": state.step}
        torch.save(saved, checkpoint)
    right = model(images[TRAINING_SIZE:]).argmax(dim=1) == labels[TRAINING_SIZE:]
    print(f"step {state.step}: test accuracy {right.float().mean():.3f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="DP-SGD on scikit-learn's digits.")
    parser.add_argument("--checkpoint", type=Path, help="resume from this file, and save to it")
    parser.add_argument("--stop-after", type=int, default=STEPS, help="steps, counted from 0")
    train(**vars(parser.parse_args()))
