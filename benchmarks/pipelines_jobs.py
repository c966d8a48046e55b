"""Ids, choices for each row, and the samplers of opake.data."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pyarrow
import torch
from torch.utils.data import WeightedRandomSampler

from benchmarks.timing import Job
from opake.data import EpochSampler, MixtureSampler, WeightedSampler
from opake.random import choice, fold_in, key, offsets

KEY, ROWS, FOLDED = key(42), 10**6, 10**4


def resumed(sampler: Any) -> int:
    sampler.seek(3, 10**12)
    return next(iter(sampler))


def jobs() -> Iterator[Job]:
    torch.set_num_threads(1)
    rng, names = np.random.default_rng(0), [f"user-{n}" for n in range(ROWS)]
    yield Job("offsets of integers", ROWS, partial(offsets, np.arange(ROWS)), {}, budget=10)
    loop = {"fold_in": lambda: [fold_in(KEY, name).seed for name in names[:FOLDED]]}
    columns = {"Arrow": pyarrow.array(names), "NumPy": np.array(names), "a list": names}
    for container, column in columns.items():
        targets = {} if column is names else {"fold_in": 20}
        name = f"offsets of strings in {container}"
        yield Job(name, ROWS, partial(offsets, column), loop, targets, peer_count=FOLDED)

    rows, ids = rng.random((ROWS, 4)), offsets(np.arange(ROWS))

    def by_sums() -> object:
        sums = rows.cumsum(1)
        return (sums <= rng.random((ROWS, 1)) * sums[:, -1:]).sum(1)

    ours = partial(choice, KEY, 4, weights=rows, offset=ids)
    yield Job("one of 4 classes for each id", ROWS, ours, {"NumPy": by_sums}, budget=57.8)

    weights = torch.from_numpy(rng.random(10**7))
    yield Job(
        "WeightedSampler: 10^7 items, 10^5 drawn",
        1,
        lambda: list(WeightedSampler(weights, 10**5, key=KEY)),
        {"torch": lambda: list(WeightedRandomSampler(weights, 10**5))},
        {"torch": 1.5},
    )
    samplers = [
        EpochSampler(range(10**13), key=KEY),
        WeightedSampler(weights, 10**13, key=KEY),
        MixtureSampler([10**n for n in range(2, 10)], rng.random(8), 10**13, key=KEY),
    ]
    for sampler in samplers:
        name = f"resuming {type(sampler).__name__} at 10^12"
        yield Job(name, 1, partial(resumed, sampler), {}, budget=5e6)
    mixture = MixtureSampler([10**n for n in range(2, 10)], rng.random(8), 2**14, key=KEY)
    yield Job("MixtureSampler, 8 sources", len(mixture), partial(list, mixture), {})
