"""Parameters and offsets that are on the GPU stay there."""

import numpy as np
import pytest

import opake.random
from opake.exceptions import ConfigurationError, InputTypeError
from opake.random import add_normal, dirichlet, integers, key, multinomial, normal, poisson
from tests import reference
from tests.cuda.machine import Graph, Memory, new_stream, on_gpu, read_back
from tests.support.draw_table import assert_same_bits

KEY, INDEX = key(11), np.arange(50)
RAMP = INDEX + 1.0

pytestmark = pytest.mark.usefixtures("gpu")


@pytest.mark.parametrize(
    ("draw", "dtype", "parameters"),
    [
        ("normal", "float32", {"mean": RAMP.astype("f2"), "std": RAMP.astype("u1")}),
        ("normal", "float64", {"mean": -RAMP.astype("i2"), "std": 2**63 + INDEX.astype("u8")}),
        ("uniform", "float16", {"low": -RAMP, "high": 3}),
        ("exponential", "bfloat16", {"scale": RAMP.astype("f4")}),
        ("bernoulli", "bool", {"p": RAMP / 50}),
        ("bernoulli", "float64", {"p": 0.5**RAMP}),
        ("integers", "int16", {"low": -INDEX.astype("i1"), "high": RAMP.astype("i4")}),
        ("integers", "int64", {"low": -3, "high": 2**INDEX}),
        ("gamma", "float32", {"a": RAMP.astype("f4") / 8, "scale": 2}),
        ("binomial", "int64", {"n": INDEX.astype("i2") ** 2, "p": RAMP / 60}),
    ],
)
def test_parameters_are_read_in_their_own_type_and_strides(draw, dtype, parameters):
    placed = {name: on_gpu(x, step=2) if np.ndim(x) else x for name, x in parameters.items()}
    drawn = getattr(opake.random, draw)(KEY, (2, 50), dtype=dtype, device="cuda", **placed)
    expected = getattr(reference, draw)(11, 0, reference.indices((2, 50)), dtype, **parameters)
    assert_same_bits(drawn.copy_to_host(), expected)


def test_a_draw_is_two_launches_and_copies_only_a_flag(fake):
    rates, out = on_gpu(np.arange(2.0**17, dtype="f4")), on_gpu(np.zeros(2**17, int))
    fake.calls = []
    poisson(KEY, lam=rates, out=out)
    assert (len(fake.launches), [c for c in fake.calls if "Memcpy" in c]) == (
        2,
        ["cuMemcpyDtoHAsync"],
    )
    assert_same_bits(read_back(out)[:50], reference.poisson(11, 0, INDEX, "int64", lam=INDEX))


def test_host_arrays_vectors_and_an_addend_go_with_them():
    drawn = normal(KEY, 50, mean=on_gpu(RAMP), std=RAMP[::-1], offset=[4, 9], device="cuda")
    expected = reference.normal(11, [[4], [9]], INDEX, mean=RAMP, std=RAMP[::-1])
    assert_same_bits(drawn.copy_to_host(), expected)
    noisy = add_normal(
        KEY, on_gpu(RAMP.astype("f2")), std=on_gpu(INDEX), offset=on_gpu(np.int8(-1))
    )
    assert_same_bits(noisy.copy_to_host(), reference.normal(11, -1, INDEX, "float16", RAMP, INDEX))
    chances = np.float32([0.25, 0.5, 0.25])
    for draw, given in (dirichlet, {"alpha": chances}), (multinomial, {"n": 9, "pvals": chances}):
        placed = {name: on_gpu(x) for name, x in given.items()}
        drawn = draw(KEY, 2, offset=on_gpu(np.int32([4, -9])), device="cuda", **placed)
        assert_same_bits(drawn.copy_to_host(), draw(KEY, 2, offset=[4, -9], **given))


def test_a_parameter_may_overlap_out():
    memory = Memory(RAMP)
    normal(KEY, mean=memory.array((49,), "float64"), out=memory.array((49,), "float64", 8))
    assert_same_bits(
        memory.read("f8")[1:], reference.normal(11, 0, INDEX[:49], "float64", RAMP[:49])
    )


def test_a_bad_value_raises_before_anything_is_written():
    out = on_gpu(np.zeros(50, "f4"))
    with pytest.raises(ConfigurationError, match=r"std\[31\] is -1"):
        normal(KEY, std=on_gpu(30.0 - INDEX), out=out)
    with pytest.raises(InputTypeError, match="high must hold integers"):
        integers(KEY, high=on_gpu(RAMP), device="cuda")
    with pytest.raises(ConfigurationError, match="float32 has only a few values"):
        normal(KEY, mean=on_gpu(RAMP * 1e9), device="cuda")
    assert not read_back(out).any()


