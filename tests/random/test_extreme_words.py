"""The words at the ends of each transform's range, reached by running Philox backwards."""

import functools
import itertools

import numpy as np
import pytest

from opake.random import bernoulli, bits, key, normal, uniform
from tests import reference
from tests.reference import LOW, M0, M1
from tests.support.draw_table import FLOATS, TUNED_ROWS, Case, assert_same_bits, required_parameters

ZEROS, ONES = (0, 0, 0, 0), (LOW, LOW, LOW, LOW)


@functools.cache
def place_of(words):
    """A seed, an offset and a block, within a keyed draw's reach, that give these words."""
    for seed in itertools.count():
        c0, c1, c2, c3 = words
        for r in reversed(range(10)):
            old0, old2 = c3 * pow(M0, -1, 2**32) & LOW, c1 * pow(M1, -1, 2**32) & LOW
            old1 = c0 ^ old2 * M1 >> 32 ^ (seed + r * 0x9E3779B9) & LOW
            c0, c1, c2, c3 = old0, old1, old2, c2 ^ old0 * M0 >> 32 ^ r * 0xBB67AE85 & LOW
        if c1 < 2**22:
            return seed, c3 << 32 | c2, c1 << 32 | c0


def elements_of(words, draw, dtype, **parameters):
    seed, offset, block = place_of(words)
    count = 2 if dtype == "float64" or (draw is bits and dtype.endswith("64")) else 4
    region = slice(block * count, (block + 1) * count)
    return draw(key(seed), 2**56, dtype=dtype, offset=offset, region=region, **parameters)


@pytest.mark.parametrize("words", [ZEROS, ONES, (0, LOW, LOW, 0)])
@pytest.mark.parametrize(("draw", "dtype"), TUNED_ROWS)
def test_they_equal_the_reference(isa, words, draw, dtype):
    assert tuple(elements_of(words, bits, "uint32")) == words
    seed, offset, block = place_of(words)
    for per_block in (2, 4):
        region = (slice(block * per_block, (block + 1) * per_block),)
        case = Case(draw, dtype, seed, (2**56,), offset, region, required_parameters(draw))
        assert_same_bits(case.run(), case.expected())


@pytest.mark.parametrize(("dtype", "precision"), list(zip(FLOATS, [24, 53, 11, 8], strict=True)))
def test_unit_uniforms_start_at_zero_and_stay_below_one(isa, dtype, precision):
    assert (elements_of(ZEROS, uniform, dtype) == 0).all()
    assert (elements_of(ONES, uniform, dtype).astype(float) == 1 - 2.0**-precision).all()


@pytest.mark.parametrize(("dtype", "smallest_u"), [("float32", 2.0**-40), ("float64", 2.0**-65)])
def test_normals_reach_their_tail_and_are_never_zero(isa, dtype, smallest_u):
    assert elements_of(ZEROS, normal, dtype)[0] == pytest.approx(np.sqrt(-2 * np.log(smallest_u)))
    assert (abs(elements_of(ONES, normal, dtype)) > 0).all()


def test_a_float16_normal_can_round_to_zero():
    place = {"offset": 50, "region": 864676}
    exact = float(reference.normal(0, 50, 864676))
    assert 0 < abs(exact) < 2.0**-25
    assert normal(key(0), 2**20, dtype="float16", **place) == 0
    assert float(normal(key(0), 2**20, dtype="bfloat16", **place)) == pytest.approx(exact, 2**-8, 0)


@pytest.mark.parametrize(("dtype", "levels"), [("bfloat16", 256), ("float16", 2048)])
def test_a_16_bit_uniform_has_few_levels_and_a_low_mean(dtype, levels):
    count = 2**22
    drawn = uniform(key(0), count, low=-1, high=1, dtype=dtype).astype(np.float32)
    assert (np.unique(drawn) == np.arange(levels) * 2 / levels - 1).all()
    # A float32 draw reads the same words, so the difference has next to no noise.
    lost = (uniform(key(0), count, low=-1, high=1) - drawn).mean(dtype=float)
    assert lost == pytest.approx(1 / levels, rel=0.01)


@pytest.mark.parametrize("word", [0, 1, 2**12 - 1, 2**12])
def test_a_word_that_ties_with_a_rare_chance_decides_on_further_bits(word, isa):
    seed, offset, block = place_of((word,) * 4)
    fellows = reference.block(seed, offset, block + 2**56)
    for fraction in (0, 0.2, 0.43, 0.8, 1 - 2**-20):
        expected = (fellows < fraction * 2**32) & (word < 2**12)
        p = (word + fraction) * 2.0**-32
        for chance in p, np.full(4, p):
            assert_same_bits(elements_of((word,) * 4, bernoulli, "bool", p=chance), expected)
        assert_same_bits(elements_of((word,) * 4, bernoulli, "f4", p=p), expected.astype("f4"))
        long = bernoulli(
            key(seed), 2**56, p=p, offset=offset, region=slice(4 * block - 999, 4 * block + 999)
        )
        assert_same_bits(long[999:1003], expected)


def test_certain_coins_are_certain(isa):
    assert not elements_of(ZEROS, bernoulli, "bool", p=0).any()
    assert elements_of(ONES, bernoulli, "bool", p=1).all()
