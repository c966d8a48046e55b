"""Every spelling of a call gives the same bits or the same error, through the reader or not."""

import inspect

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import opake.random
from opake import Generator, Philox4x32
from opake._distributions import PUBLIC
from opake._planning.reader import Reader
from opake.generator import _planned
from opake.generator._methods import METHODS
from opake.generator._storing import has_16_bits
from opake.random import RngKey, key
from tests import reference
from tests.support.draw_table import SECRET, TYPES, assert_same_bits, examples, key_for, repeated
from tests.support.spellings import outcome, spelled, spelled_shape

KEY = key(11)
SHAPES = [None, None, (), 1, 8, (8,), (3, 8), (3, 8), (8, 3), 0, (0, 8), -1, True, (1,) * 17, 4097]
DTYPES = [None] * 19 + [
    "f4",
    float,
    np.dtype("f2"),
    np.int32,
    "uint64",
    bool,
    ">f4",
    "bfloat16",
    [],
]
OFFSETS = [0] * 9 + [-1, 2**64 - 1, 2**64, 1.0, None, True, np.arange(3), np.arange(3)[:, None]]
REGIONS = [None] * 19 + [..., 0, -1, 9, slice(1, None), np.s_[::-2], np.s_[..., 2:99:3], np.s_[::0]]
REGIONS += [np.s_[1, ..., 2], np.s_[..., ...], np.s_[0, 0, 0], np.s_[5:2], np.s_[:1.0], (), [0]]
OUTS = [lambda _: None] * 19 + [
    lambda dtype: np.ones(8, dtype),
    lambda dtype: np.ones((3, 8), dtype),
    lambda dtype: np.ones((8, 3), dtype).T,
    lambda dtype: np.ones(16, dtype)[::-2],
    lambda dtype: np.ones((), dtype),
    lambda dtype: np.broadcast_to(np.ones(1, dtype), 8),
    lambda dtype: np.ndarray(8, dtype, np.ones(8, dtype), strides=[0]),
    lambda _: np.ones(8, "f2"),
    lambda _: [1.0] * 8,
]


def values_like(value):
    arrays = [repeated(value, shape) for shape in (1, 8, (3, 8), (3, 1), 0)]
    return st.sampled_from([*[value] * 19, *arrays * 2, -1, 3, -0.0, np.nan, np.inf, 2**64, None])


@pytest.mark.parametrize("name", TYPES)
@settings(max_examples=80)
@given(data=st.data())
def test_keyed_draws(name, data):
    def pick(items):
        return data.draw(st.sampled_from(items))

    draw = getattr(opake.random, name)
    clean = {each: data.draw(values_like(x)) for each, x in pick(examples(name)).items()}
    clean["offset"] = pick(OFFSETS)
    own_key, shape = pick([KEY] * 20 + [key_for(SECRET), RngKey(1, "other"), 7]), pick(SHAPES)
    rest, new_out = {"dtype": pick(DTYPES), "region": pick(REGIONS)}, pick(OUTS)
    options = {each: data.draw(spelled(x)) for each, x in clean.items()} | rest
    options |= {"key": own_key, "shape": data.draw(spelled_shape(shape))}
    positional = [options.pop(each) for each in ("key", "shape")[: pick([0, 1, 2])]]
    planned, dtype = inspect.unwrap(draw), TYPES[name][0]
    actual = outcome(draw, *positional, **options, out=new_out(dtype))
    assert actual == outcome(planned, *positional, **options, out=new_out(dtype))
    expected = outcome(planned, own_key, shape, **clean, **rest, out=new_out(dtype))
    assert actual.without_message() == expected.without_message()


