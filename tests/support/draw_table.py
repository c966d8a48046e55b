"""A row for each public distribution, and the generated cases that every backend must pass."""

import math
from dataclasses import dataclass

import numpy as np
from hypothesis import strategies as st

import opake.random
from opake._core import distribution, dtypes
from opake._distributions import PUBLIC
from opake._planning.plan import plan
from opake.exceptions import ConfigurationError
from tests import reference

FLOATS, INTEGERS = list(distribution.FLOATS), list(distribution.INTEGERS)
TYPES = {name: list(each.types) for name, each in PUBLIC.items()}

#: The draws that a hand-tuned kernel makes in each type. A formula's types differ only in storing.
TUNED = [
    name
    for name, each in PUBLIC.items()
    if isinstance(each.record(dtypes.TYPES[each.types[0]]).result, distribution.Transformed)
]
FORMULAS = [name for name in PUBLIC if name not in TUNED]
VECTORS = [name for name, each in PUBLIC.items() if each.is_vector]
TUNED_ROWS = [(draw, dtype) for draw in TUNED for dtype in TYPES[draw]]
TYPED_ROWS = [*TUNED_ROWS, *[(draw, TYPES[draw][0]) for draw in FORMULAS]]
#: With None, each generated case picks a type.
ROWS = [*TUNED_ROWS, *[(draw, None) for draw in FORMULAS]]

seeds = st.integers(0, 2**64 - 1)
secrets = st.binary(min_size=32, max_size=32)
offsets = st.integers(-(2**63), 2**64 - 1)

SECRET = bytes(range(101, 133))


def key_for(seed):
    """The key that one of the reference's seeds stands for."""
    return opake.random.SecretKey(seed) if isinstance(seed, bytes) else opake.random.key(seed)


def assert_same_bits(actual, expected):
    """Compare with a reference result, which holds bfloat16 in float32."""
    actual, expected = np.asarray(actual), np.asarray(expected)
    if actual.dtype.name == "bfloat16" and expected.dtype == np.float32:
        actual = actual.astype(np.float32)
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    unsigned = f"u{actual.itemsize}"
    np.testing.assert_array_equal(actual.view(unsigned), expected.view(unsigned))


def examples(draw):
    """Sets of parameters that reach each of the draw's methods."""
    return PUBLIC[draw].pinned[0].examples


def widest_type(draw):
    return next((name for name in ("float64", "int64") if name in TYPES[draw]), TYPES[draw][0])


def required_parameters(draw):
    """The least that a draw needs."""
    needed = [each.name for each in PUBLIC[draw].parameters if each.default is None]
    if draw in FORMULAS and needed:
        return dict(examples(draw)[0])
    return (
        {"high": 100} if draw == "integers" else {name: examples(draw)[0][name] for name in needed}
    )


def repeated(value, shape):
    """An array full of one value of a parameter, which may be a vector."""
    return np.full((*np.atleast_1d(shape).astype(int), *np.shape(value)), value)


def mixed_parameters(sets, shape, seed=0):
    """Arrays in which each element has one of these sets."""
    picks = np.random.default_rng(seed).integers(len(sets), size=shape)
    return {name: _column([each[name] for each in sets])[picks] for name in sets[0]}


def _column(values):
    if all(isinstance(value, int) for value in values):
        return np.array(values, np.int64 if max(values) < 2**63 else object)
    return np.array(values, float)


def is_valid(draw, dtype, parameters):
    values = [parameters[each.name] for each in PUBLIC[draw].parameters]
    try:
        plan(PUBLIC[draw], values, opake.random.key(0), dtype=dtype)
    except ConfigurationError:
        return False
    return True


@st.composite
def _near_an_example(choose, draw, dtype):
    example = choose(st.sampled_from([e for e in examples(draw) if is_valid(draw, dtype, e)]))
    moved = {
        name: x if isinstance(x, list) else type(x)(x * choose(st.floats(0.25, 4)))
        for name, x in example.items()
    }
    return moved if choose(st.booleans()) and is_valid(draw, dtype, moved) else dict(example)


