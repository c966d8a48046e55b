"""float32 normals from 1 to 2^28 elements, to show any cliff."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import torch

import opake
from benchmarks.timing import ISAS, Job, measure
from opake.random import key, normal


def sweep() -> Iterator[dict[str, float]]:
    ours, numpys = opake.default_rng(0), np.random.default_rng(0)
    for size in (2**power for power in range(0, 29, 2)):
        out = np.ones(size, np.float32)
        rivals = {
            "opake, out=": partial(normal, key(0), out=out),
            "opake.Generator": partial(ours.standard_normal, size, np.float32),
            "NumPy": partial(numpys.standard_normal, size, np.float32),
            "torch.randn": partial(torch.randn, size),
        }
        job = Job("", size, {ISAS[0]: partial(normal, key(0), size)}, rivals)
        best = measure(job, rounds=9 if size < 2**24 else 3)
        yield {"size": size, "opake": best["opake"][ISAS[0]], **best["peers"]}
