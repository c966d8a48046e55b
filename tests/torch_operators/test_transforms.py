"""The operators under torch's compilers and function transforms."""

import io

import pytest
import torch
from torch.utils.checkpoint import checkpoint

import opake.torch as ops
from opake.exceptions import ConfigurationError, InputTypeError
from opake.random import key
from tests import reference
from tests.support.draw_table import assert_same_bits

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

SEED = 2**64 - 3
KEY = key(SEED)
STEP = torch.tensor(4)


def ramp(*shape, **options):
    return (
        torch.linspace(1, 2, torch.Size(shape).numel(), dtype=torch.float64)
        .view(shape)
        .requires_grad_(**options)
    )


def noisy(x, step):
    """Uses each kind of operator, and nothing that a compiler could round differently."""
    y = ops.add_normal(KEY, ops.dropout(KEY, x, 0.25, offset=step), std=x, offset=step + 1)
    y = ops.normal(KEY, mean=y, std=x, dtype=x.dtype, offset=step + 2)
    counts = ops.poisson(KEY, lam=x.detach(), offset=step) + ops.integers(KEY, x.shape, high=9)
    rounded = ops.stochastic_round(KEY, x.detach().float(), torch.bfloat16, offset=step)
    return y + counts + rounded + ops.gamma(KEY, (9, x.shape[-1]), a=2, region=3, offset=step)


def slope(x, step):
    index, ones = reference.indices(x.numel()).reshape(x.shape), torch.ones_like(x).numpy()
    noise = [reference.normal(SEED, step + n, index, "float64") for n in (1, 2)]
    return torch.from_numpy(reference.dropout(SEED, step, index, ones, 0.25) + noise[0] + noise[1])


def counted(graphs):
    return lambda graph, inputs: graphs.append(graph) or graph


@pytest.mark.parametrize("backend", ["aot_eager", "inductor"])
def test_a_compiled_function_has_the_same_values_and_gradients(backend):
    x = ramp(3, 50)
    y = torch.compile(noisy, fullgraph=True, backend=backend)(x, STEP)
    assert y.equal(noisy(x, 4))
    torch.testing.assert_close(torch.autograd.grad(y.sum(), x)[0], slope(x, 4))


@pytest.mark.parametrize("backend", [None, "aot_eager", "inductor"])
def test_a_counter_may_move_on_before_the_backward_pass(backend):
    def forward(x, step):
        y = ops.dropout(KEY, x, 0.5, offset=step) + ops.dropout(KEY, x, 0.5, offset=step.clone())
        step += 1
        return y

    run = torch.compile(forward, fullgraph=True, backend=backend) if backend else forward
    x, step = ramp(64), torch.tensor(4)
    (gradient,) = torch.autograd.grad(run(x, step).sum(), x)
    twos = torch.full_like(x, 2).numpy()
    assert_same_bits(gradient, reference.dropout(SEED, 4, reference.indices(64), twos, 0.5))
    assert step == 5


@pytest.mark.parametrize(("wrap", "most"), [(torch.tensor, 1), (int, 2)])
def test_a_new_step_is_not_compiled_again(wrap, most):
    graphs, x = [], ramp(5)
    compiled = torch.compile(noisy, fullgraph=True, backend=counted(graphs))
    for step in range(2, 7):
        assert compiled(x, wrap(step)).equal(noisy(x, step))
    assert len(graphs) <= most


def test_new_keys_and_shapes_are_not_compiled_again():
    def draw(own, x):
        return ops.dropout(own, x, 0.5) + ops.uniform(own, x.shape, dtype=float)

    graphs = []
    compiled = torch.compile(draw, fullgraph=True, backend=counted(graphs))
    for n in range(2, 14):
        own, x = key(0x9E3779B97F4A7C15 * n), ramp(n)
        assert compiled(own, x).equal(draw(own, x))
    assert len(graphs) <= 3


class Block(torch.nn.Module):
    def __init__(self, own):
        super().__init__()
        self.key = own

    def forward(self, x):
        return ops.dropout(self.key, x, 0.5)


@torch._dynamo.config.patch(allow_unspec_int_on_nn_module=True)
def test_blocks_that_hold_their_keys_can_share_a_graph():
    graphs, x = [], ramp(40, requires_grad=False)
    backend = counted(graphs)
    for seed in range(SEED - 12, SEED):
        y = torch.compile(Block(key(seed)), fullgraph=True, backend=backend)(x)
        assert_same_bits(y, reference.dropout(seed, 0, reference.indices(40), x.numpy(), 0.5))
    assert len(graphs) <= 2


@pytest.mark.parametrize("strict", [False, True])
def test_an_exported_program_is_saved_and_takes_any_batch(strict):
    module = type("Noisy", (torch.nn.Module,), {"forward": lambda self, x, step: noisy(x, step)})()
    sizes = {0: torch.export.Dim("batch")}, None
    program = torch.export.export(module, (ramp(3, 5), STEP), dynamic_shapes=sizes, strict=strict)
    torch.export.save(program, file := io.BytesIO())
    x = ramp(7, 5)
    assert torch.export.load(file).module()(x, torch.tensor(9)).equal(noisy(x, 9))


def test_gradients_in_every_mode():
    x = ramp(2, 6)
    torch.testing.assert_close(torch.func.grad(lambda x: noisy(x, STEP).sum())(x), slope(x, 4))
    torch.testing.assert_close(
        torch.func.jvp(lambda x: noisy(x, 4), (x,), (x,))[1], x * slope(x, 4)
    )
    y = checkpoint(noisy, x, STEP, use_reentrant=False, preserve_rng_state=False)
    torch.testing.assert_close(torch.autograd.grad(y.sum(), x)[0], slope(x, 4))
    second = torch.func.grad(
        lambda x: torch.func.grad(lambda x: noisy(x, 4).square().sum())(x).sum()
    )
    torch.testing.assert_close(second(x), 2 * slope(x, 4) ** 2)


