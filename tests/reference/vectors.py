"""The vector draws, as docs/spec/vectors.md gives them. An index here is a row's."""

import numpy as np

from tests.reference.counts import binomial_count
from tests.reference.gammas import raised_gamma
from tests.reference.hypergeometric import hypergeometric_count
from tests.reference.planes import Pairs, ln, stored, unit
from tests.reference.stream import exp, u64


def _rows(seed, offset, index, vector, count=0):
    """The result's shape, and then by rows: each class's pairs, the vector and the count."""
    vector = np.asarray(vector).astype(np.float64)
    offset, index, count, _ = np.broadcast_arrays(u64(offset), u64(index), count, vector[..., 0])
    classes = vector.shape[-1]
    pairs = [Pairs(seed, offset.ravel(), index.ravel() * classes + c) for c in range(classes)]
    shape = *index.shape, classes
    return (
        shape,
        pairs,
        np.broadcast_to(vector, shape).reshape(-1, classes),
        count.astype("i8").ravel(),
    )


def _mass(pairs, a):
    raised = raised_gamma(pairs, a)
    scaled = ln(unit(pairs(0))) * (2.0**-100 / abs(a))
    boost = scaled * 2.0**100
    small = np.where(boost < -500, scaled + ln(raised) * 2.0**-100, raised * exp(boost) * 2.0**-64)
    return np.where(a < 1, small, raised * 2.0**-64)


@np.errstate(all="ignore")
def dirichlet(seed, offset, index, dtype="float32", *, alpha):
    shape, pairs, alpha, _ = _rows(seed, offset, index, alpha)
    masses = np.stack([_mass(own, a) for own, a in zip(pairs, alpha.T, strict=True)], -1)
    most = masses.max(-1, keepdims=True)
    top = np.where(most > 0, ln(most * 2.0**64) * 2.0**-100, most)
    weights = np.select(
        [masses == -np.inf, masses < 0], [0, exp((masses - top) * 2.0**100)], masses / most
    )
    weights = np.where((masses < 0).any(-1, keepdims=True), weights, masses)
    total = np.cumsum(weights, -1)[:, -1:]
    return stored(weights / np.where(total > 0, total, 1), dtype).reshape(shape)


def _halves(classes):
    return 2 ** ((classes - 1).bit_length() - 1)


def _weight(weights):
    if weights.shape[1] == 1:
        return weights[:, 0]
    return sum(map(_weight, np.split(weights, [_halves(weights.shape[1])], 1)))


def _dealt(count, weights, pairs, split):
    if len(pairs) == 1:
        return [count]
    j, left, some = _halves(len(pairs)), np.zeros_like(count), count > 0
    sides = weights[:, :j], weights[:, j:]
    left[some] = split(pairs[j][some], count[some], *[_weight(side)[some] for side in sides])
    return _dealt(left, sides[0], pairs[:j], split) + _dealt(
        count - left, sides[1], pairs[j:], split
    )


def _binomial_split(pairs, count, left, right):
    lighter = binomial_count(pairs, count, np.minimum(left, right) / (left + right)).astype("i8")
    return np.where(left <= right, lighter, count - lighter)


@np.errstate(all="ignore")
def multinomial(seed, offset, index, dtype="int64", *, n, pvals):
    rounding = {"float32": 2**-21, "float16": 2**-10, "bfloat16": 2**-7}
    name, classes = np.asarray(pvals).dtype.name, np.shape(pvals)[-1]
    summed = classes * (2**-24 if name in rounding else 2**-53)
    tolerance = max(rounding.get(name, 2**-50), min(summed, 2**-7))
    shape, pairs, chances, n = _rows(seed, offset, index, pvals, n)
    total = lost = np.zeros(len(chances))
    for chance in chances.T[:-1]:
        term = chance - lost
        total, lost = total + term, ((total + term) - total) - term
    last = np.where(
        abs((1 - total) - chances[:, -1]) > tolerance, np.maximum(1 - total, 0), chances[:, -1]
    )
    counts = _dealt(n, np.column_stack([chances[:, :-1], last]), pairs, _binomial_split)
    return stored(np.stack(counts, -1).astype("u8"), dtype).reshape(shape)


@np.errstate(all="ignore")
def multivariate_hypergeometric(seed, offset, index, *, colors, nsample):
    def split(pairs, count, left, right):
        return hypergeometric_count(pairs, left.astype("i8"), right.astype("i8"), count)

    shape, pairs, colors, nsample = _rows(seed, offset, index, colors, nsample)
    return np.stack(_dealt(nsample, colors, pairs, split), -1).reshape(shape)


DRAWS = {draw.__name__: draw for draw in (dirichlet, multinomial, multivariate_hypergeometric)}
