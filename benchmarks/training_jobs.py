"""Shuffles, samplers and private noise."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import torch
from opacus.utils.uniform_sampler import UniformWithReplacementSampler

from benchmarks.timing import Job
from opake.dpsgd.noise import gaussian_noise
from opake.dpsgd.sampling import PoissonSampler
from opake.random import categorical, key, permutation

KEY = key(42)


def resnet50_shapes() -> Iterator[tuple[int, ...]]:
    """The 161 parameters, of 25,557,032 elements in all."""
    convolutions, inputs = [(64, 3, 7)], 64
    for width, blocks in ((64, 3), (128, 4), (256, 6), (512, 3)):
        convolutions.append((4 * width, inputs, 1))
        for _ in range(blocks):
            convolutions += [(width, inputs, 1), (width, width, 3), (4 * width, width, 1)]
            inputs = 4 * width
    for outputs, channels, side in convolutions:
        yield from [(outputs, channels, side, side), (outputs,), (outputs,)]
    yield from [(1000, 2048), (1000,)]


def jobs() -> Iterator[Job]:
    rng = np.random.default_rng(0)
    peers = {"NumPy": partial(rng.permutation, 2**24)}
    yield Job("permutation, 2^24", 2**24, partial(permutation, KEY, 2**24), peers, {"NumPy": 2})

    logits = rng.standard_normal(50_000)
    chances = np.exp(logits) / np.exp(logits).sum()
    peers = {
        "NumPy": partial(rng.choice, logits.size, 10**6, p=chances),
        "torch": partial(torch.multinomial, torch.from_numpy(chances), 10**6, True),
    }
    yield Job("categorical, 10^6 of 50,000", 10**6, partial(categorical, KEY, logits, 10**6), peers)

    grads, std = [torch.ones(shape) for shape in resnet50_shapes()], 1.1
    count = sum(g.numel() for g in grads)
    noise_fn, state = gaussian_noise(noise_multiplier=std, key=KEY)
    peers = {"torch": lambda: [g + std * torch.randn_like(g) for g in grads]}
    yield Job(
        "gaussian_noise, ResNet-50", count, partial(noise_fn, grads, state), peers, {"torch": 3}
    )
    peers = {"torch": lambda: [g.add_(torch.randn_like(g), alpha=std) for g in grads]}
    yield Job(
        "gaussian_noise, in place", count, partial(noise_fn, grads, state, inplace=True), peers
    )

    ours = iter(PoissonSampler(range(10**7), 1e-4, key=KEY))
    opacus = iter(UniformWithReplacementSampler(num_samples=10**7, sample_rate=1e-4))
    peers = {"Opacus": partial(next, opacus)}
    yield Job("PoissonSampler, 10^7 at 1e-4", 1, partial(next, ours), peers, {"Opacus": 100})
    ours = iter(PoissonSampler(range(10**9), 1e-6, key=KEY))
    yield Job("PoissonSampler, 10^9 at 1e-6", 1, partial(next, ours), {})
