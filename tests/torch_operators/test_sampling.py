"""The operators for permutations and tokens, and where a traced offset goes."""

import numpy as np
import pytest
import torch
from torch._subclasses.fake_tensor import FakeTensorMode

import opake.torch
from opake.exceptions import ConfigurationError
from opake.random import key
from tests import reference

KEY, OFFSETS = key(11), torch.tensor([5, 9, 2])
LOGITS = torch.linspace(-3, 3, 150).reshape(3, 50).bfloat16()


def tokens(logits, offset):
    return opake.torch.sample_logits(KEY, logits, offset=offset, temperature=2, top_k=9, top_p=0.9)


def order(_, offset):
    return opake.torch.permutation(KEY, 300, offset=offset)


EXPECTED = {
    tokens: lambda row, offset: reference.sample_logits(11, offset, row.float(), 2, 9, 0.9),
    order: lambda _, offset: reference.permutation(11, offset, 300, np.arange(300)),
}


@pytest.mark.parametrize("draw", EXPECTED)
@pytest.mark.parametrize(
    "wrap",
    [lambda f: f, torch.vmap, lambda f: torch.compile(f, fullgraph=True, backend="aot_eager")],
)
def test_the_values(draw, wrap):
    expected = list(map(EXPECTED[draw], LOGITS, OFFSETS.tolist()))
    np.testing.assert_array_equal(wrap(draw)(LOGITS.clone().requires_grad_(), OFFSETS), expected)


def test_bad_arguments_are_named():
    with pytest.raises(ConfigurationError, match="top_p"):
        opake.torch.sample_logits(KEY, LOGITS, top_p=torch.tensor(0.0))
    with pytest.raises(ConfigurationError, match=r"^n "):
        opake.torch.permutation(KEY, -1)


class Dropping(torch.nn.Module):
    def forward(self, x, step):
        return opake.torch.dropout(KEY, x, 0.5, offset=step)


def test_a_traced_offset_moves_to_the_gpu_so_that_a_cuda_graph_reads_it_afresh():
    with FakeTensorMode():
        arguments = torch.empty(4, device="cuda"), torch.zeros((), dtype=torch.int64)
    graph = torch.export.export(Dropping(), arguments).graph
    (node,) = graph.find_nodes(op="call_function", target=torch.ops.opake.dropout.default)
    assert node.args[1].meta["val"].device.type == "cuda"
