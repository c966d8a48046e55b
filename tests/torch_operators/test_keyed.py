"""`keyed`: the values of its draws, what they depend on, and what it refuses."""

import contextlib
import copy
import pickle

import numpy as np
import pytest
import torch
from scipy import stats
from torch import distributions as laws
from torch import nn
from torch.nn import functional as fn
from torch.utils.checkpoint import checkpoint

import opake.torch
from opake.exceptions import ConfigurationError, InputTypeError
from opake.random import key, secret_key
from opake.torch import keyed
from tests import reference

SEED, IDS = 42, torch.tensor([17, 230, 9])
KEY = key(SEED)


class Calls(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


def run(function, x, rows=IDS, step=5, **options):
    model = nn.Sequential(Calls(function))
    with keyed(model, KEY, **options)(step=step, rows=rows):
        return model(x)


def specified_offset(ids, *counts):
    strides = [reference.offset_of(n) | 1 for n in range(len(counts))]
    return (reference.offset_of(*ids) + sum(map(int.__mul__, counts, strides))) % 2**64


def test_the_values_are_the_specified_ones():
    seed = reference.fold_in(reference.fold_in(SEED, "opake.torch.keyed"), "0")
    x, places = torch.ones(3, 2, 4, 9), reference.indices(9)
    masks, normals, lone = run(lambda x: (fn.dropout(x), torch.randn_like(x), torch.rand([])), x)
    for row, head, query in np.ndindex(3, 2, 4):
        first, second = [specified_offset((5, int(IDS[row])), n, head, query) for n in (0, 1)]
        expected = reference.dropout(seed, first, places, np.ones(9, "f4"), 0.5)
        assert masks[row, head, query].tolist() == expected.tolist()
        assert normals[row, head, query].tolist() == reference.normal(seed, second, places).tolist()
    assert lone == reference.uniform(seed, specified_offset((5,), 2), np.arange(1))[0]


def test_padded_dropout_has_the_specified_values():
    masks = opake.torch.dropout(KEY, torch.ones(3, 4, 9), 0.5, offset=IDS, padded=True)
    for row, query in np.ndindex(3, 4):
        offset = (int(IDS[row]) + query * (reference.offset_of(1) | 1)) % 2**64
        expected = reference.dropout(SEED, offset, reference.indices(9), np.ones(9, "f4"), 0.5)
        assert masks[row, query].tolist() == expected.tolist()
    assert opake.torch.dropout(KEY, torch.ones(4, 9), 0.5, offset=9, padded=True).equal(masks[2])


def moments(mean, variance):
    return lambda x: stats.ttest_1samp([x, (x - mean) ** 2], [[mean], [variance]], axis=1).pvalue


def follows(law):
    return lambda x: stats.kstest(x, law.cdf).pvalue


#: Each takes a tensor of ones. The laws are SciPy's, or the mean and the variance.
DRAWS = {
    "rand": (lambda x: torch.rand(*x.shape), follows(stats.uniform())),
    "rand, out": (lambda x: torch.rand(x.shape, out=x.clone()), follows(stats.uniform())),
    "randn": (lambda x: torch.randn(size=x.shape, dtype=x.dtype), follows(stats.norm())),
    "complex": (lambda x: torch.randn_like(x + 0j).imag, follows(stats.norm(0, 0.5**0.5))),
    "rand_like": (torch.rand_like, follows(stats.uniform())),
    "randint": (lambda x: torch.randint(2, 7, x.shape), moments(4, 2)),
    "randint by name": (lambda x: torch.randint(high=5, size=x.shape), moments(2, 2)),
    "randint_like": (lambda x: torch.randint_like(x, 5), moments(2, 2)),
    "random_": (lambda x: x.byte().random_(), moments(127.5, (256**2 - 1) / 12)),
    "uniform_": (lambda x: x.clone().uniform_(-1, 3), follows(stats.uniform(-1, 4))),
    "from": (lambda x: x.clone().uniform_(**{"from": 1, "to": 2}), follows(stats.uniform(1))),
    "init": (lambda x: nn.init.normal_(x.clone(), std=2), follows(stats.norm(0, 2))),
    "normal": (lambda x: torch.normal(x, 2 * x), follows(stats.norm(1, 2))),
    "normal, size": (lambda x: torch.normal(1, 2, x.shape), follows(stats.norm(1, 2))),
    "log_normal_": (lambda x: x.clone().log_normal_(0, 0.5), follows(stats.lognorm(0.5))),
    "geometric_": (lambda x: x.clone().geometric_(0.25), moments(4, 12)),
    "bernoulli": (lambda x: torch.bernoulli(x / 4), moments(1 / 4, 3 / 16)),
    "bernoulli_": (lambda x: x.clone().bernoulli_(0.25), moments(1 / 4, 3 / 16)),
    "dropout": (lambda x: fn.dropout(x.clone(), 0.2, inplace=True), moments(1, 0.25)),
    "torch.dropout": (lambda x: torch.dropout(x, 0.2, train=True), moments(1, 0.25)),
    "dropout1d": (lambda x: fn.dropout1d(x, 0.2)[..., :1], moments(1, 0.25)),
    "dropout2d": (lambda x: fn.dropout2d(x[..., None], 0.2)[..., :1, 0], moments(1, 0.25)),
    "dropout3d": (
        lambda x: fn.dropout3d(x[..., None, None], 0.2)[..., :1, 0, 0],
        moments(1, 0.25),
    ),
    "alpha": (lambda x: fn.alpha_dropout(torch.randn_like(x), 0.2, True), moments(0, 1)),
    "rrelu": (lambda x: fn.rrelu(-x, 0.1, 0.3, True), follows(stats.uniform(-0.3, 0.2))),
    "gumbel_softmax": (
        lambda x: fn.gumbel_softmax(x[..., :2])[..., :1],
        follows(stats.uniform()),
    ),
    "Normal": (lambda x: laws.Normal(x, 2).rsample(), follows(stats.norm(1, 2))),
    "Laplace": (lambda x: laws.Laplace(x, 2).sample(), follows(stats.laplace(1, 2))),
    "Cauchy": (lambda x: laws.Cauchy(x, 2).sample(), follows(stats.cauchy(1, 2))),
    "Exponential": (lambda x: laws.Exponential(2 * x).sample(), follows(stats.expon(0, 0.5))),
    "Gamma": (lambda x: laws.Gamma(x / 2, 2).rsample(), follows(stats.gamma(0.5, 0, 0.5))),
    "Beta": (lambda x: laws.Beta(2 * x, 3).rsample(), follows(stats.beta(2, 3))),
    "StudentT": (lambda x: laws.StudentT(4 * x).sample(), follows(stats.t(4))),
    "Poisson": (lambda x: laws.Poisson(3 * x).sample(), moments(3, 3)),
    "Binomial": (lambda x: laws.Binomial(8, x / 4).sample(), moments(2, 1.5)),
    "Categorical": (
        lambda x: laws.Categorical(x[..., None] * torch.tensor([1, 0, 3])).sample(),
        moments(1.5, 0.75),
    ),
    "multinomial": (
        lambda x: torch.multinomial((x[..., :3] * torch.tensor([1, 0, 3])).view(-1, 3), 2).view(
            len(x), -1, 2
        )[..., :1],
        moments(1.5, 0.75),
    ),
}


@pytest.mark.parametrize("name", DRAWS)
def test_a_draw_has_its_law_and_follows_its_sample(name):
    draw, pvalues = DRAWS[name]
    whole = run(draw, torch.ones(3, 900, 5))
    assert np.min(pvalues(whole.double().flatten().numpy())) > 1e-4
    part = run(draw, torch.ones(2, 7, 4), rows=IDS[[2, 0]])
    assert part.equal(whole[[2, 0], :7, :4])
    assert not run(draw, torch.ones(3, 900, 5), step=6).equal(whole)


def test_rsample_carries_gradients():
    alpha = torch.full((3, 4000), 2.0, requires_grad=True)
    run(lambda x: laws.Gamma(x, 1).rsample(), alpha).sum().backward()
    assert abs(alpha.grad.mean() - 1) < 0.02  # The mean is alpha.


def test_draws_without_a_batch_follow_the_step_alone():
    def draw(_):
        return torch.randperm(9) + torch.rand([])

    assert run(draw, None).equal(run(draw, None, rows=["a"]))
    assert run(draw, None).floor().sort().values.tolist() == list(range(9))
    assert run(fn.dropout, torch.ones(5, 9), None).equal(
        run(fn.dropout, torch.ones(5, 9), batch_axes={"": None})
    )


def test_a_merged_axis_has_the_values_of_the_two_apart():
    x, merged = torch.ones(3, 5, 9), {"batch_axes": {"0": "merged"}}
    assert run(fn.dropout, x.view(15, 9), **merged).equal(run(fn.dropout, x).view(15, 9))
    with pytest.raises(ConfigurationError, match="not the batch"):
        run(fn.dropout, x.view(5, 27), **merged)


def test_a_caught_error_leaves_later_draws_alone():
    class Tries(nn.Linear):
        def forward(self, x):
            with contextlib.suppress(RuntimeError):
                self.inner(x)
            return fn.dropout(x)

    fits, fails, x = Tries(1, 1), Tries(1, 1), torch.ones(3, 50)
    fits.inner, fails.inner = nn.Linear(50, 1), nn.Linear(2, 1)
    assert run(fits, x).equal(run(fails, x))


def test_ids_may_come_in_any_container():
    x = torch.ones(3, 50)
    for rows in (IDS.tolist(), IDS.numpy().astype("i2"), IDS.int()):
        assert run(fn.dropout, x, rows, torch.tensor(5)).equal(run(fn.dropout, x))


@pytest.mark.parametrize("options", [{"is_causal": True}, {"scale": 0.3, "enable_gqa": True}, {}])
def test_attention_is_torch_s_but_for_the_mask(options):
    query, others = torch.randn(3, 4, 5, 8), torch.randn(2, 3, 2 if "scale" in options else 4, 5, 8)
    mask = None if options else torch.arange(25).view(5, 5) % 6 > torch.arange(5)[:, None] + 1

    def attend(p):
        return fn.scaled_dot_product_attention(query, *others, mask, p, **options)

    torch.testing.assert_close(run(attend, 1e-12), attend(0))


@pytest.mark.parametrize("need_weights", [False, True])
def test_a_sequence_first_model_is_keyed_by_its_second_axis(need_weights):
    def outputs(batch_first, x):
        torch.manual_seed(0)
        layer = nn.TransformerEncoderLayer(8, 2, 16, 0.3, batch_first=batch_first).double()
        with keyed(layer, KEY)(step=0, rows=IDS):
            return layer(x) + layer.self_attn(x, x, x, need_weights=need_weights and batch_first)[0]

    x = torch.randn(3, 3, 8).double()  # Only the layer says which axis is the batch.
    torch.testing.assert_close(outputs(False, x.transpose(0, 1)).transpose(0, 1), outputs(True, x))


class Twice(nn.Module):
    """It calls one module twice, and draws between its modules."""

    def __init__(self, reentrant=None):
        super().__init__()
        torch.manual_seed(0)
        self.layer, self.reentrant = nn.Sequential(nn.Linear(8, 8), nn.Dropout(0.4)), reentrant

    def part(self, x):
        return self.layer(x).tanh() * torch.rand_like(x)

    def forward(self, x):
        for _ in range(2):
            is_plain = self.reentrant is None
            x = self.part(x) if is_plain else checkpoint(self.part, x, use_reentrant=self.reentrant)
        return x


def gradient(model, call=None, inside=False, autocast=False):
    noise, x, losses = keyed(model, KEY), torch.ones(3, 8, requires_grad=True), []
    for step in (1, 2, 3):
        with noise(step=step, rows=IDS + step), torch.autocast("cpu", enabled=autocast):
            losses.append((model if call is None else call)(x).sum())
            if inside:
                losses[-1].backward()
    if not inside:
        for loss in losses:
            loss.backward()
    return x.grad


@pytest.mark.parametrize("reentrant", [False, True])
@pytest.mark.parametrize("inside", [False, True])
@pytest.mark.parametrize("autocast", [False, True])
def test_checkpointing_is_exact_wherever_backward_is_called(reentrant, inside, autocast):
    found = gradient(Twice(reentrant), inside=inside, autocast=autocast)
    assert found.equal(gradient(Twice(), autocast=autocast))


def counted(graphs):
    return lambda graph, _: graphs.append(graph) or graph.forward


def test_a_compiled_model_is_exact_and_compiled_once():
    model, graphs = Twice(), []
    compiled = torch.compile(model, fullgraph=True, backend=counted(graphs))
    assert gradient(model, compiled).equal(gradient(Twice()))
    assert len(graphs) == 1
    compiled = torch.compile(Twice(), fullgraph=True)
    torch.testing.assert_close(gradient(compiled), gradient(Twice()))


@pytest.mark.parametrize("reentrant", [False, True])
def test_a_compiled_checkpoint_is_exact(reentrant):
    compiled = torch.compile(Twice(reentrant), fullgraph=True, backend="aot_eager")
    assert gradient(compiled).equal(gradient(Twice()))


def test_a_block_inside_a_compiled_function_breaks_the_graph():
    model = Twice()
    noise = keyed(model, KEY)

    def forward(step):
        with noise(step=step, rows=IDS):
            return model(torch.ones(3, 8))

    assert torch.compile(forward, backend="eager")(3).equal(forward(3))
    torch.compiler.reset()
    with pytest.raises(torch._dynamo.exc.Unsupported):
        torch.compile(forward, fullgraph=True, backend="eager")(3)


def test_every_draw_compiles(monkeypatch):
    def draw_all(x):
        return [draw(x) for draw, _ in DRAWS.values()]

    monkeypatch.setattr(laws.Distribution, "_validate_args", False)
    compiled, x = torch.compile(draw_all, fullgraph=True, backend="eager"), torch.ones(3, 4, 5)
    torch.testing.assert_close(run(compiled, x), run(draw_all, x), rtol=0, atol=0)


def test_two_models_keep_their_own_keys():
    first, second, x = nn.Dropout(), nn.Dropout(), torch.ones(3, 99)
    one, other = keyed(first, key(1)), keyed(second, key(2))
    with one(step=0), other(step=0):
        together = first(x), second(x)
    with one(step=0):
        assert first(x).equal(together[0])
    assert not together[0].equal(together[1])


def test_the_model_and_torch_s_generator_are_left_as_they_were():
    model = Twice()
    before, state = len(pickle.dumps(copy.deepcopy(model))), torch.get_rng_state()
    with keyed(model, KEY)(step=0):
        model(torch.ones(3, 8))
    assert len(pickle.dumps(copy.deepcopy(model))) == before
    assert torch.get_rng_state().equal(state)


class OwnCheckpoint(torch.autograd.Function):
    @staticmethod
    def forward(context, module, x):
        return module(x)


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda x: fn.dropout(x.T), r"axis 0 is not the batch of 3 rows; .*batch_axes=\{'0'"),
        (lambda x: torch.rand(3, generator=torch.Generator()), "torch.Generator"),
        (lambda x: torch.native_dropout(x, 0.5, True), "native_dropout"),
        (torch.ops.aten.rand_like, "torch's own generator"),
        (nn.LSTM(8, 8, 2, dropout=0.5), "put nn.Dropout"),
    ],
)
def test_what_cannot_be_keyed_names_the_module_and_the_way_out(function, words):
    with pytest.raises(ConfigurationError, match=rf"^module '0(.function)?' .*{words}"):
        run(function, torch.ones(3, 8))
    assert not torch.overrides._get_current_function_mode_stack()


def test_a_foreign_checkpoint_is_refused():
    model = nn.Dropout()
    with pytest.raises(ConfigurationError, match=r"autograd\.Function"), keyed(model, KEY)(step=0):
        OwnCheckpoint.apply(model, torch.ones(3))


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: keyed(fn.dropout, KEY), "model"),
        (lambda: keyed(Twice(), secret_key()), "key"),
        (lambda: keyed(Twice(), KEY, batch_axes={"layers": 1}), "batch_axes"),
        (lambda: keyed(Twice(), KEY)(step=0.5), "step"),
        (lambda: keyed(Twice(), KEY)(step=IDS), "step"),
        (lambda: keyed(Twice(), KEY)(step=0, rows=[0.5]), r"rows\[0\]"),
        (lambda: keyed(Twice(), KEY)(step=0, rows=3), "rows"),
    ],
)
def test_bad_input(call, words):
    with pytest.raises((ConfigurationError, InputTypeError), match=words):
        call()
