"""Tokens, choices and epochs."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import torch
from torch.utils.data import DistributedSampler

from benchmarks.timing import Job
from opake.data import EpochSampler
from opake.random import WeightedTable, choice, key, sample_logits

KEY = key(42)


def _multinomial(logits: torch.Tensor) -> torch.Tensor:
    return torch.multinomial(logits.softmax(-1, dtype=torch.float32), 1)


def _sorted_top_p(logits: torch.Tensor, top_p: float) -> torch.Tensor:
    ordered, classes = logits.sort(descending=True)
    chances = ordered.softmax(-1)
    chances.masked_fill_(chances.cumsum(-1) - chances >= top_p, 0)
    return classes.gather(-1, torch.multinomial(chances, 1))


def _top_k(logits: torch.Tensor, top_k: int) -> torch.Tensor:
    largest, classes = logits.topk(top_k)
    return classes.gather(-1, _multinomial(largest))


def jobs() -> Iterator[Job]:
    torch.set_num_threads(1)
    rng = np.random.default_rng(0)
    logits = torch.from_numpy(3 * rng.standard_normal((32, 128_000), np.float32))
    halves = logits.bfloat16()
    sample, count = partial(sample_logits, KEY, offset=np.arange(32)), logits.numel()
    for name, ours, theirs, targets in [
        ("32 x 128,000", partial(sample, logits), partial(_multinomial, logits), {"torch": 8}),
        ("bfloat16", partial(sample, halves), partial(_multinomial, halves), {"torch": 8}),
        (
            "top_p=0.9",
            partial(sample, logits, top_p=0.9),
            partial(_sorted_top_p, logits, 0.9),
            {"torch": 8},
        ),
        ("top_k=50", partial(sample, logits, top_k=50), partial(_top_k, logits, 50), {}),
    ]:
        yield Job(f"sample_logits, {name}", count, ours, {"torch": theirs}, targets)

    row = rng.standard_normal(256_000, np.float32)
    ours = partial(sample_logits, KEY, row, top_k=128_000)
    peers = {"NumPy": partial(np.partition, row, 128_000)}
    yield Job("sample_logits, top 128,000 of 256,000", len(row), ours, peers)

    weights = rng.exponential(size=10**6)
    ours = partial(WeightedTable(weights).sample, KEY, 5120)
    peers = {"torch": partial(torch.multinomial, torch.from_numpy(weights).float(), 5120, True)}
    yield Job("WeightedTable, 5,120 of 10^6", 5120, ours, peers, {"torch": 20})
    ours = partial(choice, KEY, 10**9, 5120, replace=False)
    peers = {"NumPy": partial(rng.choice, 10**9, 5120, replace=False)}
    yield Job("choice, 5,120 distinct of 10^9", 5120, ours, peers)

    data = range(10**6)
    ours = partial(list, EpochSampler(data, key=KEY, world_size=8))
    peers = {"torch": partial(list, DistributedSampler(data, 8, 0))}
    yield Job("EpochSampler, 10^6 on 8 ranks", len(data) // 8, ours, peers)
