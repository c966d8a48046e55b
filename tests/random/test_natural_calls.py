"""Calls that look innocent give the right answer or a clear error."""

import json
import uuid

import numpy as np
import pytest
import scipy.special
import scipy.stats
import torch
from hypothesis import given
from hypothesis import strategies as st

import opake.torch
from opake import random
from opake.exceptions import ConfigurationError, InputTypeError
from opake.random import WeightedTable, categorical, choice, key, multinomial, normal, sample_logits
from tests import reference
from tests.support.draw_table import assert_same_bits
from tests.support.fresh_interpreter import run

KEY = key(0)


@pytest.mark.parametrize("classes", [1, 2, 7, 512, 1001])
def test_rows_under_one_offset_take_consecutive_parts_of_its_stream(classes, isa):
    logits = np.random.default_rng(1).normal(size=(2, 3, classes))
    noise = reference.gumbel(0, 5, reference.indices(logits.shape), "float64")
    assert_same_bits(sample_logits(KEY, logits, offset=5), (logits + noise).argmax(-1))
    alike = sample_logits(KEY, logits, offset=np.full((2, 3), 5))
    assert_same_bits(alike, (logits + noise[0, 0]).argmax(-1))


@given(st.integers(1, 5000), st.sampled_from([2, 40, 10**9]), st.integers(0, 99))
def test_any_top_k_keeps_the_right_classes_among_ties(top_k, levels, seed):
    logits = np.random.default_rng(seed).integers(-levels, levels, 5000) / levels
    logits[::7] = -np.inf
    expected = reference.sample_logits(0, seed, logits, 50, top_k)
    assert sample_logits(KEY, logits, offset=seed, temperature=50, top_k=top_k) == expected


@pytest.mark.parametrize("logit", [np.finfo("f4").min, np.float32(1e30), -1e308])
def test_huge_equal_scores_are_equally_likely(logit):
    tokens = sample_logits(KEY, np.full((4000, 4), logit), temperature=0.1)
    assert scipy.stats.chisquare(np.bincount(tokens, minlength=4)).pvalue > 1e-3


@pytest.mark.parametrize(
    "call",
    [
        lambda: random.poisson(KEY, lam=np.ones(10**6), offset=np.arange(10**6)),
        lambda: normal(KEY, mean=np.ones((4, 8)), offset=range(4)),
        lambda: random.dirichlet(KEY, alpha=np.ones((4, 8)), offset=np.arange(4)),
        lambda: opake.torch.normal(KEY, mean=torch.ones(4, 8), offset=torch.arange(4)),
        lambda: categorical(KEY, np.ones((4, 8)), offset=np.arange(4)),
        lambda: sample_logits(KEY, np.ones((4, 8)), temperature=np.ones((4, 1))),
    ],
)
def test_a_call_that_could_pair_or_cross_its_rows_is_refused(call):
    with pytest.raises(ConfigurationError, match="ambiguous"):
        call()


def test_categorical_pairs_each_row_with_its_offset():
    logits, ids = np.random.default_rng(1).normal(size=(50, 9)), np.arange(50) * 3
    expected = [
        reference.categorical(0, int(i), row, (1,))[0] for i, row in zip(ids, logits, strict=True)
    ]
    assert categorical(KEY, logits, (), offset=ids).tolist() == expected


@pytest.mark.parametrize("library", [random, opake.torch])
@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("uniform", {"low": 1.7e9, "high": 1.7e9 + 60}),
        ("normal", {"mean": 1e9}),
        ("normal", {"mean": [0, 1e9, 0]}),
        ("laplace", {"loc": 10**9}),
        ("truncated_normal", {"mean": 1e9, "low": 1e9}),
        ("triangular", {"left": 1e9, "mode": 1e9 + 1, "right": 1e9 + 100}),
    ],
)
def test_the_default_type_is_refused_where_it_would_swallow_the_spread(library, name, parameters):
    draw = getattr(library, name)
    with pytest.raises(ConfigurationError, match='dtype="float64"'):
        draw(KEY, (99, 3), **parameters)
    assert len(np.unique(draw(KEY, (99, 3), dtype="float64", **parameters))) == 297
    assert draw(KEY, (99, 3), dtype="float32", **parameters).shape == (99, 3)


def test_a_float32_location_or_no_spread_is_taken_as_meant():
    assert normal(KEY, mean=np.float32(1e9)) == normal(KEY, mean=1e9, std=0) == 1e9


