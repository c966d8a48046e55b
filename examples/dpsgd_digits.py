"""DP-SGD on scikit-learn's digits. Stopped and resumed, it ends with an unbroken run's weights.

python examples/dpsgd_digits.py --checkpoint run.pt --stop-after 60
python examples/dpsgd_digits.py --checkpoint run.pt

The checkpoint holds the secret key, so publish only the weights.
"""

from pathlib import Path

import private_digits as digits
import torch

from opake.dpsgd.noise import GaussianNoiseState, gaussian_noise
from opake.dpsgd.sampling import PoissonSampler
from opake.random import secret_key

STEPS, SAMPLE_RATE, NOISE_MULTIPLIER, LEARNING_RATE = 150, 0.08, 1.2, 1.0


def train(checkpoint: Path | None = None, stop_after: int = STEPS) -> None:
    (images, labels), model, secret = digits.shuffled_digits(), digits.network(), secret_key()
    sampler = PoissonSampler(range(digits.TRAINING_SIZE), SAMPLE_RATE, stop_after, key=secret)
    noise_fn, state = gaussian_noise(
        noise_multiplier=NOISE_MULTIPLIER, max_norm=digits.MAX_NORM, key=secret
    )
    if checkpoint and checkpoint.exists():
        saved = torch.load(checkpoint)
        model.load_state_dict(saved["weights"])
        sampler.load_state_dict(saved["sampler"])
        state = GaussianNoiseState.from_state_dict(saved["noise"])
        print(f"resumed at step {state.step}")

    weights = model.state_dict()
    for batch in sampler:
        grads = digits.clipped_sum(model, weights, images[batch], labels[batch])
        grads, state = noise_fn(grads, state, inplace=True)
        for name, weight in weights.items():
            # Dividing by the actual batch size would reveal it.
            weight -= LEARNING_RATE / sampler.expected_batch_size * grads[name]

    if checkpoint:
        saved = {"weights": weights, "sampler": sampler.state_dict(), "noise": state.state_dict()}
        torch.save(saved, checkpoint)
    epsilon = digits.poisson_epsilon(SAMPLE_RATE, NOISE_MULTIPLIER, state.step)
    digits.report(model, images, labels, state.step, epsilon)


if __name__ == "__main__":
    train(**digits.command_line("DP-SGD on scikit-learn's digits.", STEPS))
