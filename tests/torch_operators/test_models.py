"""Real architectures, unchanged: training under `keyed`, `init_`, and `TokenSampler`."""

import functools
import os
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

from opake.exceptions import ConfigurationError
from opake.random import key, normal, sample_logits
from opake.torch import TokenSampler, init_, keyed
from tests import reference
from tests.torch_operators.keyed_training import KEY, MODELS, distilbert, fresh, gpt2, llama, train

ROOT = Path(__file__).parents[2]
WHOLE, PAIRS = [list(range(8))], [[6, 1], [0, 7], [3, 4], [5, 2]]
each_model = pytest.mark.parametrize("name", MODELS)


@functools.cache
def trained(name):
    return train(fresh(name), WHOLE)


def assert_trained(weights, name):
    # Llama's normalisation is in float32, whatever the model's type.
    assert (weights - trained(name)).abs().max() < (1e-6 if name == "llama" else 1e-12)


@each_model
def test_the_micro_batch_and_its_padding_do_not_matter(name):
    assert_trained(train(fresh(name), PAIRS), name)
    assert (train(fresh(name), WHOLE, range(1, 4)) - trained(name)).abs().max() > 1e-4


@each_model
def test_a_resumed_run_has_the_same_weights(name):
    train(stopped := fresh(name), WHOLE, range(2))
    (resumed := MODELS[name]().double()).load_state_dict(stopped.state_dict())
    assert_trained(train(resumed, PAIRS, [2]), name)


@pytest.mark.parametrize("name", ["gpt2", "distilbert", "llama"])
@pytest.mark.parametrize("reentrant", [False, True])
def test_checkpointing_does_not_matter(name, reentrant):
    (model := fresh(name)).gradient_checkpointing_enable({"use_reentrant": reentrant})
    assert_trained(train(model, PAIRS), name)


@each_model
def test_compiling_does_not_matter(name):
    graphs = []

    def backend(graph, _):
        graphs.append(graph)
        return graph.forward

    assert_trained(train(torch.compile(fresh(name), fullgraph=True, backend=backend), WHOLE), name)
    assert len(graphs) == 1


def test_two_ranks_have_the_same_weights(tmp_path):
    command = [sys.executable, "-m", "tests.torch_operators.keyed_training", tmp_path]
    options = {"cwd": ROOT, "env": os.environ | {"GLOO_SOCKET_IFNAME": "lo"}}
    with subprocess.Popen([*command, "1"], **options) as other:
        try:
            subprocess.run([*command, "0"], check=True, timeout=300, **options)
            assert other.wait(60) == 0
        finally:
            other.kill()
    weights = torch.load(tmp_path / "1.pt")
    for name in MODELS:
        assert_trained(weights[name], name)


def test_the_trainer_example(capsys):
    runpy.run_path(str(ROOT / "examples/keyed_trainer.py"))["main"]()
    assert float(capsys.readouterr().out.split()[-1]) < 1e-6


def specified(name, shape, offset, **parameters):
    seed = reference.fold_in(42, name)
    return reference.normal(seed, offset, reference.indices(shape), **parameters)


def test_a_model_gets_its_own_initialisation_inside_a_wrapper_too():
    model = init_(nn.ModuleDict({"bert": distilbert()}), KEY)
    name = "bert.distilbert.embeddings.position_embeddings.weight"
    weight = model.get_parameter(name).detach().numpy()
    assert np.array_equal(weight, specified(name, weight.shape, 1, std=0.02))


@pytest.mark.parametrize("make", [gpt2, distilbert, llama])
@pytest.mark.parametrize(
    "rule", [None, lambda _, p, k: normal(k, out=p, std=0.02) if p.ndim > 1 else NotImplemented]
)
def test_nothing_is_left_of_what_the_model_held(make, rule):
    spoilt, usual = make(), make()
    for parameter in spoilt.parameters():
        parameter.data.fill_(torch.nan)
    pairs = [init_(model, KEY, rule).parameters() for model in (spoilt, make())]
    for found, again, own in zip(*pairs, usual.parameters(), strict=True):
        assert found.equal(again)
        assert found.std() < 0.03 if own.ndim > 1 else rule or found.equal(own)


def test_a_partial_initialiser_runs_over_the_model_s_own():
    model = init_(distilbert(), KEY, using=lambda model: model.vocab_transform.weight.zero_())
    embeddings = init_(distilbert(), KEY).distilbert.embeddings.word_embeddings.weight
    assert model.distilbert.embeddings.word_embeddings.weight.equal(embeddings)
    assert not model.vocab_transform.weight.any()


def test_a_rule_may_use_torch_s_draws():
    layer = init_(nn.Linear(6, 5), KEY, lambda name, parameter, _: torch.randn(parameter.shape))
    assert np.array_equal(layer.weight.detach(), specified("weight", (5, 6), 1))


