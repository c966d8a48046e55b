"""A first look at opake: `make demo`."""

import timeit
from functools import partial

import numpy as np

import opake
from opake.random import fold_in, key, normal

rng = opake.default_rng(42)
print("Counts with gamma-distributed means:", rng.poisson(rng.gamma(2.5, 4.0, size=8)))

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
CALLS = {
    "random(float32)": lambda rng: rng.random(COUNT, np.float32),
    "standard_normal()": lambda rng: rng.standard_normal(COUNT),
    "gamma(2.5)": lambda rng: rng.gamma(2.5, size=COUNT),
    "gamma(0.3)": lambda rng: rng.gamma(0.3, size=COUNT),
    "poisson(10)": lambda rng: rng.poisson(10, COUNT),
    "binomial(1000, 0.3)": lambda rng: rng.binomial(1000, 0.3, COUNT),
}

print(f"\n{'ns an element, one core':<24}{'opake':>8}{'NumPy':>8}")
for name, call in CALLS.items():
    ours, theirs = (
        min(timeit.repeat(partial(call, each), number=1, repeat=9)) / COUNT * 1e9
        for each in (rng, np.random.default_rng(42))
    )
    print(f"{name:<24}{ours:8.2f}{theirs:8.2f}{theirs / ours:7.1f}x")
