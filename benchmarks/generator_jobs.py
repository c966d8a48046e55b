"""opake.default_rng beside NumPy's, on the same calls."""

from collections.abc import Iterator
from functools import partial

import numpy as np

import opake
from benchmarks.timing import Job, on_each_isa

COUNT = 2**20
WORDS = dict.fromkeys(["random", "uniform", "standard_normal", "normal", "lognormal"], 2)
WORDS |= dict.fromkeys(["random float32", "standard_normal float32", "integers(0, 1000)"], 1)


def _same_call(name: str, count: int, target: float | None, method: str, *arguments: object) -> Job:
    ours = on_each_isa(lambda: partial(getattr(opake.default_rng(0), method), *arguments))
    numpys = partial(getattr(np.random.default_rng(0), method), *arguments)
    targets = {"NumPy": target} if target else {}
    words = WORDS.get(name) if count > 1 else None
    return Job(f"rng.{name}", count, ours, {"NumPy": numpys}, targets, words=words)


def jobs() -> Iterator[Job]:
    yield _same_call("random", COUNT, 2.3, "random", COUNT)
    yield _same_call("random float32", COUNT, 4.5, "random", COUNT, np.float32)
    yield _same_call("uniform", COUNT, 2.3, "uniform", -1, 2, COUNT)
    yield _same_call("standard_normal", COUNT, 4.5, "standard_normal", COUNT)
    yield _same_call("standard_normal float32", COUNT, 9, "standard_normal", COUNT, np.float32)
    yield _same_call("normal", COUNT, 4.5, "normal", 1, 2, COUNT)
    yield _same_call("lognormal", COUNT, None, "lognormal", 1, 2, COUNT)
    yield _same_call("integers(0, 1000)", COUNT, 3, "integers", 0, 1000, COUNT)
    yield _same_call("integers(0, 200) uint8", COUNT, None, "integers", 0, 200, COUNT, np.uint8)
    yield _same_call("bytes", COUNT, None, "bytes", COUNT)
    yield _same_call("permutation", COUNT, 2, "permutation", COUNT)
    yield _same_call("shuffle", COUNT, 2, "shuffle", np.arange(COUNT))
    for size in (None, 16):
        yield _same_call(f"random({size or ''})", 1, 1, "random", size)
        yield _same_call(f"standard_normal({size or ''})", 1, 1, "standard_normal", size)
        suffix = f", {size})" if size else ")"
        yield _same_call(f"uniform(-1, 2{suffix}", 1, 1, "uniform", -1, 2, size)
        yield _same_call(f"normal(1, 2{suffix}", 1, 1, "normal", 1, 2, size)
        yield _same_call(f"exponential(2{suffix}", 1, 1, "exponential", 2, size)
        yield _same_call(f"integers(0, 1000{suffix}", 1, 1, "integers", 0, 1000, size)
    eight = np.linspace(1, 2, 8)
    yield _same_call("normal(8 means, 8 scales)", 1, 1, "normal", eight, eight)
    yield _same_call("uniform(8 lows, 8 highs)", 1, 1, "uniform", eight, eight + 1)
    yield _same_call("exponential(8 scales)", 1, 1, "exponential", eight)
    for name, dtype in (('"f4"', "f4"), ("float", float), ('"float64"', "float64")):
        yield _same_call(f"random(3, {name})", 1, 1, "random", 3, dtype)
    yield _same_call("gamma", COUNT, 0.95, "gamma", 2, 1, COUNT)
    yield _same_call("poisson", COUNT, 0.95, "poisson", 5, COUNT)
    yield _same_call("binomial", COUNT, 0.95, "binomial", 20, 0.3, COUNT)

    ours = on_each_isa(lambda: partial(np.random.Generator(opake.Philox4x32(0)).random, COUNT))
    peers = {"NumPy Philox": partial(np.random.Generator(np.random.Philox(0)).random, COUNT)}
    yield Job("NumPy's Generator(Philox4x32).random", COUNT, ours, peers, {"NumPy Philox": 1.5})