@pytest.mark.parametrize(
    "name", sorted(METHODS.keys() - {"lognormal", "multivariate_hypergeometric"})
)
@settings(max_examples=60)
@given(data=st.data())
def test_methods(name, data):
    method, start = METHODS[name], data.draw(st.integers(0, 3))
    example = list(method.distribution.example.values())[: len(method.rules)]
    clean, size = [data.draw(values_like(x)) for x in example], data.draw(st.sampled_from(SHAPES))
    dtype, new_out = data.draw(st.sampled_from(DTYPES)), data.draw(st.sampled_from(OUTS))
    assume(name != "uniform" or not has_16_bits(dtype, new_out(method.dtype)))
    ours, planned = (Philox4x32(key=5).advance(start) for _ in range(2))
    options = {"dtype": dtype, "out": new_out(method.dtype)}
    if method.distribution.is_vector:
        dtype, new_out, options = None, OUTS[0], {}
    respelled = [data.draw(spelled(x, narrows="pvals" not in method.rules)) for x in clean]
    draw = getattr(Generator(ours), name)
    actual = outcome(draw, *respelled, data.draw(spelled_shape(size)), **options)
    place = size, dtype, new_out(method.dtype), None
    expected = outcome(_planned.draw, planned, method, clean, *place)
    # NumPy cuts a list's fractions off, and refuses an array of floats, where it wants integers.
    if "integer" not in method.distribution.operand_kinds or not (actual.error or expected.error):
        assert actual.without_message() == expected.without_message()
        assert ours.state == planned.state
    assert not actual.error or ours.state == Philox4x32(key=5).advance(start).state


@pytest.mark.parametrize(
    ("shape", "dtype", "offset", "region", "out", "std"),
    [
        (192, None, 0, None, None, np.float32(2)),
        (np.int8(4), "f4", np.array(3), None, None, np.array(2)),
        ([10**6, 10**6], np.dtype("f4"), 2**64 - 1, np.s_[7:9, ..., -3 :: -(10**5)], None, 2),
        (None, np.float32, [1, 2], None, np.empty((5, 2), "f4").T, (1.0,)),
        (0, None, 0, None, None, np.empty(0)),
        ((70_000, 4), None, np.arange(2, dtype=">u2"), None, None, np.ones(8, "f2")[::2]),
    ],
)
def test_the_reader_itself_serves_ordinary_calls(shape, dtype, offset, region, out, std):
    drawn = Reader(PUBLIC["normal"]).keyed(KEY, shape, dtype, offset, region, out, 0, std).copy()
    place = {"dtype": dtype, "offset": offset, "region": region, "out": out}
    assert_same_bits(drawn, inspect.unwrap(opake.random.normal)(KEY, shape, **place, std=std))


def test_kept_set_up_and_tables_change_no_value(each_isa):
    means, index = [9.0, 0.3, 9.5, 1000.0, *np.linspace(1, 31, 20)], np.arange(3500)
    expected = {lam: reference.poisson(11, 0, index, "int64", lam=lam) for lam in means}
    for _ in each_isa():
        for size in (7, 3000, 16, 65, 3500, 7, 2049):
            for lam in means[:4] * 2 + means[4:] * (size == 2049):
                drawn = opake.random.poisson(KEY, size, lam=lam)
                assert_same_bits(drawn, expected[lam][:size])
            drawn = opake.random.poisson(KEY, lam=np.full(size, 9.0))
            assert_same_bits(drawn, expected[9.0][:size])


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((KEY, 3), {}, "missing 1 required keyword-only argument: 'a'"),
        ((KEY, 3), {"a": 1, "rate": 2}, "unexpected keyword argument 'rate'"),
        ((KEY, 3), {"a": 1, "shape": 3}, "multiple values for argument 'shape'"),
        ((KEY, 3), {"a": 1, "key": KEY}, "multiple values for argument 'key'"),
        ((KEY, 3, 2.5), {}, "positional"),
        ((), {"a": 1}, "'key'"),
    ],
)
def test_wrong_calls_are_pythons_usual_errors(arguments, options, message):
    with pytest.raises(TypeError, match=rf"^gamma\(\) .*{message}"):
        opake.random.gamma(*arguments, **options)
