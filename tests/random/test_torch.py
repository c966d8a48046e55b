import os

import numpy as np
import pytest
import torch
from torch.autograd import forward_ad

import opake
from opake.exceptions import ConfigurationError, InputTypeError
from opake.random import (
    add_normal,
    categorical,
    fold_in,
    generator_from_key,
    integers,
    key,
    normal,
    set_reproducible_pytorch_seed,
    uniform,
)
from tests import reference
from tests.support.draw_table import FLOATS, TYPED_ROWS, Case, assert_same_bits, required_parameters
from tests.support.fresh_interpreter import run

KEY = key(4)


def values(tensor):
    return (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).numpy(force=True)


@pytest.mark.parametrize(("draw", "dtype"), TYPED_ROWS)
def test_tensors_are_filled_in_place(draw, dtype):
    case = Case(draw, dtype, 4, (7, 150), 2, None, required_parameters(draw))
    whole = torch.zeros(300, 7, *case.classes(), dtype=getattr(torch, dtype))
    for out in (whole.new_empty(case.result_shape()), whole[1::2].transpose(0, 1)):
        assert case.run(out=out) is out
        assert_same_bits(values(out), case.expected())
    assert not values(whole[::2]).any()


def test_torch_types_devices_and_tensors_serve_as_arguments():
    means, ids = torch.tensor([1.0, 2.0], dtype=torch.bfloat16), torch.tensor([5, -6, 7])
    drawn = normal(
        KEY,
        torch.Size([2]),
        mean=means,
        offset=ids,
        dtype=torch.float64,
        device=torch.device("cpu"),
    )
    assert_same_bits(drawn, reference.normal(4, [[5], [-6], [7]], range(2), "float64", [1, 2]))


@pytest.mark.parametrize("options", [{"requires_grad": True}, {"dtype": torch.bfloat16}])
def test_tensors_serve_as_logits(options):
    drawn = categorical(KEY, torch.arange(3.0, **options), 50)
    assert_same_bits(drawn, reference.categorical(4, 0, [0, 1, 2], (50,)))


@pytest.mark.parametrize("wrap", [torch.from_numpy, torch.from_dlpack])
def test_results_are_wrapped_without_a_copy(wrap):
    for drawn in (normal(KEY, (3, 4)), integers(KEY, 5, high=9), normal(KEY, 2, dtype="float16")):
        assert wrap(drawn).data_ptr() == drawn.ctypes.data


@pytest.mark.parametrize("dtype", FLOATS)
def test_a_generator_continues_from_arrays_to_tensors(dtype):
    rng, out = opake.default_rng(KEY), torch.empty(5, 3, dtype=getattr(torch, dtype)).T
    rng.standard_normal(3, dtype)
    assert rng.standard_normal(out=out) is out
    assert_same_bits(values(out), reference.normal(4, 0, 3 + reference.indices((3, 5)), dtype))


def test_a_bit_generator_fills_tensors():
    out = opake.Philox4x32(KEY).advance(1).fill(torch.empty(9, dtype=torch.int32))
    assert_same_bits(values(out), reference.bits(4, 0, range(1, 10), "int32"))


def test_autograd_notices_a_fill():
    weight, factor = torch.ones(3, requires_grad=True), torch.ones(3)
    loss = (weight * factor).sum()
    normal(KEY, out=factor)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_a_parameter_is_filled_only_under_no_grad():
    weight = torch.nn.Parameter(torch.zeros(3))
    with pytest.raises(ConfigurationError, match="no_grad"):
        normal(KEY, out=weight)
    assert not weight.any()
    with torch.no_grad():
        normal(KEY, out=weight)
    assert_same_bits(values(weight), reference.normal(4, 0, range(3)))


def test_an_inference_tensor_is_filled_only_in_inference_mode():
    with torch.inference_mode():
        out = normal(KEY, out=torch.empty(3))
    assert_same_bits(values(out), reference.normal(4, 0, range(3)))
    with pytest.raises(ConfigurationError, match="inference"):
        normal(KEY, out=out)