def test_a_sparse_buffer_is_left_alone():
    layer = nn.Linear(3, 3, bias=False)
    layer.register_buffer("graph", torch.eye(3).to_sparse())
    init_(layer, KEY, using=lambda: layer.weight.copy_(layer.graph @ torch.randn(3, 3)))
    assert np.array_equal(layer.weight.detach(), specified("weight", (3, 3), 1))


def copied(layer):
    layer.weight.copy_(2 * torch.randn(layer.weight.shape))


def assigned(layer):
    layer.weight.data = 2 * torch.randn(layer.weight.shape)


def truncated(layer):
    layer.weight.copy_(nn.init.trunc_normal_(torch.empty(layer.weight.shape), a=0, b=1))


def orthogonal(layer):
    nn.init.orthogonal_(layer.weight)


@pytest.mark.parametrize("each", [copied, assigned, truncated, orthogonal])
def test_any_initialiser_is_keyed_by_names(each):
    def made(*names):
        model, state = nn.ModuleDict({n: nn.Linear(6, 5) for n in names}), torch.get_rng_state()
        init_(model, KEY, using=lambda model: [each(layer) for layer in model.values()])
        assert torch.get_rng_state().equal(state)
        return model

    small, large = made("b"), made("a", "b")
    assert small.b.weight.equal(large.b.weight)
    assert small.b.bias.equal(large.b.bias)
    assert not large.a.weight.equal(large.b.weight)
    if each in (copied, assigned):
        assert np.array_equal(small.b.weight.detach(), 2 * specified("b.weight", (5, 6), 1))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"rule": lambda name, p, k: NotImplemented if name == "z" else p.zero_()}, "z has no"),
        ({"using": lambda model: model.a.weight.zero_()}, "y has no default"),
        ({"using": lambda: None}, "using wrote no parameter"),
        (
            {"using": lambda m: [m.y.zero_(), torch.native_dropout(m.z, 0.5, True)]},
            "native_dropout",
        ),
    ],
)
def test_a_refusal_comes_before_any_change(options, words):
    model = nn.ModuleDict({"a": nn.Linear(3, 3)})
    model.y, model.z = nn.Parameter(torch.ones(3)), nn.Parameter(torch.ones(3))
    before = nn.utils.parameters_to_vector(model.parameters())
    with pytest.raises(ConfigurationError, match=words):
        init_(model, KEY, **options)
    assert nn.utils.parameters_to_vector(model.parameters()).equal(before)


PROMPTS = {"ada": [3, 4, 5, 6], "bob": [7], "eve": [7]}


def generated(requests, **options):
    rows = [
        [0] * (max(len(PROMPTS[n]) for n in requests) - len(PROMPTS[r])) + PROMPTS[r]
        for r in requests
    ]
    tokens = torch.tensor(rows)
    options |= {"attention_mask": tokens > 0, "max_new_tokens": 10, "pad_token_id": 0}
    return generator().generate(tokens, **options)[:, -10:].tolist()


@functools.cache
def generator():
    return fresh("gpt2").eval()


def test_a_request_s_text_is_its_own():
    def texts(*requests):
        return generated(requests, logits_processor=[TokenSampler(KEY, requests, top_p=0.9)])

    ada, bob, eve = texts(*PROMPTS)
    assert texts("eve", "bob") == [eve, bob]
    assert texts("ada") == [ada]
    assert bob != eve


def test_each_token_is_the_specified_draw():
    sampler, logits = TokenSampler(KEY, ["ada"], temperature=0.7), torch.linspace(0, 1, 50)[None]
    for tokens, position in ([5], 0), ([5, 1], 1), ([5, 1, 1], 2), ([6, 1], 0):
        offset = reference.offset_of(reference.offset_of("ada"), position)
        expected = sample_logits(KEY, logits[0].numpy(), offset=offset, temperature=0.7)
        assert sampler(torch.tensor([tokens]), logits).argmax() == expected


def test_generate_may_sample_inside_a_block():
    def texts(*requests):
        with keyed(generator(), key(1))(step=0, rows=requests):
            return generated(requests, do_sample=True, temperature=0.7)

    assert texts(*PROMPTS)[1:2] == texts("bob") != texts("eve")


def test_the_sampler_refuses_what_does_not_fit():
    with pytest.raises(ConfigurationError, match="top_p"):
        TokenSampler(KEY, [1], top_p=2)
    (sampler := TokenSampler(KEY, [1]))(torch.tensor([[5]]), torch.zeros(1, 9))
    with pytest.raises(ConfigurationError, match="make a new TokenSampler"):
        sampler(torch.tensor([[5, 6, 7]]), torch.zeros(1, 9))
    with pytest.raises(ConfigurationError, match="requests has 1 ids"):
        generated(["ada"], logits_processor=[TokenSampler(KEY, [1])], num_beams=2)
