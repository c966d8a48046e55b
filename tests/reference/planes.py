"""What the draws on planes share: an element's pairs, the elementary functions, and storing."""

import functools
import math
from dataclasses import dataclass, replace

import numpy as np

from tests.reference import stream
from tests.reference.stream import COEFFICIENTS, polynomial


@dataclass(frozen=True)
class Pairs:
    """The numbered pairs of some elements. Indexing picks among the elements."""

    seed: int
    offset: np.ndarray
    index: np.ndarray
    plane: int = 0
    step: int = 1

    def __call__(self, number):
        plane = self.plane + number * self.step
        assert plane < 256
        words = stream.block(self.seed, self.offset, self.index // 2 + np.uint64(plane << 56))
        return np.where(self.index % 2, words[2] << 32 | words[3], words[0] << 32 | words[1])

    def __getitem__(self, picked):
        return replace(self, offset=self.offset[picked], index=self.index[picked])

    def after(self, count):
        return replace(self, plane=self.plane + count * self.step)

    def part(self, number, count):
        return replace(self.after(number), step=self.step * count)


def stored(values, dtype):
    if values.dtype.kind == "f":
        return values if dtype == "float64" else stream.round_to(values.astype("f4"), dtype)
    if values.dtype.kind == "u":
        values = np.minimum(values, np.uint64(np.iinfo(dtype).max))
    return values.astype(dtype)


def draws(default_type, integers=(), **defaults):
    """Makes a draw of a function of `Pairs` and flat parameters. Counts come back as uint64."""

    def decorate(formula):
        @functools.wraps(formula)
        @np.errstate(all="ignore")
        def draw(seed, offset, index, dtype=default_type, **given):
            parameters = {
                name: np.asarray(value).astype(np.int64 if name in integers else np.float64)
                for name, value in (defaults | given).items()
            }
            arrays = np.broadcast_arrays(
                stream.u64(offset), stream.u64(index), *parameters.values()
            )
            offset, index, *flat = (array.ravel() for array in arrays)
            named = dict(zip(parameters, flat, strict=True))
            values = formula(Pairs(seed, offset, index), dtype, **named)
            return stored(values, dtype).reshape(arrays[0].shape)

        return draw

    return decorate


def first_accepted(attempt, otherwise, attempts):
    """`attempt(number, left)` gives what it accepts, and the values, for the elements left."""
    values, left = otherwise.copy(), np.arange(len(otherwise))
    for number in range(attempts):
        if left.size:
            accepted, candidates = attempt(number, left)
            values[left[accepted]] = candidates[accepted]
            left = left[~accepted]
    return values


def unit(pair):
    return np.minimum(stream.open_unit64(pair >> 32, pair & stream.LOW), 1 - 2.0**-53)


def split_exponent(x):
    m, e = np.frexp(x)
    small = m < math.sqrt(0.5)
    return np.where(small, m + m, m), (e - small).astype(float)


def _excess(s):
    return s * (s * s) * polynomial("ATANH_64", s * s)


def logarithm(s, e):
    return 2 * ((s + _excess(s)) + e * COEFFICIENTS["HALF_LN2_64"][0])


def ln(x):
    m, e = split_exponent(x)
    return np.select([x == 0, x == np.inf], [-np.inf, np.inf], logarithm((m - 1) / (m + 1), e))


def _split_one_plus(x):
    m, e = split_exponent(1 + x)
    f = np.where(e == 0, x, m - 1)
    return f / (f + 2), e


def ln1p(x):
    return np.where(abs(x) < 2.0**-54, x, logarithm(*_split_one_plus(x)))


def ln1pmx(x):
    s, e = _split_one_plus(x)
    return np.where(e == 0, 2 * _excess(s) - x * s, logarithm(s, e) - x)


def upper_quantile(p):
    t, x = p * (1 - p), np.sqrt(-ln(p)) - 2
    centre = (0.5 - p) * polynomial("CENTRE_N", t) / polynomial("CENTRE_D", t)
    return np.where(p >= 1 / 64, centre, polynomial("TAIL_N", x) / polynomial("TAIL_D", x))


def inverted_normal(pair):
    size = upper_quantile(((pair >> 11) % 2**52 + 0.5) * 2.0**-53)
    return np.where(pair >> 63, -size, size)