@st.composite
def scalar_parameters(choose, draw, dtype, allow_defaults=True):
    if draw in FORMULAS:
        return choose(_near_an_example(draw, dtype))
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
    if draw == "bits" or (allow_defaults and choose(st.booleans())):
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
    sets = choose(st.lists(scalar_parameters(draw, dtype, False), min_size=2, max_size=4))
    lengths = [choose(st.sampled_from([n, n, 1])) for n in shape]
    lengths = lengths[choose(st.integers(0, max(len(shape) - 1, 0))) :]
    return mixed_parameters(sets, lengths, choose(st.integers(0, 99)))


@st.composite
def _shapes(choose):
    """Never empty, and mostly past one batch of either kind, in long rows or in short ones."""
    size = choose(st.sampled_from([4500, 2500, 5000, 900, 40, 1]))
    lengths = choose(st.lists(st.integers(1, 9), max_size=2))
    if size > 1:
        long = max(size // math.prod(lengths), 1) + choose(st.integers(0, 9))
        lengths.insert(choose(st.sampled_from([2, 2, 0])), long)
    return tuple(lengths)


@st.composite
def _slices(choose, length):
    """Most of an axis, in either direction."""
    start, stop = choose(st.integers(0, length // 4)), length - choose(st.integers(0, length // 4))
    step = choose(st.sampled_from([1, 1, 1, 2, -1, -3]))
    return (
        slice(start, stop, step)
        if step > 0
        else slice(stop - 1, start - 1 if start else None, step)
    )


@st.composite
def _far_regions(choose):
    """Small parts of a huge array, some across a carry in the block number."""
    carry = st.sampled_from([2**33, 2**34, 3 * 2**34]).flatmap(lambda n: st.integers(n - 900, n))
    start, step = choose(carry | st.integers(0, 2**50)), choose(st.sampled_from([1, 1, 1, 2, 7]))
    return (3, 2**51), (
        choose(_slices(3)),
        slice(start, start + choose(st.sampled_from([2100, 1000, 1801, 30, 1])), step),
    )


@dataclass
class Case:
    draw: str
    dtype: str
    seed: int | bytes
    shape: tuple
    offset: object
    region: object
    parameters: dict

    def run(self, **options):
        function = getattr(opake.random, self.draw)
        place = {"dtype": self.dtype, "offset": self.offset, "region": self.region}
        return function(key_for(self.seed), self.shape, **place, **self.parameters, **options)

    def indices(self):
        index = np.zeros((), np.uint64)
        for axis, part in enumerate(self.region or [slice(None)] * len(self.shape)):
            picked = np.array(range(self.shape[axis])[part], np.uint64)
            index = np.add.outer(index, picked * math.prod(self.shape[axis + 1 :]))
        return np.asarray(index)

    def result_shape(self):
        return np.shape(self.offset) + self.indices().shape + self.classes()

    def classes(self):
        vector = (
            self.parameters[PUBLIC[self.draw].parameters[-1].name] if self.draw in VECTORS else 0
        )
        return np.shape(vector)[-1:]

    def expected(self):
        index, offset = self.indices(), reference.u64(self.offset)
        offset = offset.reshape(offset.shape + (1,) * index.ndim)
        return getattr(reference, self.draw)(
            self.seed, offset, index, self.dtype, **self.parameters
        )


@st.composite
def cases(choose, draw, dtype, keys=seeds):
    dtype = dtype or choose(st.sampled_from([widest_type(draw)] * 2 + TYPES[draw]))
    shape, region = choose(_shapes()), None
    kind = choose(st.sampled_from(["whole", "whole", "region", "far"]))
    if kind == "region":
        region = tuple(choose(_slices(n)) for n in shape)
    elif kind == "far":
        shape, region = choose(_far_regions())
    offset = choose(offsets | st.lists(seeds, min_size=1, max_size=3).map(reference.u64))
    case = Case(draw, dtype, choose(keys), shape, offset, region, {})
    arrays = array_parameters(draw, dtype, np.shape(offset) + case.indices().shape)
    case.parameters = choose(arrays | scalar_parameters(draw, dtype))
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
