"""Small calls, spelled in the ways that users spell them."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import torch

import opake.torch
from benchmarks.timing import Job
from opake.random import categorical, choice, key, normal, permutation

KEY = key(42)


def spellings() -> Iterator[Job]:
    simplest = {"simplest call": partial(normal, KEY, 192)}
    for name, call in {
        "key=": partial(normal, key=KEY, shape=192),
        "a NumPy scalar": partial(normal, KEY, 192, std=np.float32(2)),
        "a torch dtype": partial(normal, KEY, 192, dtype=torch.float32),
        "a 0-d tensor offset": partial(normal, KEY, 192, offset=torch.tensor(7)),
        "a tensor as out": partial(normal, KEY, out=torch.empty(192)),
        "a region": partial(normal, KEY, 1000, region=slice(8, 200)),
        "4 offsets": partial(normal, KEY, 48, offset=np.arange(4)),
        "a list of 4 offsets": partial(normal, KEY, 48, offset=[3, 1, 4, 15]),
    }.items():
        yield Job(f"192 normals, with {name}", 1, call, simplest, {"simplest call": 1 / 3})


def sampling() -> Iterator[Job]:
    rng, weights = np.random.default_rng(0), np.array([0.2, 0.3, 0.5])
    logits = np.log(weights)

    def by_softmax() -> object:
        chances = np.exp(logits - logits.max())
        return rng.choice(3, p=chances / chances.sum())

    by_logits = {"softmax": by_softmax, "Gumbel": lambda: (logits + rng.gumbel(size=3)).argmax()}
    for name, ours, numpys in (
        ("permutation of 10", partial(permutation, KEY, 10), partial(rng.permutation, 10)),
        ("categorical of 3", partial(categorical, KEY, logits), by_logits),
        (
            "weighted choice of 3",
            partial(choice, KEY, 3, weights=weights),
            partial(rng.choice, 3, p=weights),
        ),
    ):
        yield Job(name, 1, ours, {"NumPy": numpys}, {"NumPy": 1})


def eager_torch() -> Iterator[Job]:
    torch.set_num_threads(1)
    shape = 32, 8
    for ours, theirs in (opake.torch.normal, torch.randn), (opake.torch.uniform, torch.rand):
        name, peers = f"opake.torch.{ours.__name__}, (32, 8)", {"torch": partial(theirs, shape)}
        yield Job(name, 1, partial(ours, KEY, shape), peers, {"torch": 1 / 3})
    x, gradient = torch.ones(shape, requires_grad=True), torch.ones(shape)
    yield Job(
        "dropout and its gradient, (32, 8)",
        1,
        lambda: torch.autograd.grad(opake.torch.dropout(KEY, x, 0.1), x, gradient),
        {"torch": lambda: torch.autograd.grad(torch.nn.functional.dropout(x, 0.1), x, gradient)},
        {"torch": 1 / 2},
    )


def jobs() -> Iterator[Job]:
    for group in (spellings, sampling, eager_torch):
        yield from group()