def freed_tensor():
    tensor = torch.empty(4)
    tensor.untyped_storage().resize_(0)
    return tensor


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: torch.empty(4, device="meta"), ConfigurationError, "meta"),
        (lambda: torch.ones(4).to_sparse(), InputTypeError, "sparse"),
        (lambda: torch.empty(1).expand(4), ConfigurationError, "share memory"),
        (lambda: torch.empty(4, dtype=torch.complex64), InputTypeError, "dtype"),
        (lambda: torch.empty(4, dtype=torch.complex64).conj().imag, ConfigurationError, "negated"),
        (freed_tensor, ConfigurationError, "storage"),
    ],
)
def test_tensors_that_cannot_be_filled(make, error, message):
    rng, out = opake.default_rng(KEY), make()
    for fill in (lambda: normal(KEY, out=out), lambda: rng.random(out=out)):
        with pytest.raises(error, match=message):
            fill()
    assert rng.bit_generator.state["state"]["position"] == 0


@pytest.mark.parametrize("view", [np.s_[:], np.s_[1:], np.s_[:, 1:], np.s_[::2, ::3]], ids=str)
def test_a_storage_must_reach_the_last_element(view):
    exact, short = torch.empty(3, 4)[view], torch.empty(3, 4)[view]
    expected = reference.normal(4, 0, reference.indices(exact.shape))
    assert_same_bits(values(normal(KEY, out=exact)), expected)
    short.untyped_storage().resize_(3 * 4 * 4 - 1)
    with pytest.raises(ConfigurationError, match="storage"):
        normal(KEY, out=short)


def test_a_batched_tensor_is_refused():
    with pytest.raises(InputTypeError, match="out"):
        torch.vmap(lambda row: normal(KEY, out=row))(torch.empty(2, 3))


@pytest.mark.filterwarnings("ignore::UserWarning")  # torch announces each graph break
def test_compiled_code_gets_the_eager_values():
    def noisy(x, step, rng):
        step_key = fold_in(KEY, step)
        x = x * 2 + normal(step_key, std=0.5, out=torch.empty_like(x))
        x = x + torch.from_numpy(normal(step_key, 8, offset=1))
        return add_normal(step_key, x) + rng.standard_normal(out=torch.empty_like(x))

    compiled = torch.compile(noisy, backend="aot_eager")
    rngs = opake.default_rng(1), opake.default_rng(1)
    for step in range(3):
        assert compiled(torch.ones(8), step, rngs[0]).equal(noisy(torch.ones(8), step, rngs[1]))


def test_compiled_code_takes_varying_seeds_and_numpy_integers():
    def draw(seed, step):
        return normal(fold_in(key(seed), step + 1), out=torch.empty(3))

    compiled = torch.compile(draw, backend="eager")
    for seed, step in zip([1, 2, -3], np.arange(3), strict=True):
        expected = reference.normal(reference.fold_in(seed % 2**64, int(step) + 1), 0, range(3))
        assert_same_bits(values(compiled(seed, step)), expected)


@pytest.mark.filterwarnings("ignore")  # torch.jit is deprecated, and warns as it traces
def test_fills_that_torch_would_miss_are_refused():
    with pytest.raises(ConfigurationError, match="trace"):
        torch.jit.trace(lambda x: x + normal(KEY, out=torch.empty(3)), torch.ones(3))
    with forward_ad.dual_level(), pytest.raises(ConfigurationError, match="tangent"):
        normal(KEY, out=forward_ad.make_dual(torch.ones(3), torch.ones(3)))


@pytest.mark.parametrize("std", [1.25e-39, [1.25e-39] * 9])
def test_flushing_subnormals_changes_no_value(isa, std):
    torch.set_flush_denormal(True)
    try:
        drawn = normal(KEY, 9, std=std)
    finally:
        torch.set_flush_denormal(False)
    assert_same_bits(drawn, reference.normal(4, 0, range(9), std=std))


