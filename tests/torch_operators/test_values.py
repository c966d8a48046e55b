"""The operators' values and errors, outside any transform."""

import inspect

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import opake.torch as ops
from opake.exceptions import ConfigurationError, InputTypeError
from opake.random import key, secret_key
from tests import reference
from tests.support.draw_table import FLOATS, TYPES, VECTORS, assert_same_bits, cases, seeds

KEY = key(7)


def stored(tensor):
    return (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).detach().numpy()


@pytest.mark.parametrize("draw", [name for name in TYPES if name not in VECTORS])
@settings(max_examples=5)
@given(data=st.data())
def test_each_draw_equals_the_reference(draw, data):
    case = data.draw(cases(draw, "int64" if draw == "integers" else None))
    if any(np.asarray(x).dtype == object for x in case.parameters.values()):
        case.parameters = {name: int(np.ravel(x)[0]) for name, x in case.parameters.items()}
    place = {"dtype": case.dtype, "offset": case.offset, "region": case.region}
    drawn = getattr(ops, draw)(key(case.seed), case.shape, **place, **case.parameters)
    assert_same_bits(stored(drawn), case.expected())


def test_out_and_the_default_device():
    out = torch.empty(2, 3, dtype=torch.float64)
    assert ops.uniform(KEY, out=out.T, offset=torch.tensor([1, 2, 3])).data_ptr() == out.data_ptr()
    assert_same_bits(out.T, reference.uniform(7, [[1], [2], [3]], range(2), "float64"))
    with torch.device("meta"):
        assert ops.normal(KEY, 3).is_meta
    rates = torch.ones(2, 3, device="meta")
    drawn = ops.poisson(KEY, lam=rates, offset=torch.arange(4))
    assert (drawn.shape, drawn.dtype, drawn.is_meta) == ((4, 2, 3), torch.int64, True)
    assert ops.dropout(KEY, rates, 0.5).is_meta


@pytest.mark.parametrize("dtype", FLOATS)
@given(
    seed=seeds,
    p=st.sampled_from([0, 1, 0.1, 0.5, 1 - 2**-33]) | st.floats(0, 1),
    size=st.integers(0, 900),
)
def test_dropout(each_isa, dtype, seed, p, size):
    x = torch.linspace(-3, 9, size * 3, dtype=torch.float64).view(size, 3).to(getattr(torch, dtype))
    wide = x.to(torch.promote_types(x.dtype, torch.float32)).numpy()
    flat = reference.dropout(seed, 5, reference.indices(3 * size).reshape(size, 3), wide, p)
    rows = reference.dropout(seed, [[1], [2], [3]], reference.indices(size), wide.T, p)
    for _ in each_isa():
        for given_, offset, expected in (x, 5, flat), (x.T, torch.tensor([1, 2, 3]), rows):
            drawn = ops.dropout(key(seed), given_, p, offset=offset)
            assert_same_bits(stored(drawn), stored(torch.from_numpy(expected).to(x.dtype)))


def test_dropout_saves_nothing_and_draws_its_mask_again():
    x, saved = torch.ones(1000, requires_grad=True), []
    with torch.autograd.graph.saved_tensors_hooks(saved.append, id):
        y = ops.dropout(KEY, x, 0.25, offset=3)
    y.sum().backward()
    assert (saved, x.grad.equal(y)) == ([], True)
    assert (y > 0).equal(ops.bernoulli(KEY, 1000, p=0.75, offset=3))
    assert ops.dropout(KEY, x, 0.25, training=False) is x


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_stochastic_rounding(isa, dtype):
    patterns = np.random.default_rng(0).integers(2**32, size=50_000, dtype=np.uint32)
    edges = [0, -0.0, np.inf, -np.inf, 65504, 65519, 2**-14, 2**-24, 2**-25, 3.4e38, 1e-45]
    x = np.concatenate([patterns.view(np.float32), np.float32(edges)])
    element, is_number = getattr(torch, dtype), ~np.isnan(x)
    rounded = stored(ops.stochastic_round(KEY, torch.from_numpy(x), element, offset=2))
    expected = reference.stochastic_round(7, 2, reference.indices(len(x)), x, dtype)
    assert_same_bits(rounded[is_number], stored(torch.from_numpy(expected).to(element))[is_number])
    assert np.isnan(rounded[~is_number]).all()


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("value", [1.0003, -77.7, 1e-8, -3.3e-6])
def test_stochastic_rounding_keeps_the_mean(dtype, value):
    x = torch.full((10**6,), value)
    rounded = ops.stochastic_round(KEY, x, dtype).double()
    below, above = rounded.unique().to(dtype)
    assert below.nextafter(above) == above
    assert abs(rounded.mean() - x[0]) < 4 * rounded.std() / 1000


