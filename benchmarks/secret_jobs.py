"""Draws under a secret key."""

import itertools
import os
import subprocess
import sys
from collections.abc import Iterator
from functools import partial

import numpy as np
import torch
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms
from randomgen import ChaCha

from benchmarks.timing import ISAS, Job
from benchmarks.training_jobs import resnet50_shapes
from opake.dpsgd.noise import GaussianNoiseState, gaussian_noise
from opake.random import bits, normal, permutation, secret_key

KEY, COUNT = secret_key(), 2**20


_REPEATS = 8
_ON_REQUEST = f"""
import sys
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms
cipher = Cipher(algorithms.ChaCha20(bytes(32), bytes(16)), None).encryptor()
zeros, words = bytes({4 * COUNT}), bytearray({4 * COUNT})
while sys.stdin.buffer.read(1):
    for _ in range({_REPEATS}):
        cipher.update_into(zeros, words)
    print(end=".", flush=True)
"""


def _both_on_avx2(words: np.ndarray) -> Iterator[Job]:
    """OpenSSL chooses its instructions as it loads, so it runs in a process of its own."""
    without_avx512 = os.environ | {"OPENSSL_ia32cap": ":~0x80010000"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen([sys.executable, "-c", _ON_REQUEST], env=without_avx512, **pipes) as peer:
        peers = {"OpenSSL": lambda: peer.stdin.write(b".") and peer.stdout.read(1)}
        ours, name = {"avx2": partial(bits, KEY, out=words)}, "ChaCha20 words, both on AVX2"
        yield Job(name, COUNT, ours, peers, {"OpenSSL": 0.9}, peer_count=_REPEATS * COUNT)


def jobs() -> Iterator[Job]:
    torch.set_num_threads(1)
    words, zeros = np.empty(COUNT, np.uint32), bytes(4 * COUNT)
    openssl = Cipher(algorithms.ChaCha20(KEY.to_bytes(), bytes(16)), None).encryptor()
    peers = {"OpenSSL": partial(openssl.update_into, zeros, words.view(np.uint8))}
    yield Job("ChaCha20 words", COUNT, partial(bits, KEY, out=words), peers, {"OpenSSL": 0.9})
    if "avx2" in ISAS:
        yield from _both_on_avx2(words)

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