def test_gradients_of_broadcast_parameters_match_finite_differences():
    def draw(mean, std):
        place = {"offset": [1, 2], "region": slice(1, 4), "dtype": torch.float64}
        return ops.add_normal(KEY, ops.normal(KEY, (9, 5), mean=mean, std=std, **place), std=std)

    assert torch.autograd.gradcheck(draw, (ramp(3, 1), ramp(5)), check_forward_ad=True)


@pytest.mark.parametrize("compiles", [False, True])
def test_vmap_gives_each_sample_its_stream(compiles):
    x, steps = ramp(6, 3), torch.tensor([5, -1, 9])
    both = torch.vmap(
        torch.func.grad_and_value(lambda x, step: noisy(x, step).sum()), in_dims=(1, 0)
    )
    slopes, sums = (torch.compile(both, fullgraph=True, backend="aot_eager") if compiles else both)(
        x, steps
    )
    for n, step in enumerate(steps.tolist()):
        torch.testing.assert_close(slopes[n], slope(x[:, n], step))
        torch.testing.assert_close(sums[n], noisy(x[:, n], step).sum())


def test_vmap_equals_a_loop_whatever_is_mapped():
    x, steps = ramp(3, 6, requires_grad=False), torch.tensor([5, -1, 9])
    assert torch.vmap(noisy, (0, None))(x, -4).equal(torch.stack([noisy(row, -4) for row in x]))
    assert torch.vmap(noisy, (None, 0))(x, steps).equal(torch.stack([noisy(x, n) for n in steps]))
    wide = torch.vmap(lambda std: ops.normal(KEY, (2, 4), std=std))(torch.tensor([1.0, 2.0]))
    assert_same_bits(wide[1].ravel(), reference.normal(SEED, 0, range(8), std=2))
    with pytest.raises(ConfigurationError, match="same offset"):
        torch.vmap(lambda row: ops.dropout(KEY, row, 0.5), randomness="different")(x)


def test_a_transform_cannot_slip_a_gradient_past_a_draw():
    with pytest.raises(ConfigurationError, match=r"^a requires"):
        torch.func.grad(lambda a: ops.gamma(KEY, a=a))(torch.tensor(2.0))
    with pytest.raises(ConfigurationError, match=r"^a requires"):
        torch.func.jvp(lambda a: ops.gamma(KEY, a=a), (torch.ones(2),), (torch.ones(2),))


PLACE = [3, 2], [], torch.float64, torch.device("cpu")


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("normal", (*PLACE, ramp(2), 0.0, ramp(3, 1), 0.0)),
        ("binomial", ([3], [], torch.int32, torch.device("cpu"), None, [0, 9], None, 0.5)),
        ("dropout", (ramp(3, 4).T.detach().requires_grad_(), 0.5)),
        ("add_normal", (ramp(3, 4), ramp(4), 0.0)),
        ("stochastic_round", (torch.ones(3, 4).T, torch.bfloat16)),
    ],
)
def test_opcheck(name, arguments):
    report = torch.library.opcheck(
        getattr(torch.ops.opake, name), ([1, 2], STEP, [0, 0], *arguments)
    )
    assert set(report.values()) == {"SUCCESS"}


@pytest.mark.parametrize(
    ("arguments", "name"),
    [({"shape": True}, "shape"), ({"shape": (2, -3)}, "shape"), ({"offset": 1.5}, "offset")],
)
def test_bad_input_is_named_under_the_compiler(arguments, name):
    with pytest.raises((ConfigurationError, InputTypeError), match=f"{name} must"):
        torch.compile(lambda: ops.normal(KEY, **arguments), backend="eager")()


@pytest.mark.filterwarnings(
    "ignore:.*torch.jit.trace.*deprecated", "ignore::torch.jit.TracerWarning"
)
def test_a_traced_draw_follows_its_offset():
    def draw(x, step):
        return x + ops.normal(KEY, 3, offset=step) * ops.permutation(KEY, 3, offset=step)

    traced = torch.jit.trace(draw, (torch.ones(3), torch.tensor(0)))
    assert traced(torch.ones(3), torch.tensor(7)).equal(draw(torch.ones(3), 7))


def test_a_checkpoint_may_recompute_outside_a_mode():
    x, step = ramp(64), torch.tensor(4)
    with torch.device("cpu"):
        y = checkpoint(lambda x: ops.dropout(KEY, x, 0.5, offset=step) * x, x, use_reentrant=False)
    assert torch.autograd.grad(y.sum(), x)[0].equal(2 * ops.dropout(KEY, x, 0.5, offset=4))


def test_a_jagged_tensor_is_refused():
    x = torch.nested.nested_tensor([torch.ones(2), torch.ones(3)], layout=torch.jagged)
    with pytest.raises(InputTypeError, match="x is a nested tensor"):
        ops.dropout(KEY, x, 0.5)


@torch._functorch.config.patch(activation_memory_budget=0)
def test_a_counter_may_move_on_when_nothing_may_be_saved():
    def forward(x, step):
        return ops.dropout(KEY, x, 0.5, offset=step)

    x, step = ramp(64), torch.tensor(4)
    y = torch.compile(forward, fullgraph=True, backend="aot_eager")(x, step)
    step += 1
    assert torch.autograd.grad(y.sum(), x)[0].equal(forward(torch.ones_like(x), 4))