def test_added_noise():
    x, std = torch.ones(2, 50), torch.tensor([[2.0], [3.0]])
    expected = reference.normal(7, [[4], [9]], range(50), mean=1, std=std.numpy())
    assert_same_bits(ops.add_normal(KEY, x, std=std, offset=[4, 9]), expected)
    assert ops.add_normal(KEY, x, std=std, offset=[4, 9], inplace=True) is x
    assert_same_bits(x, expected)


X, LEARNED = torch.ones(3), torch.ones(3, requires_grad=True)


@pytest.mark.parametrize(
    ("call", "error", "text"),
    [
        (lambda: ops.normal(secret_key(), 3), InputTypeError, "SecretKey.*graphs"),
        (lambda: ops.dropout(secret_key(), X, 0.1), InputTypeError, "SecretKey.*graphs"),
        (lambda: ops.gamma(KEY, a=LEARNED), ConfigurationError, "^a requires a gradient"),
        (lambda: ops.stochastic_round(KEY, LEARNED, "float16"), ConfigurationError, "^x requires"),
        (lambda: ops.dropout(KEY, X, LEARNED[0]), InputTypeError, "^p "),
        (lambda: ops.dropout(KEY, X, 1.5), ConfigurationError, "^p "),
        (lambda: ops.dropout(KEY, X.long(), 0.5), InputTypeError, "^x "),
        (lambda: ops.dropout(KEY, X.numpy(), 0.5), InputTypeError, "^x "),
        (lambda: ops.dropout(KEY, X, 0.5, offset=[1, 2]), ConfigurationError, "^offset "),
        (lambda: ops.dropout(KEY, X, 0.5, training=None), InputTypeError, "^training "),
        (lambda: ops.stochastic_round(KEY, X.double(), "float16"), InputTypeError, "^x "),
        (lambda: ops.stochastic_round(KEY, X, torch.float32), InputTypeError, "^dtype "),
        (lambda: ops.add_normal(KEY, X, std=torch.ones(2)), ConfigurationError, "^std "),
        (lambda: ops.normal(KEY, 3, std=-1), ConfigurationError, "^std "),
        (lambda: ops.normal(KEY, 3, std="1"), InputTypeError, "^std "),
        (lambda: ops.normal(KEY, 2, mean=X), ConfigurationError, "^mean "),
        (lambda: ops.normal(KEY, -3), ConfigurationError, "shape"),
        (lambda: ops.normal(KEY, 3, offset=X), InputTypeError, "^offset "),
        (lambda: ops.normal(KEY, 3, offset=1.5), InputTypeError, "^offset "),
        (lambda: ops.normal(KEY, 3, offset=2**64), ConfigurationError, "^offset "),
        (lambda: ops.normal(KEY, 3, dtype=torch.int32), InputTypeError, "^dtype "),
        (lambda: ops.normal(KEY, 3, device="moon"), ConfigurationError, "^device "),
        (lambda: ops.normal(KEY, 2, out=X), ConfigurationError, "^out "),
        (lambda: ops.normal(KEY, 3, scale=2), TypeError, "scale"),
        (lambda: ops.gamma(KEY, 3), TypeError, "'a'"),
    ],
)
def test_bad_input(call, error, text):
    with pytest.raises(error, match=text):
        call()


@pytest.mark.parametrize(
    ("call", "name"),
    [
        (lambda meta: ops.dropout(key(0), torch.ones(3), 0.5, offset=meta), "offset"),
        (
            lambda meta: ops.stochastic_round(key(0), torch.ones(3), "float16", offset=meta),
            "offset",
        ),
        (lambda meta: ops.add_normal(key(0), torch.ones(3), std=meta), "std"),
        (lambda meta: ops.gamma(key(0), 3, a=meta, device="cpu"), "a"),
        (lambda meta: ops.normal(key(0), offset=meta, out=torch.ones(3)), "offset"),
    ],
)
def test_a_meta_argument_cannot_make_a_real_result(call, name):
    with pytest.raises(ConfigurationError, match=f"^{name} is on the meta device"):
        call(torch.tensor(1, device="meta"))


def test_a_list_does_not_choose_the_device():
    with torch.device("meta"):
        assert ops.normal(key(0), std=[1, 2], offset=[3, 4, 5]).is_meta


def test_help_shows_a_draws_own_parameters():
    expected = ["key", "shape", "a", "scale", "dtype", "offset", "region", "out", "device"]
    assert list(inspect.signature(ops.gamma).parameters) == expected
    assert all(f"\n{name} : " in ops.gamma.__doc__ for name in expected)
