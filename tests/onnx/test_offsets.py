"""An offset that has a default, and one with an entry for each row."""

from pathlib import Path

import numpy as np
import onnx
import pytest

from opake.exceptions import ConfigurationError, InputTypeError
from opake.onnx import lower, make_deterministic
from opake.onnx.__main__ import main
from opake.random import key
from tests.onnx import models
from tests.onnx.models import (
    assert_everywhere,
    assert_same,
    expected_draw,
    node_seed,
    parse,
    run_stock,
)

NOISE = "g (float[N, 5] x) => (float[N, 5] y) { y = RandomNormalLike (x) }"
X = np.zeros((3, 5), np.float32)


def rows(offsets, node=0):
    drawn = [expected_draw("normal", node_seed(1, node), offset, (5,)) for offset in offsets]
    return np.array(drawn, np.float32).reshape(-1, 5)


def versions(model):
    return {each.domain: each.version for each in model.opset_import}


@pytest.mark.parametrize("opset", [13, 18])
def test_existing_callers_get_offset_zero(opset):
    model = make_deterministic(parse(NOISE, opset), key(1), optional_offset=True)
    models.check(model)
    assert versions(model)["ai.opake"] == 1
    for offset, feeds in (0, {}), (8, {"rng_offset": np.array(8)}):
        assert_everywhere(
            model, {"x": X} | feeds, [expected_draw("normal", node_seed(1, 0), offset, (3, 5))]
        )


@pytest.mark.parametrize("offsets", [[7], [7, -1, 2**40], [3, 7], []])
def test_a_row_has_its_own_values_in_any_batch(offsets):
    model = make_deterministic(parse(NOISE), key(1), per_row=True)
    models.check(model)
    assert versions(model)["ai.opake"] == 2
    assert_everywhere(
        model, {"x": X[: len(offsets)], "rng_offset": np.int64(offsets)}, [rows(offsets)]
    )


def test_rows_in_a_loop_get_what_each_would_get_alone():
    looped = parse("""g (float[2, N, 5] x) => (float[2, N, 5] y) {
        y = Scan <num_scan_inputs = 1, body = b
            (float[N, 5] a) => (float[N, 5] b) { b = RandomNormalLike (a) }> (x)
    }""")
    model = make_deterministic(looped, key(1), per_row=True)
    models.check(model)
    expected = np.stack(
        [rows([models.iteration_offset(run, n) for run in (4, 9, 4)]) for n in (0, 1)]
    )
    assert_everywhere(model, {"x": np.stack([X, X]), "rng_offset": np.int64([4, 9, 4])}, [expected])


def test_the_command_gives_both_at_once(tmp_path):
    both = """g (float[N, 5] x) => (float[N, 5] y, float[3, 5] z) {
        y = RandomNormalLike (x)
        z = RandomNormal <shape = [3, 5]> ()
    }"""
    onnx.save(parse(both), path := tmp_path / "model.onnx")
    main([str(path), str(path), "--seed", "1", "--int32", "--optional-offset", "--per-row"])
    for offsets, feeds in ([0] * 3, {}), ([5, 6, 7], {"rng_offset": np.int64([5, 6, 7])}):
        assert_same(run_stock(onnx.load(path), {"x": X} | feeds), [rows(offsets), rows(offsets, 1)])


@pytest.mark.parametrize("count", [1, 2, 5, 15])
def test_the_wrong_number_of_offsets_stops_the_run(count):
    model, feeds = (
        make_deterministic(parse(NOISE), key(1), per_row=True),
        {"x": X, "rng_offset": np.arange(count)},
    )
    for run, own in (models.evaluate, model), (run_stock, lower(model)):
        with pytest.raises(Exception, match="an entry for each row"):
            run(own, feeds)


@pytest.mark.parametrize("shape", ["", "[3]"])
def test_version_2_takes_a_scalar_too_and_version_1_nothing_else(shape):
    node = 'y = ai.opake.RandomNormalLike <generator = "philox4x32_10", seed_int64 = 5> (x, at)'
    model = parse(f"g (float[3, 5] x, int64{shape} at) => (float[3, 5] y) {{ {node} }}")
    if shape:
        with pytest.raises(ConfigurationError, match="must be a scalar, not"):
            lower(model)
    model.opset_import[1].version = 2
    model.graph.input[1].type.tensor_type.ClearField("shape")
    offset = np.int64([1, 2, 3] if shape else 1)
    expected = expected_draw("normal", 5, offset[..., None], (1, 5) if shape else (3, 5))
    assert_everywhere(model, {"x": X, "at": offset}, [expected])


def test_a_stored_model_of_version_2():
    model = onnx.load(Path(__file__).parents[1] / "data" / "stored" / "model-v2.onnx")
    assert_everywhere(model, {"x": X, "rng_offset": np.int64([4, 5, 6])}, [rows([4, 5, 6])])


def test_bad_input():
    scalar = parse("g (float x) => (float y) { y = RandomNormalLike (x) }")
    with pytest.raises(ConfigurationError, match=r"RandomNormalLike.*each row"):
        make_deterministic(scalar, key(1), per_row=True)
    for option in ("per_row", "optional_offset"):
        with pytest.raises(ConfigurationError, match=option):
            make_deterministic(parse(NOISE), key(1), offset_input=None, **{option: True})
        with pytest.raises(InputTypeError, match=option):
            make_deterministic(parse(NOISE), key(1), **{option: 1})
