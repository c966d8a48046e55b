"""Keyed draws beside NumPy, torch, JAX, randomgen, randompack and mkl_random."""

import itertools
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import jax
import numpy as np
import randomgen
import torch

from benchmarks import mkl, pack
from benchmarks.timing import Call, Job
from opake.random import bernoulli, exponential, fold_in, gamma, integers, key, normal, uniform

COUNT = 2**20
KEY = key(42)


def _jax(draw: Callable[..., Any], *arguments: object, dtype: str) -> dict[str, Call]:
    compiled = jax.jit(lambda jax_key: draw(jax_key, (COUNT,), *arguments, dtype=dtype))
    keys = {impl: jax.random.key(0, impl=impl) for impl in ("threefry2x32", "philox4x32", "rbg")}
    return {impl: lambda own=own: compiled(own).block_until_ready() for impl, own in keys.items()}


def _and_beside_mkls_philox(job: Job) -> Iterator[Job]:
    yield job
    if "mkl_random" in job.peers:
        ways = {way: call for way, call in job.peers["mkl_random"].items() if mkl.PHILOX in way}
        yield Job(f"{job.name}, Philox in both", job.count, job.ours, {"mkl_random": ways})


def _numpy_and_randomgen(method: str, **options: object) -> dict[str, Any]:
    philox = np.random.Generator(randomgen.Philox(0, number=4, width=32))
    return {
        name: partial(getattr(rng, method), size=COUNT, **options)
        for name, rng in (("NumPy", np.random.default_rng(0)), ("randomgen", philox))
    }


def _tensor(dtype: str) -> torch.Tensor:
    return torch.zeros(COUNT, dtype=getattr(torch, dtype))


def _float_job(
    draw: Callable[..., Any], numpy_name: str, dtype: str, targets: dict[str, float]
) -> Job:
    name = draw.__name__
    peers = _numpy_and_randomgen(numpy_name, dtype=dtype) if dtype[-2:] != "16" else {}
    peers["torch"] = getattr(_tensor(dtype), f"{name}_")
    peers["JAX"] = _jax(getattr(jax.random, name), dtype=dtype)
    if dtype[-2:] != "16":
        peers |= pack.peer(numpy_name, size=COUNT, dtype=dtype)
    if dtype == "float64":
        peers |= mkl.peer("random_sample" if draw is uniform else numpy_name, size=COUNT)
    ours, words = partial(draw, KEY, COUNT, dtype=dtype), 2 if dtype == "float64" else 1
    return Job(f"{name} {dtype}", COUNT, ours, peers, targets, words=words)


def distributions() -> Iterator[Job]:
    jax.config.update("jax_enable_x64", True)
    yield _float_job(uniform, "random", "float32", {"NumPy": 5, "fastest": 6.5})
    yield _float_job(uniform, "random", "float64", {"NumPy": 2.5, "mkl_random": 1.3})
    yield _float_job(normal, "standard_normal", "float32", {"torch": 4, "fastest": 5})
    yield _float_job(normal, "standard_normal", "float64", {"NumPy": 5, "mkl_random": 1.3})
    yield _float_job(exponential, "standard_exponential", "float32", {})
    yield _float_job(
        exponential, "standard_exponential", "float64", {"NumPy": 2, "mkl_random": 1.3}
    )
    for dtype in ("float16", "bfloat16"):
        yield _float_job(uniform, "random", dtype, {})
        yield _float_job(normal, "standard_normal", dtype, {})

    peers = _numpy_and_randomgen("integers", low=1000)
    peers |= mkl.peer("randint", low=1000, dtype=np.int64, size=COUNT)
    peers |= pack.calls("int", 0, 999, size=COUNT, dtype="int64")
    peers["torch"] = partial(_tensor("int64").random_, 1000)
    peers["JAX"] = _jax(jax.random.randint, 0, 1000, dtype="int64")
    ours = partial(integers, KEY, COUNT, high=1000)
    yield Job("int64 below 1000", COUNT, ours, peers, {"NumPy": 4}, words=1)

    rng = np.random.default_rng(0)
    peers = {
        "NumPy": lambda: rng.random(COUNT, np.float32) < 0.3,
        "torch": partial(_tensor("bool").bernoulli_, 0.3),
    }
    yield Job("bernoulli", COUNT, partial(bernoulli, KEY, COUNT, p=0.3), peers, words=1)

    for a, targets in ((2.5, {"NumPy": 4, "mkl_random": 2}), (0.3, {"NumPy": 4})):
        peers = {"NumPy": partial(rng.standard_gamma, a, COUNT)}
        peers |= mkl.peer("standard_gamma", shape=a, size=COUNT)
        peers |= pack.peer("standard_gamma", a, size=COUNT)
        ours = partial(gamma, KEY, COUNT, a=a, dtype="float64")
        yield Job(f"gamma({a}) float64", COUNT, ours, peers, targets, words=4 if a < 1 else 2)


def shapes() -> Iterator[Job]:
    peers = {"NumPy": partial(np.random.default_rng(0).standard_normal, 4)}
    yield Job("normal(k, 4)", 1, partial(normal, KEY, 4), peers, {"NumPy": 0.7})
    steps = itertools.count()
    yield Job(
        "normal(fold_in(k, step), 16)",
        1,
        lambda: normal(fold_in(KEY, next(steps)), 16),
        {"NumPy": lambda: np.random.default_rng(next(steps)).standard_normal(16)},
        {"NumPy": 2},
    )
    for draw in (uniform, normal):
        name, count = draw.__name__, 4096 * 64
        flat, half = {"flat draw": partial(draw, KEY, count)}, {"flat draw": 0.5}
        rows = partial(draw, KEY, 64, offset=np.arange(4096))
        yield Job(f"{name}, 4,096 offsets x 64", count, rows, flat, half, words=1)
        region = partial(draw, KEY, (10**6, 10**6), region=np.s_[:1024, 1000:1256])
        yield Job(f"{name}, region with rows of 256", count, region, flat, half, words=1)

    layouts = {
        "every other element": _tensor("float32").repeat(2)[::2],
        "transposed": _tensor("float32").view(1024, 1024).T,
        "rows of 3 in 4": _tensor("float32").view(-1, 4)[:, :3],
    }
    for name, out in layouts.items():
        peers = {"torch": out.normal_, "flat draw": partial(normal, KEY, out.numel())}
        yield Job(f"normal, out {name}", out.numel(), partial(normal, KEY, out=out), peers)

    for name, out in (("new array", None), ("out=", np.ones(2**24, np.float32))):
        large = partial(normal, KEY, 2**24, out=out)
        peers, targets = {"one thread": large}, {"one thread": 1.7}
        yield Job(f"normal, 2^24, two threads, {name}", 2**24, large, peers, targets, threads=2)


def jobs() -> Iterator[Job]:
    for job in distributions():
        yield from _and_beside_mkls_philox(job)
    yield from shapes()
