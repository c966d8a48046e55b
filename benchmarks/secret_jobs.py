"""Draws under a secret key."""

import itertools
from collections.abc import Iterator
from functools import partial

import numpy as np
import torch
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms
from randomgen import ChaCha

from benchmarks.timing import Job
from benchmarks.training_jobs import resnet50_shapes
from opake.dpsgd.noise import GaussianNoiseState, gaussian_noise
from opake.random import bits, normal, permutation, secret_key

KEY, COUNT = secret_key(), 2**20


def jobs() -> Iterator[Job]:
    torch.set_num_threads(1)
    words, zeros = np.empty(COUNT, np.uint32), bytes(4 * COUNT)
    openssl = Cipher(algorithms.ChaCha20(KEY.to_bytes(), bytes(16)), None).encryptor()
    peers = {"OpenSSL": partial(openssl.update_into, zeros, words.view(np.uint8))}
    yield Job("ChaCha20 words", COUNT, partial(bits, KEY, out=words), peers, {"OpenSSL": 0.9})

    out, rng = np.empty(COUNT, np.float32), np.random.Generator(ChaCha(0, rounds=20))
    peers = {
        "torch": torch.from_numpy(out).normal_,
        "randomgen": partial(rng.standard_normal, dtype=np.float32, out=out),
    }
    targets = {"torch": 1.5, "randomgen": 8}
    yield Job("secret normal float32", COUNT, partial(normal, KEY, out=out), peers, targets)

    grads, std = [torch.ones(shape) for shape in resnet50_shapes()], 1.1
    noise_fn, _ = gaussian_noise(noise_multiplier=std, max_norm=1, key=KEY)
    states = (GaussianNoiseState(KEY, step) for step in itertools.count())
    ours, count = lambda: noise_fn(grads, next(states)), sum(g.numel() for g in grads)
    peers = {"torch": lambda: [g + std * torch.randn_like(g) for g in grads]}
    yield Job("secret gaussian_noise, ResNet-50", count, ours, peers, {"torch": 1.5})

    peers = {"randomgen": partial(rng.permutation, COUNT)}
    yield Job("secret permutation, 2^20", COUNT, partial(permutation, KEY, COUNT), peers)
