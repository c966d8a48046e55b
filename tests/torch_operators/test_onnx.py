"""An exported module gives eager torch's bits on onnxruntime."""

import pytest
import torch
from torch import nn
from torch.nn.functional import scaled_dot_product_attention as attention

import opake.torch as ops
from opake.exceptions import ConfigurationError
from opake.onnx import from_torch, lower
from opake.random import key
from tests.onnx.models import check, run_stock

KEY = key(2**63 + 42)


class Calls(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x, offset):
        return self.function(x, offset)


def every_draw(x, offset):
    shape, stream = x.shape[offset.ndim :], {"offset": offset}
    own = stream | {"dtype": x.dtype}
    return (
        ops.dropout(KEY, x, 0.1, **stream),
        ops.dropout(KEY, x, 0.1, padded=True, **stream),
        ops.dropout(KEY, x, 0.3, offset=2**64 - 3),
        ops.uniform(KEY, shape, low=-0.1, high=0.7, **own),
        ops.normal(KEY, shape, mean=1e-9, std=1.000001, **own),
        ops.normal(KEY, shape, mean=x, std=x, **own),
        ops.bernoulli(KEY, shape, p=0.3, **stream),
        ops.bernoulli(KEY, shape, p=x, **own),
        ops.add_normal(KEY, x, std=0.1, **stream),
    )


def exported(module, x, offset):
    batch = {0: torch.export.Dim("batch")}
    shapes = [batch, batch if offset.ndim else None]
    model = from_torch(module, (x, offset), dynamic_shapes=shapes, input_names=["x", "offset"])
    check(model)
    lowered = lower(model)
    return lambda x, offset: run_stock(lowered, {"x": x.numpy(), "offset": offset.numpy()})


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.float16])
@pytest.mark.parametrize("per_row", [False, True])
def test_every_draw_with_a_dynamic_batch(dtype, per_row):
    def inputs(rows):
        x = torch.linspace(0.01, 0.99, rows * 33, dtype=dtype).view(rows, 3, 11)
        return x, torch.arange(rows) * 2**40 - 1 if per_row else torch.tensor(rows)

    run = exported(Calls(every_draw).eval(), *inputs(2))
    for found, expected in zip(run(*inputs(5)), every_draw(*inputs(5)), strict=True):
        assert found.tobytes() == expected.numpy().tobytes()


@pytest.mark.filterwarnings("ignore:Exporting a model while it is in training mode")
def test_a_keyed_model_keeps_its_noise():
    class Served(nn.Module):
        def __init__(self):
            super().__init__()
            self.model = nn.Sequential(nn.Dropout(0.3), nn.ReLU(), nn.Dropout(0.2))
            self.noise = ops.keyed(self.model, KEY)

        def forward(self, x, offset):
            with self.noise(step=4, rows=offset):
                return self.model(x) + torch.randn_like(x)

    module, x, ids = Served(), torch.ones(3, 4, 9), torch.tensor([17, -2, 2**50])
    (found,) = exported(module, x[:2], ids[:2])(x, ids)
    assert found.tobytes() == module(x, ids).numpy().tobytes()


@pytest.mark.parametrize(
    ("draw", "words"),
    [
        (lambda x, offset: ops.laplace(KEY, 3, offset=offset), "opake.torch.laplace"),
        (lambda x, offset: ops.normal(KEY, 3, region=slice(1)), "normal with a region"),
        (lambda x, offset: torch.randn_like(x), "torch's generator, in a RandomNormal"),
        (lambda x, offset: nn.functional.dropout(x), "torch's generator, in a Dropout"),
        (lambda x, offset: attention(*[x.view(1, 1, 3, 1)] * 3, dropout_p=0.5), "in a Dropout"),
        (lambda x, offset: torch.poisson(x), "torch.poisson"),
    ],
)
def test_any_other_draw_is_named(draw, words):
    with pytest.raises(ConfigurationError, match=words):
        from_torch(module := Calls(draw).eval(), (torch.ones(3), torch.tensor(0)))
    assert not torch.overrides._get_current_function_mode_stack()
    assert "forward" not in vars(module)


def test_dropout_that_is_off_is_no_draw():
    def layers(x, _):
        return attention(*[nn.functional.dropout(x, training=False)] * 3)

    check(from_torch(Calls(layers).eval(), (torch.ones(1, 1, 3, 2), torch.tensor(0))))
