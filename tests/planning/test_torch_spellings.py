"""Tensor arguments and eager torch operators give what the planner and the dispatcher give."""

import inspect

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

import opake.random
import opake.torch as ops
from opake.random import key
from tests import reference
from tests.planning.test_spellings import OFFSETS, REGIONS, SHAPES, values_like
from tests.support.draw_table import assert_same_bits, examples
from tests.support.spellings import outcome

KEY = key(11)
DRAWS = ["normal", "gamma", "binomial", "integers", "bernoulli"]
OUTS = [lambda _: None] * 9 + [
    lambda dtype: torch.ones(8, dtype=dtype),
    lambda dtype: torch.ones(8, 3, dtype=dtype).T,
    lambda dtype: torch.ones(20, dtype=dtype)[4::2],
    lambda dtype: torch.ones(8, dtype=dtype, device="meta"),
]


class Watching(TorchFunctionMode):
    """Any mode sends a call through the operator."""

    def __torch_function__(self, function, types, arguments=(), options=None):
        return function(*arguments, **options or {})


def watched(function):
    def call(*arguments, **options):
        with Watching():
            return function(*arguments, **options)

    return call


def as_tensor(value):
    array = np.asarray(value)
    return torch.tensor(array) if array.dtype.kind in "fi" else value


@pytest.mark.parametrize("name", DRAWS)
@settings(max_examples=120)
@given(data=st.data())
def test_draws(name, data):
    def pick(items):
        return data.draw(st.sampled_from(items))

    options = {each: data.draw(values_like(x)) for each, x in pick(examples(name)).items()}
    options["offset"] = pick(OFFSETS)
    options = {each: pick([x, as_tensor(x)]) for each, x in options.items()}
    dtype = torch.float64 if name in ("normal", "gamma") else torch.int64
    options |= {"shape": pick(SHAPES), "dtype": pick([None, dtype]), "region": pick(REGIONS)}
    keyed, operator, new_out = getattr(opake.random, name), getattr(ops, name), pick(OUTS[:-1])
    for fast, slow in (keyed, inspect.unwrap(keyed)), (operator, watched(operator)):
        actual, expected = (outcome(f, KEY, **options, out=new_out(dtype)) for f in (fast, slow))
        assert actual == expected


@pytest.mark.parametrize(
    "change", [ops.dropout, lambda k, x, p, **o: ops.add_normal(k, x, std=p, **o)]
)
@given(
    offset=st.sampled_from(
        [0, -5, np.int8(3), [4, 9, 2], torch.tensor(7), torch.arange(3), [1], 0.5]
    ),
    number=st.sampled_from([0, 0.25, 1, -1, float("nan")]),
    dtype=st.sampled_from([torch.float16, torch.float32, torch.float64]),
    transposed=st.booleans(),
)
def test_changes_and_their_gradients(change, offset, number, dtype, transposed):
    def both_passes(function):
        x = torch.linspace(1, 2, 15, dtype=dtype)
        x = (x.view(5, 3).T if transposed else x.view(3, 5)).requires_grad_()
        y = function(KEY, x, number, offset=offset)
        (slope,) = torch.autograd.grad(y.square().sum(), x, create_graph=True)
        assert y.stride() == x.stride()
        return torch.stack([y, slope, *torch.autograd.grad(slope.sum(), x)]).detach()

    assert outcome(both_passes, change) == outcome(both_passes, watched(change))


def test_whatever_watches_operators_still_sees_them():
    class Listing(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, arguments=(), options=None):
            seen.append(function.name())
            return function(*arguments, **options or {})

    def draws():
        ops.dropout(KEY, ops.normal(KEY, 3), 0.5)

    seen = []
    with Listing():
        draws()
    with torch.profiler.profile() as profile:
        draws()
    for names in (seen, [event.name for event in profile.events()]):
        assert {"opake::normal", "opake::dropout"} <= set(names)


def test_an_eager_result_is_an_ordinary_tensor():
    drawn = ops.normal(KEY, 3)
    assert_same_bits(drawn.resize_(900)[:3], reference.normal(11, 0, range(3)))


@pytest.mark.parametrize(
    "fill",
    [
        lambda out: opake.random.normal(KEY, out=out),
        lambda out: opake.random.add_normal(KEY, out, inplace=True),
        lambda out: opake.default_rng(0).gamma(2, out=out),
        lambda out: opake.default_rng(0).gamma(np.nan, out=out),
        lambda out: ops.normal(KEY, out=out),
    ],
)
def test_autograd_notices_a_fill(fill):
    weights, factor = torch.ones(3, requires_grad=True), torch.ones(3)
    loss = (weights * factor).sum()
    fill(factor)
    with pytest.raises(RuntimeError, match="modified by an inplace"):
        loss.backward()


@pytest.mark.parametrize(
    "make", [opake.default_rng, lambda n: opake.default_rng(np.random.PCG64(n))]
)
@pytest.mark.parametrize(
    ("method", "arguments", "dtype"),
    [
        ("gamma", ([2.0, np.nan, np.inf],), torch.bfloat16),
        ("lognormal", (), torch.float32),
        ("poisson", (torch.tensor(9.0),), torch.int16),
        ("integers", (100,), torch.int64),
    ],
)
def test_methods_fill_tensors(make, method, arguments, dtype):
    out = torch.zeros(3, 4, dtype=dtype).T
    assert getattr(make(1), method)(*arguments, out=out) is out
    expected = torch.from_numpy(getattr(make(1), method)(*arguments, size=(4, 3))).to(dtype)
    torch.testing.assert_close(out, expected, rtol=0, atol=0, equal_nan=True)