def test_a_lone_value_is_a_scalar_unless_a_shape_is_given():
    assert type(random.exponential(KEY)) is type(normal(KEY, mean=np.array(1.0))) is np.float32
    assert type(random.exponential(KEY, ())) is np.ndarray
    logits = np.zeros(3)
    indices = categorical(KEY, logits), sample_logits(KEY, logits), choice(KEY, 3)
    assert {type(each) for each in (*indices, WeightedTable([1, 2]).sample(KEY))} == {np.int64}
    time = random.exponential(KEY, dtype=float)
    assert json.loads(json.dumps(time)) == reference.exponential(0, 0, 0, "float64")


@pytest.mark.parametrize("deviation", [1, 3])
def test_multinomial_takes_a_float32_softmax_over_many_classes(deviation):
    logits = torch.from_numpy(normal(KEY, (40, 50_000), std=deviation))
    logits[:, -1] = -torch.inf
    counts = multinomial(KEY, n=10**9, pvals=logits.softmax(-1))
    assert (counts.sum(-1) == 10**9).all()
    assert not counts[:, -1].any()
    with pytest.raises(ConfigurationError, match="pvals"):
        multinomial(KEY, n=1, pvals=logits.softmax(-1) * 1.02)


def test_a_gamma_does_not_underflow_before_it_is_scaled():
    drawn = random.gamma(KEY, 10**5, a=1e-3, scale=1e300, dtype="float64")
    # Near 0, the law of a standard gamma is x**a / Gamma(a + 1).
    log_least = -1075 * np.log(2) - np.log(1e300)
    expected = np.exp(1e-3 * log_least) / scipy.special.gamma(1.001)
    assert scipy.stats.binomtest(int((drawn == 0).sum()), 10**5, expected).pvalue > 1e-3


def test_weights_too_far_apart_for_one_scale_all_count():
    assert choice(KEY, 2, 2, weights=[1e308, 1e-300], replace=False).tolist() == [0, 1]
    weights = [1e-300, 1e308, 3e-300, 0]
    samples = choice(KEY, 4, 2, weights=weights, replace=False, offset=np.arange(2000))
    assert (samples[:, 0] == 1).all()
    assert set(samples[:, 1]) == {0, 2}
    assert scipy.stats.binomtest(int((samples[:, 1] == 2).sum()), 2000, 0.75).pvalue > 1e-3


def test_an_error_gives_the_first_bad_value_and_its_index():
    rates = np.ones((3, 4))
    rates[1, 2], rates[2, 0] = -7, np.nan
    with pytest.raises(ConfigurationError, match=r"lam\[1, 2\] is -7"):
        random.poisson(KEY, lam=rates)
    with pytest.raises(ConfigurationError, match="mean is nan") as raised:
        normal(KEY, mean=np.nan)
    assert "float32" not in str(raised.value)


@pytest.mark.parametrize("column", [[1, None, 3], np.array([1, np.nan, 3])])
def test_a_null_among_offsets_is_called_one(column):
    with pytest.raises(InputTypeError, match=r"offset\[1\] is null"):
        normal(KEY, offset=column)


def test_any_uuid_can_be_folded_in():
    number = uuid.UUID("f" * 32).int
    assert random.fold_in(KEY, number).seed == reference.fold_in(0, number)


def test_a_truncated_normal_needs_only_one_bound():
    expected = reference.truncated_normal(0, 0, range(99), low=0, high=np.inf)
    assert_same_bits(random.truncated_normal(KEY, 99, low=0), expected)


@pytest.mark.parametrize("imports", ["import opake, torch", "import torch, opake"])
def test_a_checkpoint_that_holds_a_key_loads(imports, tmp_path):
    torch.save({"key": key(7)}, path := tmp_path / "checkpoint.pt")
    assert run(f"{imports}; print(torch.load({str(path)!r})['key'].seed)", "") == "7"


@pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning", "ignore::DeprecationWarning")
def test_tracers_refuse_a_draw_that_they_would_leave_out():
    from torch.fx.experimental.proxy_tensor import make_fx

    def noisy(x):
        return random.add_normal(KEY, x)

    with pytest.raises(ConfigurationError, match="cannot record"):
        torch.jit.trace(noisy, torch.ones(2))
    with pytest.raises(ConfigurationError, match="cannot record"):
        make_fx(noisy)(torch.ones(2))
