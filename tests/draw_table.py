"""One row for each draw and type, and the generated cases that every backend must pass."""

import math
from dataclasses import dataclass

import numpy as np
from hypothesis import strategies as st

import opake.random
from tests import reference

FLOATS = ["float32", "float64", "float16", "bfloat16"]
INTEGERS = ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"]
TYPES = {
    "bits": ["uint32", "uint64", "int32", "int64"],
    "uniform": FLOATS,
    "normal": FLOATS,
    "exponential": FLOATS,
    "integers": INTEGERS,
    "bernoulli": ["bool", "uint8", "int16", "int32", "int64", *FLOATS],
}
ROWS = [(draw, dtype) for draw, dtypes in TYPES.items() for dtype in dtypes]

seeds = st.integers(0, 2**64 - 1)
offsets = st.integers(-(2**63), 2**64 - 1)


def assert_same_bits(actual, expected):
    """Compare with a reference result, which holds bfloat16 in float32."""
    actual, expected = np.asarray(actual), np.asarray(expected)
    if actual.dtype.name == "bfloat16" and expected.dtype == np.float32:
        actual = actual.astype(np.float32)
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    unsigned = f"u{actual.itemsize}"
    np.testing.assert_array_equal(actual.view(unsigned), expected.view(unsigned))


def plain_parameters(draw):
    """The least that a draw needs."""
    return {"integers": {"high": 100}, "bernoulli": {"p": 0.3}}.get(draw, {})


@st.composite
def scalar_parameters(choose, draw, dtype):
    reals, scales = st.floats(-1000, 1000), st.floats(0, 1000)
    if draw == "integers":
        limits = np.iinfo(dtype)
        full = limits.max - limits.min + 1
        # Spans just past a half or at three quarters of a word are rejected most often.
        edges = [1, 2, 2**31 + 1, 3 * 2**30, 2**32 - 1, 2**32, 2**32 + 1, 2**63 + 1, 2**64]
        span = min(choose(st.sampled_from(edges) | st.integers(1, full)), full)
        low = choose(st.integers(limits.min, limits.max + 1 - span))
        return {"low": low, "high": low + span}
    if draw == "bernoulli":
        return {"p": choose(st.floats(0, 1))}
    if draw == "bits" or choose(st.booleans()):
        return {}
    if draw == "uniform":
        low, high = sorted([choose(reals), choose(reals)])
        return {"low": low, "high": high}
    if draw == "normal":
        return {"mean": choose(reals), "std": choose(scales)}
    return {"scale": choose(scales)}


@st.composite
def array_parameters(choose, draw, dtype, shape):
    """A few valid sets of scalars, scattered over a shape that broadcasts to `shape`."""
    sets = choose(st.lists(scalar_parameters(draw, dtype), min_size=1, max_size=3))
    sets = [scalars for scalars in sets if scalars]
    if not sets:
        return {}
    lengths = [choose(st.sampled_from([n, 1])) for n in shape][choose(st.integers(0, len(shape))) :]
    picks = np.random.default_rng(choose(st.integers(0, 99))).integers(len(sets), size=lengths)
    kind = object if draw == "integers" else float
    return {name: np.array([s[name] for s in sets], kind)[picks] for name in sets[0]}


@st.composite
def _shapes(choose):
    short = st.lists(st.integers(0, 9), max_size=3)
    return (*choose(short), *choose(st.lists(st.integers(0, 1700), max_size=1)))[-3:]


@st.composite
def _far_regions(choose):
    """Small parts of a huge array, some across a carry in the block number."""
    carry = st.sampled_from([2**33, 2**34, 3 * 2**34]).flatmap(lambda n: st.integers(n - 900, n))
    start, step = choose(carry | st.integers(0, 2**50)), choose(st.sampled_from([1, 1, 1, 2, 7]))
    return (3, 2**52), (
        choose(st.slices(3)),
        slice(start, start + choose(st.integers(0, 2000)), step),
    )


@dataclass
class Case:
    draw: str
    dtype: str
    seed: int
    shape: tuple
    offset: object
    region: object
    parameters: dict

    def run(self, **options):
        function = getattr(opake.random, self.draw)
        place = {"dtype": self.dtype, "offset": self.offset, "region": self.region}
        return function(
            opake.random.key(self.seed), self.shape, **place, **self.parameters, **options
        )

    def indices(self):
        index = np.zeros((), np.uint64)
        for axis, part in enumerate(self.region or [slice(None)] * len(self.shape)):
            picked = np.array(range(self.shape[axis])[part], np.uint64)
            index = np.add.outer(index, picked * math.prod(self.shape[axis + 1 :]))
        return np.asarray(index)

    def result_shape(self):
        return np.shape(self.offset) + self.indices().shape

    def expected(self):
        index, offset = self.indices(), reference.u64(self.offset)
        offset = offset.reshape(offset.shape + (1,) * index.ndim)
        return getattr(reference, self.draw)(
            self.seed, offset, index, self.dtype, **self.parameters
        )


@st.composite
def cases(choose, draw, dtype):
    shape, region = choose(_shapes()), None
    kind = choose(st.sampled_from(["whole", "whole", "region", "far"]))
    if kind == "region":
        region = tuple(choose(st.slices(n)) for n in shape)
    elif kind == "far":
        shape, region = choose(_far_regions())
    offset = choose(offsets | st.lists(seeds, max_size=4).map(reference.u64))
    case = Case(draw, dtype, choose(seeds), shape, offset, region, {})
    arrays = array_parameters(draw, dtype, case.result_shape())
    case.parameters = choose(scalar_parameters(draw, dtype) | arrays)
    return case


@dataclass
class Layout:
    """Where an array's elements lie in a buffer of bytes."""

    buffer_size: int
    start: int
    strides: tuple

    def view(self, buffer, shape, dtype):
        return np.ndarray(shape, dtype, buffer, self.start, self.strides)


@st.composite
def layouts(choose, shape, itemsize):
    """Transposed, padded, reversed and unaligned layouts, with room on both sides."""
    strides, start, extent = [0] * len(shape), 64 + choose(st.integers(0, 16)), itemsize
    for axis in choose(st.permutations(range(len(shape))[::-1])):
        stride = extent + choose(st.sampled_from([0, 0, 1, itemsize]))
        extent = stride * max(shape[axis], 1)
        backwards = choose(st.booleans())
        strides[axis] = -stride if backwards else stride
        start += backwards * (extent - stride)
    return Layout(extent + 1024, start, tuple(strides))