@pytest.mark.parametrize(
    ("draw", "name", "dtype", "marker"),
    [
        ("normal", "std", "float32", np.nan),
        ("gamma", "a", "float16", np.nan),
        ("poisson", "lam", "int64", -(2**63)),
        ("bernoulli", "p", "bool", False),
    ],
)
def test_a_graph_reads_them_afresh_and_marks_a_bad_one(draw, name, dtype, marker):
    stream, values = new_stream(), np.r_[-1, 0.7 ** INDEX[1:]]
    given, step, out = (on_gpu(x, stream=stream) for x in (values, np.int32(3), np.ones(50, dtype)))
    with Graph(stream) as graph:
        getattr(opake.random, draw)(KEY, offset=step, out=out, **{name: given})
        integers(KEY, low=8, high=9, out=step)
    for offset in (3, 8):
        graph.replay()
        expected = getattr(reference, draw)(11, offset, INDEX, dtype, **{name: abs(values)})
        expected[0] = marker
        np.testing.assert_array_equal(read_back(out), expected)


@pytest.mark.parametrize("is_blocking", [False, True])
def test_a_graph_refuses_what_it_could_not_replay_and_no_state_moves(is_blocking):
    torch, stream = pytest.importorskip("torch"), new_stream(is_blocking=is_blocking)
    out, classes = (on_gpu(np.zeros(50, dtype), stream=stream) for dtype in ("f4", "i8"))
    logits, rng = on_gpu(np.zeros((50, 3)), stream=stream), opake.default_rng(1)
    (table := opake.random.WeightedTable(RAMP)).sample(KEY, 4, device="cuda")
    with Graph(stream):
        for call in [
            lambda: normal(KEY, out=out, offset=torch.tensor(3)),
            lambda: normal(KEY, out=out, std=np.array(3.0)),
            lambda: normal(KEY, out=out, mean=classes, std=RAMP),
            lambda: rng.normal(RAMP, out=out),
            lambda: rng.normal(np.nan, out=out),
            lambda: rng.lognormal(out=out),
            lambda: rng.integers(INDEX + 1, out=classes),
            lambda: table.sample(KEY, out=classes),
            lambda: opake.random.categorical(KEY, logits, out=classes),
            lambda: opake.random.sample_logits(KEY, logits, temperature=RAMP, out=classes),
            lambda: opake.random.permutation(KEY, 999, region=INDEX, out=classes),
            lambda: opake.random.choice(KEY, 50, weights=RAMP, replace=False, out=classes),
        ]:
            with pytest.raises(ConfigurationError, match=r"^a CUDA graph cannot capture"):
                call()
    assert rng.bit_generator.state == opake.Philox4x32(1).state


def test_one_offset_on_the_gpu_uses_the_contiguous_kernel(fake):
    drawn = normal(KEY, 50, offset=on_gpu(np.int32(-7)), device="cuda")
    assert ["contiguous" in launch.ptx for launch in fake.launches] == [True]
    assert_same_bits(drawn.copy_to_host(), reference.normal(11, -7, INDEX))


@pytest.mark.parametrize(("draw", "name"), [("normal", "std"), ("gamma", "a")])
@pytest.mark.parametrize("step", [1, 3])
def test_a_repeated_call_takes_its_own_key_offset_and_array(draw, name, step):
    for seed, value in (1, 2), (2, 2), (3, 2.5), (4, 2):
        out = on_gpu(np.zeros(50, "f4"), step=step)
        getattr(opake.random, draw)(key(seed), out=out, offset=2**62 + seed, **{name: value})
        expected = getattr(reference, draw)(seed, 2**62 + seed, INDEX, "float32", **{name: value})
        assert_same_bits(read_back(out), expected)


def test_jax_is_waited_for():
    """Its arrays name no stream. test_hardware.py has real ones."""
    means = on_gpu(np.zeros(50), stream=new_stream())
    normal(KEY, out=means)
    means.__cuda_array_interface__ |= {"version": 2, "stream": None}
    means.block_until_ready = lambda: means.owner.read()
    copied = normal(KEY, mean=means, std=0, dtype="float64", device="cuda").copy_to_host()
    assert_same_bits(copied, reference.normal(11, 0, INDEX, "float64"))
