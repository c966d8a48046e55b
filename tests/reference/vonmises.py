"""vonmises, as docs/spec/vonmises.md gives it."""

import math

import mpmath as mp
import numpy as np

from tests.reference.planes import draws, first_accepted, inverted_normal, unit
from tests.reference.stream import exp, polynomial


def reduced(mu):
    if abs(mu) <= math.pi:
        return mu
    fraction, exponent = math.frexp(abs(mu))
    with mp.workprec(1300):
        inverse = int(mp.ldexp(1 / (2 * mp.pi), exponent - 53 + 128))
    turns = ((int(fraction * 2**53) * inverse >> 64) + 2**63) % 2**64 - 2**63
    return float(turns) * (math.tau * 2.0**-64) * math.copysign(1, mu)


@draws("float32")
def vonmises(pairs, dtype, mu, kappa):
    def attempt(n, left):
        k, first = kappa[left], pairs[left](2 * n)
        peaked = k > math.pi / 8
        v = np.where(peaked, inverted_normal(first), ((first >> 12) + 0.5) * 2.0**-52 - 0.5)
        h = np.minimum((1 + 10 / k) * (1 / math.tau), 0.25)
        x = np.where(peaked, v * (h / np.sqrt(k)), v)
        c = polynomial("SINE_64", x * x) * polynomial("COSINE_64", x * x)
        chance = exp(v * v * np.where(peaked, 0.5 - 0.5 * (h * h) * (c * c), -0.5 * k * (c * c)))
        return (abs(x) <= 0.5) & (unit(pairs[left](2 * n + 1)) < 2048 * chance - first % 2048), x

    distinct, places = np.unique(mu.view(np.uint64), return_inverse=True)
    mode = np.array([reduced(each) for each in distinct.view(float).tolist()])[places]
    y = mode + math.tau * first_accepted(attempt, np.zeros(mu.size), 40)
    y = np.select([y > math.pi, y < -math.pi], [y - math.tau, y + math.tau], y)
    end = math.pi if dtype == "float64" else float.fromhex("0x1.921fb4p+1")
    return np.clip(y, -end, end)


DRAWS = {"vonmises": vonmises}
