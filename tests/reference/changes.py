"""docs/spec/torch.md. Values come in the working type, and go in the working type."""

import math

import numpy as np

from tests.reference.stream import word


@np.errstate(all="ignore")
def dropout(seed, offset, index, values, p):
    kept = word(seed, offset, index) < math.floor((1 - p) * 2**32)
    return values * np.where(kept, np.divide(1, 1 - p), 0).astype(values.dtype)


@np.errstate(all="ignore")
def stochastic_round(seed, offset, index, values, dtype):
    digits, lowest = {"float16": (11, -24), "bfloat16": (8, -133)}[dtype]
    size = abs(values.astype(float))
    step = np.ldexp(1.0, np.maximum(np.frexp(size)[1] - digits, lowest))
    below = np.floor(size / step)
    goes_up = (word(seed, offset, index) >> 8) / 2**24 < size / step - below
    return np.copysign((below + goes_up) * step, values).astype(np.float32)


DRAWS = {"dropout": dropout, "stochastic_round": stochastic_round}
