"""A first look at opake: `make demo`."""

import timeit
from collections.abc import Callable
from functools import partial

import numpy as np

import opake
from opake.random import fold_in, gamma, key, normal, uniform

rng = np.random.Generator(opake.Philox4x32(42))
print("NumPy's Generator on Philox4x32(42):", rng.random(3))

step_key = fold_in(key(42), "demo.noise", 7)
print("A keyed draw:                       ", normal(step_key, 3))

whole = normal(step_key, (2048, 2048))
part = normal(step_key, (2048, 2048), region=np.s_[7:9, :64])
print("A region has the whole draw's bits: ", np.array_equal(part, whole[7:9, :64]))

for threads in (3, 1):
    opake.set_num_threads(threads)
    same = np.array_equal(normal(step_key, (2048, 2048)), whole)
    print(f"The same bits on {threads} thread(s):        {same}")

COUNT = 2**20
numpy_rng = np.random.default_rng(42)
JOBS = {
    "uniform float32": (uniform, numpy_rng.random, np.float32),
    "uniform float64": (uniform, numpy_rng.random, np.float64),
    "normal float32": (normal, numpy_rng.standard_normal, np.float32),
    "normal float64": (normal, numpy_rng.standard_normal, np.float64),
    "gamma(2.5) float64": (
        partial(gamma, a=2.5),
        partial(numpy_rng.standard_gamma, 2.5),
        np.float64,
    ),
    "gamma(0.3) float64": (
        partial(gamma, a=0.3),
        partial(numpy_rng.standard_gamma, 0.3),
        np.float64,
    ),
}


def nanoseconds(draw: Callable[..., object], *arguments: object, dtype: type) -> float:
    times = timeit.repeat(lambda: draw(*arguments, COUNT, dtype=dtype), number=1, repeat=15)
    return min(times) / COUNT * 1e9


print(f"\n{'ns an element, one core':<24}{'opake':>8}{'NumPy':>8}")
for name, (keyed_draw, numpy_draw, dtype) in JOBS.items():
    ours = nanoseconds(keyed_draw, step_key, dtype=dtype)
    theirs = nanoseconds(numpy_draw, dtype=dtype)
    print(f"{name:<24}{ours:8.2f}{theirs:8.2f}{theirs / ours:7.1f}x")
