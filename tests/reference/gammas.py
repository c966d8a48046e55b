"""gamma, as docs/spec/on-gamma.md gives it."""

import numpy as np

from tests.reference.planes import draws, first_accepted, inverted_normal, ln, ln1pmx, unit
from tests.reference.stream import exp


def raised_gamma(pairs, a):
    shifted = np.where(a < 1, a + 1, a) - 1 / 3

    def attempt(n, left):
        d, first = shifted[left], pairs[left](2 * n + 1)
        z, level = inverted_normal(first), (first % 2048).astype(float)
        t = 1 / 3 / np.sqrt(d) * z
        v = 1 + t
        squeezed = (2047 - level) * np.minimum(v, 1) > (z * z) * (z * z) * (2048 / 108 / d)
        u = (level + unit(pairs[left](2 * n + 2))) / 2048
        passes = (t > -1) & (ln(u) < d * (3 * ln1pmx(t) + t * t * (1.5 - t)))
        return squeezed | passes, d * (v * v * v)

    return np.where(a == 1, -ln(unit(pairs(1))), first_accepted(attempt, shifted, 16))


def log_boost(pairs, a):
    return ln(unit(pairs(0))) * (1 / abs(a))


def standard_gamma(pairs, a):
    raised = raised_gamma(pairs, a)
    return np.where(a < 1, raised * exp(log_boost(pairs, a)), raised)


@draws("float32", scale=1)
def gamma(pairs, dtype, a, scale):
    standard = standard_gamma(pairs, a)
    rescued = raised_gamma(pairs, a) * exp(log_boost(pairs, a) + ln(np.maximum(scale, 4)))
    return np.where((a < 1) & (standard < 2.0**-1022) & (scale > 4), rescued, standard * scale)


DRAWS = {"gamma": gamma}
