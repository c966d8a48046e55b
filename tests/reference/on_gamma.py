"""The draws of docs/spec/on-gamma.md."""

import numpy as np

from tests.reference.gammas import raised_gamma, standard_gamma
from tests.reference.planes import draws, inverted_normal, ln, unit
from tests.reference.stream import COEFFICIENTS, exp


def _exponential(pairs, part):
    return -ln(unit(pairs.part(part, 2)(0)))


def _gap(pairs, a, b, limit):
    m = np.minimum(a, b)
    weight_a, weight_b = np.where(a < limit, m / a, 0), np.where(b < limit, m / b, 0)
    return (_exponential(pairs, 1) * weight_b - _exponential(pairs, 0) * weight_a) / m


def _scaled(pairs, part, df):
    a = np.minimum(0.5 * df, 2.0**1000)
    return raised_gamma(pairs.part(part, 2), a) * (1 / np.maximum(a, 1))


@draws("float32")
def beta(pairs, dtype, a, b):
    x, y = raised_gamma(pairs.part(0, 2), a), raised_gamma(pairs.part(1, 2), b)
    x = np.where((a < 1) | (b < 1), x * exp(_gap(pairs, a, b, 1)), x)
    total = 0.5 * x + 0.5 * y
    return np.where(x < y, 0.5 * x / total, 1 - 0.5 * y / total)


@draws("float32")
def chisquare(pairs, dtype, df):
    return standard_gamma(pairs, 0.5 * df) * 2


@draws("float32")
def f(pairs, dtype, dfnum, dfden):
    r = _scaled(pairs, 0, dfnum) / _scaled(pairs, 1, dfden)
    offset = 0.5 * (ln(np.minimum(dfden, 2)) - ln(np.minimum(dfnum, 2)))
    h = exp(_gap(pairs, dfnum, dfden, 2) + offset)
    return np.where((dfnum < 2) | (dfden < 2), r * h * h, r)


@draws("float32")
def student_t(pairs, dtype, df):
    r = inverted_normal(pairs.part(0, 2)(0)) / np.sqrt(_scaled(pairs, 1, df))
    offset = 0.25 * (ln(df) - 2 * COEFFICIENTS["HALF_LN2_64"][0])
    h = exp(_exponential(pairs, 1) * (0.5 / df) + offset)
    return np.where(df < 2, r * h * h, r)


DRAWS = {"beta": beta, "chisquare": chisquare, "f": f, "student_t": student_t}