@pytest.mark.parametrize("high", [1e-310, np.float32(1e-40), np.full(9, 1e-40, "f4")], ids=str)
def test_a_subnormal_span_is_not_flushed(high):
    torch.set_flush_denormal(True)
    try:
        drawn = opake.default_rng(key(1)).uniform(0, high, 9)
    finally:
        torch.set_flush_denormal(False)
    expected = reference.uniform(1, 0, range(9), "float64", 0, np.float64(high))
    assert drawn.tobytes() == expected.tobytes()


def test_flushed_subnormal_parameters_are_not_taken_for_one_another():
    highs = [2e-310, 0.0, 3e-310]
    torch.set_flush_denormal(True)
    try:
        drawn = [uniform(KEY, 9, dtype="float64", high=high) for high in highs]
    finally:
        torch.set_flush_denormal(False)
    for values, high in zip(drawn, highs, strict=True):
        assert_same_bits(values, reference.uniform(4, 0, range(9), "float64", 0, high))


def test_no_parameter_is_read_from_a_tensor_without_memory():
    script = """
    import torch
    calls = [
        lambda t: normal(key(1), mean=t),
        lambda t: bernoulli(key(1), p=t),
        lambda t: normal(key(1), 2, offset=t),
        lambda t: opake.random.categorical(key(1), t),
        lambda t: opake.default_rng(1).normal(t),
        lambda t: opake.default_rng(1).exponential(t),
    ]
    def freed(call, view, size):
        tensor = view(torch.ones(8, dtype=torch.float64))
        tensor.untyped_storage().resize_(size)
        call(tensor)
    def functional(call, view, size):
        torch.func.functionalize(lambda t: call(view(t)))(torch.ones(8))
    for call in calls:
        for attempt, size in [(freed, 0), (freed, 56), (functional, None)]:
            for view in [lambda t: t, lambda t: t[1:], lambda t: t[1::2]]:
                try:
                    attempt(call, view, size)
                except opake.exceptions.InputTypeError as error:
                    print(error)
    """
    message = "{} cannot be read as an array: its storage is freed, functional, or too small"
    names = ["mean", "p", "offset", "logits", "loc", "scale"]
    assert run(script).splitlines() == [message.format(name) for name in names for _ in range(9)]


@pytest.mark.parametrize("view", ["tensor", "tensor[1:]", "tensor[1::2]"])
def test_no_view_of_a_tensor_without_memory_is_written(view):
    script = f"""
    import torch
    torch.func.functionalize(lambda tensor: normal(key(1), out={view}))(torch.ones(4))
    """
    assert "ConfigurationError: out's storage" in run(script)


def test_a_tensors_memory_outlives_a_draw_during_which_it_is_replaced():
    script = """
    import torch
    out = torch.zeros(2**31, dtype=torch.bool)
    signal.signal(signal.SIGALRM, lambda *_: out.set_() if out[:1].any() else None)
    signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01)
    bernoulli(key(1), p=1, out=out)
    signal.setitimer(signal.ITIMER_REAL, 0)
    print(out.numel())
    """
    assert run(script) == "0"


def test_generator_from_key():
    assert generator_from_key(key(-1)).initial_seed() == 2**64 - 1
    with pytest.raises(InputTypeError, match="rng_key"):
        generator_from_key(1)


@pytest.mark.parametrize(("before", "after"), [(":16:8", ":16:8"), (":0:0", ":4096:8")])
def test_set_reproducible_pytorch_seed(monkeypatch, request, before, after):
    monkeypatch.setenv("CUBLAS_WORKSPACE_CONFIG", before)
    request.addfinalizer(lambda: torch.use_deterministic_algorithms(False))
    with torch.backends.cudnn.flags(benchmark=True, deterministic=False):
        set_reproducible_pytorch_seed(KEY)
        assert torch.backends.cudnn.deterministic
        assert not torch.backends.cudnn.benchmark
    assert torch.initial_seed() == reference.fold_in(4, "opake.torch.seed")
    assert torch.are_deterministic_algorithms_enabled()
    assert os.environ["CUBLAS_WORKSPACE_CONFIG"] == after
