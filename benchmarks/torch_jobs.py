"""The torch operators, beside torch's own."""

from collections.abc import Callable, Iterator
from functools import partial

import torch
import transformers
from torch import nn

import opake.torch
from benchmarks.timing import Job
from opake.random import key

KEY = key(42)


def _both_passes(layer: Callable[[torch.Tensor], torch.Tensor], x: torch.Tensor) -> object:
    return torch.autograd.grad(layer(x), x, x)


def _rounded_by_torch(x: torch.Tensor) -> torch.Tensor:
    noise = torch.randint(2**16, x.shape, dtype=torch.int32)
    return noise.add_(x.view(torch.int32)).bitwise_and_(-(2**16)).view(torch.float32).bfloat16()


def _distilbert_step() -> Job:
    model = transformers.DistilBertForSequenceClassification(transformers.DistilBertConfig())
    noise, tokens = opake.torch.keyed(model, KEY), torch.randint(1000, (4, 64))

    def step() -> None:
        model.zero_grad()
        model(tokens, labels=tokens[:, 0] % 2).loss.backward()

    def keyed_step() -> None:
        with noise(step=7, rows=tokens[:, 0]):
            step()

    name = "a keyed DistilBERT step, 4 by 64 tokens"
    return Job(name, tokens.numel(), keyed_step, {"torch": step}, {"torch": 0.97})


def jobs() -> Iterator[Job]:
    torch.set_num_threads(1)
    for name, size in ("2^22", 2**22), ("2^16", 2**16):
        x = torch.ones(size, requires_grad=True)
        ours = partial(_both_passes, lambda x: opake.torch.dropout(KEY, x, 0.1), x)
        peers = {"torch": partial(_both_passes, partial(nn.functional.dropout, p=0.1), x)}
        yield Job(f"dropout and its gradient, {name}", size, ours, peers, {"torch": 3})

    x = torch.rand(2**22)
    ours, peers = partial(opake.torch.normal, KEY, x.shape), {"torch": partial(torch.randn_like, x)}
    yield Job("opake.torch.normal, 2^22", x.numel(), ours, peers)
    ours = partial(opake.torch.stochastic_round, KEY, x, torch.bfloat16)
    yield Job("stochastic_round, 2^22", x.numel(), ours, {"torch": partial(_rounded_by_torch, x)})

    model = nn.Sequential(*[nn.Linear(1024, 1024) for _ in range(8)])
    peers = {"torch": lambda: [layer.reset_parameters() for layer in model]}
    yield Job(
        "init_, 8 layers of 1024", 8 * 1025 * 1024, partial(opake.torch.init_, model, KEY), peers
    )
    yield _distilbert_step()
