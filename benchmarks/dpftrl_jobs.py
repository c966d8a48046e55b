"""The samplers of DP-FTRL and correlated noise, beside jax_privacy and torch."""

import itertools
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial

import numpy as np
import torch
from jax_privacy import batch_selection

from benchmarks.timing import Job
from benchmarks.training_jobs import resnet50_shapes
from opake.dpftrl import noise
from opake.dpftrl.sampling import BallsInBinsSampler, BMinSepSampler, CyclicPoissonSampler
from opake.dpsgd.sampling import KOutOfTSampler
from opake.random import key, secret_key

KEY, BATCH, BANDS, STEPS = key(42), 4000, 16, 100


def _single_steps() -> Iterator[Job]:
    data, bins = range(10**9), 10**9 // BATCH
    k_of_t = partial(KOutOfTSampler, data, k=4, t=4 * bins, key=KEY)
    for name, sampler, budget in [
        ("balls in bins", BallsInBinsSampler(data, bins, key=KEY), 2e6),
        ("cyclic Poisson", CyclicPoissonSampler(data, BANDS / bins, BANDS, key=KEY), 2e6),
        ("4 of t by blocks", k_of_t(allocation="block"), 2e6),
        ("4 of t in total", k_of_t(allocation="total"), 30e6),
    ]:
        steps = (7919 * n % (4 * bins) for n in itertools.count())
        ours = partial(lambda sampler, steps: sampler.batch(next(steps)), sampler, steps)
        yield Job(f"{name}, any step of 10^9", 1, ours, {}, budget=budget)
    ours = iter(BMinSepSampler(data, BANDS, 1 / bins, key=KEY, start_step=1000))
    yield Job("b-min-sep, next step of 10^9", 1, partial(next, ours), {}, budget=5e6)


def _run(make: Callable[[], Iterable[object]]) -> None:
    deque(make(), maxlen=0)


def _whole_runs() -> Iterator[Job]:
    size, bins = 10**7, 10**7 // BATCH
    independent = batch_selection.PartitionType.INDEPENDENT
    for name, ours, theirs in [
        (
            "balls in bins",
            partial(BallsInBinsSampler, range(size), bins, STEPS),
            batch_selection.BallsInBinsSampling(STEPS, bins),
        ),
        (
            "cyclic Poisson",
            partial(CyclicPoissonSampler, range(size), BANDS / bins, BANDS, STEPS),
            batch_selection.CyclicPoissonSampling(BANDS / bins, STEPS, None, BANDS, independent),
        ),
        (
            "b-min-sep",
            partial(BMinSepSampler, range(size), BANDS, 1 / bins, STEPS),
            batch_selection.BMinSepSampling(1 / bins, STEPS, BANDS),
        ),
    ]:
        peers = {"jax_privacy": partial(_run, partial(theirs.batch_iterator, size, 0))}
        run = partial(_run, partial(ours, key=KEY))
        yield Job(f"{name}, 100 steps of 10^7", 1, run, peers, {"jax_privacy": 10})
        if name == "balls in bins":
            yield Job(
                "the same under a secret key",
                1,
                partial(_run, partial(ours, key=secret_key())),
                peers,
            )


def _buffered(grads: list[torch.Tensor], strategy: noise.Strategy) -> Callable[[], None]:
    """What other libraries do: keep the past, and reuse its oldest copy for the new normals."""
    weights = strategy.numbers
    pasts = [deque(torch.zeros_like(grad) for _ in weights) for grad in grads]

    def step() -> None:
        for grad, past in zip(grads, pasts, strict=True):
            past.rotate()
            fresh = past[0].normal_()
            for weight, held in list(zip(weights, past, strict=True))[1:]:
                if strategy.form == "inverse":
                    grad.add_(held, alpha=weight)
                else:
                    fresh.add_(held, alpha=-weight)
            grad.add_(fresh)

    return step


def jobs() -> Iterator[Job]:
    yield from _single_steps()
    yield from _whole_runs()
    torch.set_num_threads(1)
    grads = [torch.ones(shape) for shape in resnet50_shapes()]
    for name, targets in ("bisr", {"torch": 1}), ("bsr", {}):
        strategy = getattr(noise, f"{name}_strategy")(4)
        noise_fn, state = noise.mf_gaussian_noise(strategy, noise_multiplier=1, max_norm=1, key=KEY)
        for _ in range(3):
            _, state = noise_fn(grads, state, inplace=True)
        ours, count = (
            partial(noise_fn, grads, state, inplace=True),
            sum(map(np.prod, resnet50_shapes())),
        )
        peers = {"torch": _buffered(grads, strategy)}
        yield Job(f"{name}_strategy(4), ResNet-50 in place", int(count), ours, peers, targets)
