"""docs/spec/generator.md in plain Python. It shares no code with opake."""

import bisect
import functools
import itertools
import math

import numpy as np

from tests import reference

#: Arguments for each method that is a keyed formula, under the keyed draw's names and in order.
FORMULAS = {
    "beta": {"a": 0.7, "b": 3.0},
    "binomial": {"n": 200, "p": 0.3},
    "chisquare": {"df": 3.0},
    "f": {"dfnum": 4.0, "dfden": 9.0},
    "gamma": {"a": 2.5, "scale": 1.7},
    "geometric": {"p": 0.05},
    "gumbel": {"loc": 1.0, "scale": 2.0},
    "hypergeometric": {"ngood": 300, "nbad": 700, "nsample": 100},
    "laplace": {"loc": 1.0, "scale": 2.0},
    "logistic": {"loc": 1.0, "scale": 2.0},
    "lognormal": {"mean": 1.0, "sigma": 0.5},
    "logseries": {"p": 0.97},
    "negative_binomial": {"n": 4.5, "p": 0.2},
    "noncentral_chisquare": {"df": 0.5, "nonc": 6.0},
    "noncentral_f": {"dfnum": 3.0, "dfden": 7.0, "nonc": 2.0},
    "pareto": {"a": 3.0},
    "poisson": {"lam": 9.0},
    "power": {"a": 3.0},
    "rayleigh": {"scale": 2.0},
    "standard_cauchy": {},
    "standard_gamma": {"a": 0.3},
    "standard_t": {"df": 5.0},
    "triangular": {"left": 0.0, "mode": 1.0, "right": 3.0},
    "vonmises": {"mu": 1.0, "kappa": 4.0},
    "wald": {"mean": 1.0, "scale": 2.0},
    "weibull": {"a": 1.5},
    "zipf": {"a": 1.3},
}
KEYED_NAMES = {"standard_cauchy": "cauchy", "standard_gamma": "gamma", "standard_t": "student_t"}
COUNTS = {
    *("binomial", "geometric", "hypergeometric", "logseries"),
    *("negative_binomial", "poisson", "zipf"),
}


@functools.lru_cache(256)
def _page(seed, offset, number):
    blocks = np.arange(64, dtype=np.uint64) + np.uint64(64 * number)
    return reference.block(seed, offset, blocks).T.ravel().tolist()


class Reader:
    """Has NumPy's methods, for the arguments that the tests give, and notes the positions used."""

    def __init__(self, seed, offset=0, position=0):
        self.seed, self.offset, self.position, self.used = seed, offset, position, []
        self.spare = None

    def take(self, count, alignment=1):
        if count == 0:
            return self.position
        first = -(-self.position // alignment) * alignment
        self.position, self.spare = (first + count) % 2**66, None
        self.used += range(first, first + count)
        return first

    def word(self, position, plane):
        page, place = divmod((position + plane * 2**58) % 2**66, 256)
        return _page(self.seed, self.offset, page)[place]

    def below(self, span):
        position = self.take(1)
        words = 1 if span <= 2**32 else 2
        width = 32 * words
        for plane in range(0, 256, words):
            x = self.word(position, plane)
            if words == 2:
                x = x << 32 | self.word(position, plane + 1)
            if x * span % 2**width >= 2**width % span:
                break
        return x * span >> width

    def unit(self):
        position = self.take(2)
        return ((self.word(position, 0) >> 5) * 2**26 + (self.word(position + 1, 0) >> 6)) / 2**53

    def random(self, size):
        return np.array([self.unit() for _ in range(size)])

    def standard_normal(self, size):
        indices = []
        while len(indices) < size:
            if self.spare is None:
                indices.append(self.take(4, alignment=4) // 2)
                self.spare = indices[-1] + 1
            else:
                indices.append(self.spare)
                self.spare = None
        return reference.normal(self.seed, self.offset, indices, "float64")

    def __getattr__(self, method):
        names = FORMULAS[method]

        def draw(*values, size=None, dtype="int64" if method in COUNTS else "float64"):
            shape = np.broadcast_shapes(*map(np.shape, values), () if size is None else size)
            count = math.prod(shape)
            first = self.take(2 * count, alignment=2) // 2
            indices = (np.arange(count, dtype=np.uint64) + np.uint64(first)).reshape(shape)
            keyed = getattr(reference, KEYED_NAMES.get(method, method))
            parameters = dict(zip(names, values, strict=True))
            return keyed(self.seed, self.offset, indices, dtype, **parameters)

        return draw

    def integers(self, low, high, size=None, dtype="int64", endpoint=False):
        shape = np.broadcast_shapes(np.shape(low), np.shape(high), () if size is None else size)
        lows, highs = (np.broadcast_to(np.array(x, object), shape).flat for x in (low, high))
        values = [a + self.below(b - a + endpoint) for a, b in zip(lows, highs, strict=True)]
        return np.array(values, dtype).reshape(shape)

    def bytes(self, length):
        words = [self.word(self.take(1), 0) for _ in range(0, length, 4)]
        return b"".join(word.to_bytes(4, "little") for word in words)[:length]

    def order(self, n, count):
        items = {}
        for i in range(count):
            j = i + self.below(n - i)
            items[i], items[j] = items.get(j, j), items.get(i, i)
        return np.array([items[i] for i in range(count)], np.int64)

    def permutation(self, x, axis=0):
        x = np.arange(x) if isinstance(x, int) else np.asarray(x)
        return x.take(self.order(x.shape[axis], x.shape[axis]), axis)

    def shuffle(self, x, axis=0):
        if isinstance(x, list):
            x[:] = [x[i] for i in self.order(len(x), len(x))]
        elif x.size:
            x[...] = self.permutation(x, axis)

    def permuted(self, x, axis=None):
        if axis is None:
            return self.permutation(x.ravel()).reshape(x.shape)
        result = x.copy()
        lines = np.moveaxis(result, axis, -1)
        for index in np.ndindex(lines.shape[:-1]):
            self.shuffle(lines[index])
        return result

    def choice(self, a, size, replace=True, p=None):
        if p is None:
            return self.integers(0, a, size) if replace else self.order(a, size)
        weights = [float(each) for each in p]
        if not replace:
            return np.array([self.descend(weights) for _ in range(size)], np.int64)
        sums = list(itertools.accumulate(weights))
        return np.array(
            [bisect.bisect(sums, self.unit() * sums[-1]) for _ in range(size)], np.int64
        )

    def descend(self, weights):
        levels = [np.pad(weights, (0, 2 ** (len(weights) - 1).bit_length() - len(weights)))]
        while len(levels[0]) > 1:
            levels.insert(0, levels[0][::2] + levels[0][1::2])
        x, node = self.unit() * levels[0][0], 0
        for level in levels[1:]:
            left, right = level[2 * node : 2 * node + 2]
            x, node = (x - left, 2 * node + 1) if x >= left and right > 0 else (x, 2 * node)
        weights[node] = 0.0
        return node
