"""Permutations, classes and tokens on a GPU."""

import numpy as np
import pytest

from opake._backends.cuda import teams
from opake._backends.cuda.assembler import assembled
from opake.exceptions import ConfigurationError, InputTypeError, OpakeError
from opake.random import WeightedTable, categorical, choice, key, permutation, sample_logits
from tests import reference
from tests.cuda.machine import Graph, Memory, new_stream, on_gpu, read_back
from tests.cuda.test_kernels import check_exact_arithmetic
from tests.support.draw_table import SECRET, assert_same_bits, key_for

KEY = key(11)
pytestmark = pytest.mark.usefixtures("gpu")


def logits_of(shape, dtype="float32"):
    """They have ties, both zeros, and classes that are ruled out."""
    values = np.random.default_rng(0).normal(0, 2, shape).round(1).astype(dtype)
    values[..., 1::7] = -np.inf
    return values


@pytest.mark.parametrize("n", [1, 37, 256, 257, 1000])
def test_permutation(n):
    drawn = permutation(KEY, n, offset=on_gpu(np.int16([3, -1])), device="cuda").copy_to_host()
    assert_same_bits(
        drawn, [reference.permutation(11, offset, n, np.arange(n)) for offset in (3, -1)]
    )


@pytest.mark.parametrize("seed", [11, SECRET], ids=["ordinary", "secret"])
def test_the_other_forms_are_the_cpus(seed):
    own, weights = key_for(seed), np.arange(9.0)
    for draw, arguments, named in [
        (
            permutation,
            [2**50 + 3 if seed == 11 else 300],
            {"region": [[7], [-1]], "offset": [1, 2]},
        ),
        (permutation, [99], {"region": np.s_[::-7]}),
        (permutation, [0], {}),
        (choice, [9], {}),
        (choice, [900, (2, 3)], {"replace": False, "offset": [1, 2]}),
        (choice, [9, 4], {"replace": False, "weights": weights}),
        (choice, [9, 40], {"weights": weights, "offset": [1, 2]}),
        (WeightedTable(weights).sample, [40], {}),
        (categorical, [logits_of((3, 1, 9)), (3, 5)], {}),
        (sample_logits, [logits_of((3, 9))], {"top_k": [1, 3, 99], "top_p": 0.8}),
    ]:
        expected = draw(own, *arguments, **named)
        assert_same_bits(draw(own, *arguments, **named, device="cuda").copy_to_host(), expected)
        assert_same_bits(
            draw(own, *arguments, **named, out=np.empty(expected.shape, int)), expected
        )


@pytest.mark.parametrize("classes", [9, 700])
def test_categorical(classes):
    logits = logits_of((3, classes), "float16")
    out = categorical(KEY, on_gpu(logits, 2), (20, 3), out=on_gpu(np.zeros((20, 3), int), 3))
    assert_same_bits(read_back(out), reference.categorical(11, 0, logits, (20, 3)))


@pytest.mark.parametrize("classes", [9, 700])
def test_every_setting_gives_the_specified_token(classes):
    logits, offsets = logits_of((48, classes)), np.arange(48)
    heat = np.resize([1, 0.3, 7, 0, 1e-9], 48)
    top_k, top_p = (
        np.resize([classes, 1, 2, 5, classes - 1, 300, 10**6, 0, -1, 4, 6], 48),
        np.resize([1, 0.9, 0.2], 48),
    )
    min_p = np.resize([0, 0.013, 0.47, 1], 48)
    placed = map(on_gpu, (offsets, heat, top_k.astype("i4"), top_p, min_p))
    settings = dict(zip(("offset", "temperature", "top_k", "top_p", "min_p"), placed, strict=True))
    drawn = sample_logits(KEY, on_gpu(logits), device="cuda", **settings).copy_to_host()
    rows = zip(offsets.tolist(), logits, heat, top_k, top_p, [0] * 48, min_p, strict=True)
    assert drawn.tolist() == [reference.sample_logits(11, *row) for row in rows]


def test_logits_never_leave_the_gpu_and_the_kernels_are_exact(fake):
    logits = on_gpu(logits_of((2, 700)))
    fake.calls = []
    for draw in (sample_logits, categorical):
        draw(KEY, logits, device="cuda")
    assert [call for call in fake.calls if "Memcpy" in call] == ["cuMemcpyDtoHAsync"] * 2
    check_exact_arithmetic(fake.launches[1].ptx, allow_float64=True)
    assert all(assembled(launch.ptx, "sm_90").startswith(b"\x7fELF") for launch in fake.launches)


def test_a_bad_row_or_setting_raises_before_anything_is_written():
    logits, out = logits_of((3, 700)), on_gpu(np.full(3, 7))
    with pytest.raises(ConfigurationError, match=r"top_p\[1\]"):
        sample_logits(KEY, on_gpu(logits), top_p=on_gpu([1.0, 0, 1]), out=out)
    logits[2, 650] = -np.nan
    for draw in (sample_logits, categorical):
        with pytest.raises(ConfigurationError, match=r"logits\[2\] holds NaN"):
            draw(KEY, on_gpu(logits), out=out)
    with pytest.raises(InputTypeError, match="out must hold int64"):
        permutation(KEY, 3, out=on_gpu(np.zeros(3)))
    assert read_back(out).tolist() == [7] * 3


def test_a_graph_samples_tokens_and_marks_a_bad_row():
    stream, logits = new_stream(), logits_of((2, 700))
    logits[1] = -np.inf
    given, step, out = (on_gpu(x, stream=stream) for x in (logits, 5, np.zeros(2, int)))
    with Graph(stream) as graph:
        sample_logits(KEY, given, offset=step, top_k=40, out=out)
    graph.replay()
    assert read_back(out).tolist() == [reference.sample_logits(11, 5, logits[0], 1, 40), -(2**63)]


def test_the_stand_in_shows_a_missing_barrier(fake, monkeypatch, tmp_path):
    monkeypatch.setenv("OPAKE_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(teams.Team, "_wait", lambda _: None)
    with pytest.raises(OpakeError):  # The threads read a class that nobody has written.
        sample_logits(KEY, on_gpu(logits_of((4, 700))), temperature=0, device="cuda")
    assert "bad access" in fake.errors.pop()


def test_an_offset_may_lie_within_out_and_top_k_may_be_huge():
    memory = Memory(np.full(300, 7))
    permutation(KEY, 300, offset=memory.array((), "int64", 1200), out=memory.array((300,), "int64"))
    assert_same_bits(memory.read("i8"), reference.permutation(11, 7, 300, np.arange(300)))
    logits, counts = logits_of(9), on_gpu(np.uint64(2**64 - 2))
    assert sample_logits(KEY, logits, top_k=counts, device="cuda") == reference.sample_logits(
        11, 0, logits
    )
