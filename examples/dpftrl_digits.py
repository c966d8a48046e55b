"""DP-FTRL on scikit-learn's digits: cyclic Poisson batches, and banded correlated noise.

python examples/dpftrl_digits.py --checkpoint run.pt --stop-after 60
python examples/dpftrl_digits.py --checkpoint run.pt

Stopped and resumed, it ends with an unbroken run's weights. The checkpoint holds the secret key and
past noise, so publish only the weights.
"""

import math
from pathlib import Path

import private_digits as digits
import torch

from opake.dpftrl.noise import MfNoiseState, bsr_strategy, mf_gaussian_noise
from opake.dpftrl.sampling import CyclicPoissonSampler
from opake.random import secret_key

STEPS, BANDS, SAMPLE_RATE, NOISE_MULTIPLIER, LEARNING_RATE = 160, 4, 0.32, 2.6, 1.0
STRATEGY = bsr_strategy(BANDS)


def epsilon_after(steps: int) -> float:
    """An example's columns never overlap, so each of its group's turns is one step of DP-SGD."""
    column_norm = STRATEGY.sensitivity(STEPS, max_participations=1)
    turns = math.ceil(steps / BANDS)
    return digits.poisson_epsilon(SAMPLE_RATE, NOISE_MULTIPLIER / column_norm, turns)


def train(checkpoint: Path | None = None, stop_after: int = STEPS) -> None:
    (images, labels), model, secret = digits.shuffled_digits(), digits.network(), secret_key()
    examples = range(digits.TRAINING_SIZE)
    sampler = CyclicPoissonSampler(examples, SAMPLE_RATE, BANDS, stop_after, key=secret)
    noise_fn, state = mf_gaussian_noise(
        STRATEGY, noise_multiplier=NOISE_MULTIPLIER, max_norm=digits.MAX_NORM, key=secret
    )
    if checkpoint and checkpoint.exists():
        saved = torch.load(checkpoint)
        model.load_state_dict(saved["weights"])
        sampler.load_state_dict(saved["sampler"])
        state = MfNoiseState.from_state_dict(saved["noise"])
        print(f"resumed at step {state.step}")

    weights = model.state_dict()
    for batch in sampler:
        grads = digits.clipped_sum(model, weights, images[batch], labels[batch])
        grads, state = noise_fn(grads, state, inplace=True)
        for name, weight in weights.items():
            weight -= LEARNING_RATE / sampler.expected_batch_size * grads[name]

    if checkpoint:
        saved = {"weights": weights, "sampler": sampler.state_dict(), "noise": state.state_dict()}
        torch.save(saved, checkpoint)
    digits.report(model, images, labels, state.step, epsilon_after(state.step))


if __name__ == "__main__":
    train(**digits.command_line("DP-FTRL on scikit-learn's digits.", STEPS))
