"""Results on the grid have the law of the rounded ideal Gaussian, so they tell no inputs apart."""

import math

import mpmath
import numpy as np
import pytest
from scipy import stats

from tests.privacy.test_grid import noised
from tests.reference import grid
from tests.support.draw_table import FLOATS

STEP = grid.grid_for(1)


def words_for(u):
    """The nearest `u` that words can give, by the specification's turns and bits."""
    turns = np.clip(np.floor(-np.log2(u) / 24), 0, 5)
    scaled = u * 2.0 ** (24 * turns + 32)
    a = np.floor(scaled)
    rest = ((scaled - a) * 2.0**44).astype(np.uint64)
    return grid.unit(a, rest >> np.uint64(12), rest & np.uint64(0xFFF)) * 2.0 ** (-24 * turns)


def cosine_normal(u, angle):
    """`angle` has 52 bits."""
    angle = np.broadcast_to(np.uint64(angle), np.shape(u))
    return grid.normals_of(
        words_for(u), angle >> np.uint64(20), angle << np.uint64(12) & 2**32 - 1
    )[0]


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(("x", "neighbour"), [(0, 1), (1, 0), (0.3, -0.7), (2**20, 2**20 + 1)])
def test_every_result_can_come_from_a_neighbouring_input(dtype, x, neighbour):
    """For each result, this builds the words that give it from the other input."""
    if dtype == "float16":
        x, neighbour = math.fmod(x, 1000), math.fmod(neighbour, 1000)
    x, neighbour = np.array([x, neighbour]).astype(dtype).astype(float)
    results = np.unique(noised(np.full(10**5, x, dtype), 1).astype(float))
    wanted = results - neighbour
    u = np.exp(-np.maximum(wanted**2, 1e-12) / 2)
    normals = np.where(wanted < 0, cosine_normal(u, 2**51), cosine_normal(u, 0))
    reached = grid.on_grid(np.full(len(u), neighbour), normals, STEP, dtype)
    assert reached.astype(float).tolist() == results.tolist()


def chance_beyond(cell, x):
    """The chance that the specified arithmetic gives `cell` or a higher one.

    For each angle, bisection finds the largest `u` that does. The angles are Gauss's nodes.
    """
    edge = (cell - 0.5) * STEP - x
    widest = math.acos(edge / math.hypot(edge, 9.5))
    nodes, weights = np.polynomial.legendre.leggauss(200)
    angles = ((nodes + 1) / 2 * widest / (2 * math.pi) * 2**52).astype(np.uint64)
    low, high = np.full(200, 2.0**-196).view(np.int64), np.ones(200).view(np.int64)
    while (high - low > 1).any():
        middle = low + (high - low) // 2
        normals = cosine_normal(middle.view(float), angles)
        is_beyond = grid.on_grid(np.full(200, x), normals, STEP) >= cell * STEP
        low, high = np.where(is_beyond, middle, low), np.where(is_beyond, high, middle)
    return math.fsum(weights * low.view(float)) * widest / (2 * math.pi)


@pytest.mark.parametrize("sigmas", [1, 3, 5.7, 5.8, 8.2, 10, 12.3])
@pytest.mark.parametrize("x", [0, 0.3, 2.0**40 + 2**-11])
def test_a_cell_has_its_ideal_chance_far_into_the_tails(sigmas, x):
    cell = round(x / STEP) + round(sigmas / STEP)
    with mpmath.workdps(50):
        lower, upper = ((mpmath.mpf(cell) + side) * STEP - x for side in (-0.5, 0.5))
        ideal = mpmath.ncdf(-lower) - mpmath.ncdf(-upper)
        actual = chance_beyond(cell, x) - chance_beyond(cell + 1, x)
        assert abs(actual / ideal - 1) < 2**-34.5


@pytest.mark.parametrize(("dtype", "x"), [("float32", 0.3), ("float64", 2.0**40 + 2**-9)])
def test_the_cells_are_hit_as_often_as_they_should_be(dtype, x):
    values = np.full(2**22, x, dtype)
    centre = round(x / STEP) * STEP
    cells = np.clip((noised(values, 1) - centre) / STEP, -900, 900)
    assert (cells % 1 == 0).all()
    edges = (np.arange(-900, 900) + 0.5) * STEP - (float(values[0]) - centre)
    chances = np.diff(stats.norm.cdf(edges), prepend=0, append=1)
    counts = np.bincount(cells.astype(int) + 900)
    assert stats.chisquare(counts, chances * len(values)).pvalue > 1e-3
