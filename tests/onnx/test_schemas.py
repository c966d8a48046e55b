import subprocess
import sys

import numpy as np
import onnx
import pytest

from opake.exceptions import ConfigurationError
from opake.onnx import downgrade, lower, register_schemas
from tests.onnx.models import PHILOX, check, element, evaluate, node_model

X = np.zeros((2, 3), np.float32)
GOOD = {
    "RandomUniform": ([], {"shape": (2, 3)}, "float32", [2, 3]),
    "RandomUniformLike": ([X.astype("f2")], {}, "float16", [2, 3]),
    "RandomNormal": ([], {"shape": (), "dtype": element("bfloat16")}, "bfloat16", []),
    "RandomNormalLike": ([X > 0], {"dtype": element("float64")}, "float64", [2, 3]),
    "Bernoulli": ([X], {"dtype": element("bool")}, "bool", [2, 3]),
    "Multinomial": ([X], {"sample_size": 5}, "int32", [2, 5]),
    "Dropout": ([X, None, True], {}, "float32", [2, 3]),
}
SEEDED = PHILOX | {"seed_int64": -1}


def build(op_type, offset=None, **changes):
    inputs, attributes, dtype, shape = GOOD[op_type]
    model, feeds = node_model(op_type, [*inputs, offset], constant=True, **attributes | changes)
    output = onnx.helper.make_tensor_value_info("y", element(dtype), [None] * len(shape))
    model.graph.output[0].CopyFrom(output)
    return model, feeds


def assert_rejected(model, feeds, message):
    with pytest.raises((onnx.checker.ValidationError, onnx.shape_inference.InferenceError)) as info:
        check(model)
    info.match(message)
    for use in (lower, downgrade, lambda model: evaluate(model, feeds)):
        with pytest.raises(ConfigurationError, match=f"(?s)'subject'.*{message}"):
            use(model)


@pytest.mark.parametrize("mode", [{}, {"generator": "unspecified"}, SEEDED], ids=len)
@pytest.mark.parametrize("op_type", GOOD)
def test_good_models_pass_and_are_inferred(op_type, mode):
    model, _ = build(op_type, np.int64(3), **mode)
    check(model)
    model.graph.output[0].ClearField("type")
    inferred = onnx.shape_inference.infer_shapes(model, check_type=True, strict_mode=True)
    output = inferred.graph.output[0].type.tensor_type
    assert output.elem_type == element(GOOD[op_type][2])
    assert [dim.dim_value for dim in output.shape.dim] == GOOD[op_type][3]


@pytest.mark.parametrize("op_type", GOOD)
def test_lowered_models_pass(op_type):
    lowered = lower(build(op_type, np.int64(3), **SEEDED)[0])
    check(lowered)
    assert [entry.domain for entry in lowered.opset_import] == [""]


@pytest.mark.parametrize("op_type", GOOD)
def test_each_broken_rule_is_rejected(op_type):
    seed = 1 if op_type == "Dropout" else 1.0
    assert_rejected(*build(op_type, generator="mt19937"), "generator must be")
    assert_rejected(*build(op_type, generator=""), "generator must be")
    assert_rejected(*build(op_type, **PHILOX), "requires the integer seed_int64")
    assert_rejected(*build(op_type, **PHILOX, seed_int64=1.0), "seed_int64")
    assert_rejected(*build(op_type, **SEEDED, seed=seed), "forbids seed")
    assert_rejected(*build(op_type, np.int64([1]), **SEEDED), "offset must be a scalar")
    assert_rejected(*build(op_type, np.int32(1), **SEEDED), "int32")
    assert_rejected(*build(op_type, **SEEDED, colour=1), "colour")


@pytest.mark.parametrize(
    ("op_type", "attributes", "message"),
    [
        ("RandomUniform", {"low": 2.0}, "low must not be greater"),
        ("RandomUniform", {"shape": (-1, 3)}, "Negative values"),
        ("RandomUniformLike", {"high": 1e5}, "high must be finite in float16"),
        ("RandomNormal", {"scale": -1.0}, "scale must not be negative"),
        ("RandomNormal", {"mean": np.inf}, "mean must be finite"),
        ("Multinomial", {"sample_size": -1}, "sample_size"),
    ],
)
def test_bad_parameters_are_rejected(op_type, attributes, message):
    assert_rejected(*build(op_type, **SEEDED, **attributes), message)


@pytest.mark.parametrize("dtype", [element("int32"), 0, 999])
def test_a_type_that_cannot_be_drawn_is_refused(dtype):
    with pytest.raises(ConfigurationError, match="'subject'"):
        lower(build("RandomUniform", **SEEDED, dtype=dtype)[0])


def test_registering_twice_keeps_the_standard_schemas():
    register_schemas()
    register_schemas()
    assert "generator" in onnx.defs.get_schema("Dropout", 1, "ai.opake").attributes
    assert "generator" not in onnx.defs.get_schema("Dropout", "").attributes


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=120)


def test_registering_first_leaves_onnx_importable_and_the_exit_clean():
    result = python("import opake.onnx; opake.onnx.register_schemas(); import onnx.reference")
    assert (result.returncode, result.stderr) == (0, "")


def test_without_onnx_the_import_names_the_extra():
    result = python("import sys; sys.modules['onnx'] = None; import opake.onnx")
    assert "MissingDependencyError" in result.stderr
    assert 'pip install ".[onnx]"' in result.stderr
