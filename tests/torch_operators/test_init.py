import copy

import pytest
import torch
from scipy import stats
from torch import nn

from opake.exceptions import ConfigurationError
from opake.random import fold_in, key, normal
from opake.torch import init_
from tests import reference
from tests.support.draw_table import assert_same_bits

KEY = key(7)
LAYERS = {
    "linear": lambda: nn.Linear(30, 900),
    "bilinear": lambda: nn.Bilinear(3, 9, 900),
    "convolution": lambda: nn.Conv2d(8, 900, 3, groups=4),
    "transposed": lambda: nn.ConvTranspose1d(2, 900, 5),
    "embedding": lambda: nn.Embedding(3, 900, padding_idx=-1),
    "bag": lambda: nn.EmbeddingBag(3, 900),
    "norms": lambda: nn.Sequential(
        nn.BatchNorm2d(4), nn.LayerNorm(4), nn.GroupNorm(2, 4), nn.RMSNorm(4)
    ),
    "prelu": lambda: nn.PReLU(4, init=0.1),
    "lstm": lambda: nn.LSTM(3, 200, proj_size=4, bidirectional=True),
    "cell": lambda: nn.GRUCell(3, 200),
    "attention": lambda: nn.MultiheadAttention(256, 2, add_bias_kv=True, kdim=4),
    "transformer": lambda: nn.Transformer(128, 2, 1, 1, 400, batch_first=True),
}


@pytest.mark.parametrize("make", LAYERS.values(), ids=LAYERS)
def test_the_default_has_the_laws_of_torch(make):
    torch.manual_seed(0)
    theirs = make()
    ours = copy.deepcopy(theirs)
    for value in ours.state_dict().values():
        value.fill_(99)
    for name, value in init_(ours, KEY).state_dict().items():
        own, expected = value.ravel(), theirs.state_dict()[name].ravel()
        assert (own == 0).equal(expected == 0), name
        assert (
            stats.ks_2samp(own, expected, method="asymp").pvalue > 1e-4
            if len(own) > 4
            else own.equal(expected)
        ), name


def test_a_parameter_depends_on_its_name_alone():
    model = nn.ModuleDict({"first": nn.Linear(4, 3), "second": torch.compile(nn.Linear(4, 3))})
    expected = reference.uniform(
        reference.fold_in(7, "second.weight"), 0, range(12), low=-0.5, high=0.5
    )
    assert_same_bits(init_(model, KEY)["second"].weight.detach().ravel(), expected)


def test_a_tied_weight_goes_by_its_first_name():
    model = nn.Sequential(nn.Embedding(5, 4), nn.Linear(4, 5))
    model[1].weight = model[0].weight
    init_(model, KEY)
    assert model[1].weight is model[0].weight
    assert_same_bits(
        model[1].weight.detach().ravel(),
        reference.normal(reference.fold_in(7, "0.weight"), 0, range(20)),
    )


def test_a_rule_fills_returns_or_defers():
    def rule(name, parameter, own):
        assert own == fold_in(KEY, name)
        if name == "0.weight":
            return normal(own, out=parameter, mean=5, std=0)
        return torch.full((2,), 6.0) if name == "0.bias" else NotImplemented

    model = init_(nn.Sequential(nn.Linear(1, 2), nn.LayerNorm(2)), KEY, rule)
    assert [p.sum().item() for p in model.parameters()] == [10, 12, 2, 0]
    with pytest.raises(ConfigurationError, match=r"rule.*0.weight"):
        init_(model, KEY, lambda *_: 1.0)


class Zeroed(nn.Linear):
    def reset_parameters(self):
        nn.init.zeros_(self.weight)


@pytest.mark.parametrize("odd", [nn.ParameterList([torch.ones(2)]), Zeroed(2, 2), nn.LazyLinear(2)])
def test_what_is_unknown_is_refused_before_anything_changes(odd):
    model = nn.Sequential(nn.Linear(2, 2), odd)
    before = model[0].weight.clone()
    with pytest.raises(ConfigurationError, match=r"module's 1\."):
        init_(model, KEY)
    assert model[0].weight.equal(before)


def test_running_statistics_are_reset_in_a_layer_without_parameters():
    layer = nn.BatchNorm1d(3, affine=False)
    layer(torch.arange(6.0).view(2, 3))
    init_(layer, key(0))
    assert (layer.running_mean.tolist(), layer.running_var.tolist()) == ([0] * 3, [1] * 3)
    with pytest.raises(ConfigurationError, match="running_mean is lazy"):
        init_(nn.LazyBatchNorm1d(affine=False), key(0))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_16_bit_weights_are_the_float32_ones_rounded(dtype):
    narrow = init_(nn.Linear(512, 512, dtype=dtype), KEY).weight
    assert narrow.equal(init_(nn.Linear(512, 512), KEY).weight.to(dtype))
    assert stats.ttest_1samp(narrow.detach().double().ravel(), 0).pvalue > 1e-3
