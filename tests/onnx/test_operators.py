"""Each operator against tests/reference: in the evaluator, and lowered on onnxruntime."""

import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from onnx.reference import ReferenceEvaluator

from opake.exceptions import ConfigurationError
from opake.onnx import lower, reference_ops
from tests.onnx.models import (
    FLOATS,
    LEVELS,
    PHILOX,
    assert_everywhere,
    assert_same,
    element,
    evaluate,
    expected_classes,
    expected_draw,
    expected_dropout,
    node_model,
    numpy_type,
    parse,
    run_stock,
)

VECTORS = json.loads((Path(__file__).parents[1] / "data" / "known-answers.json").read_text())
OPERATORS = [
    "RandomUniform",
    "RandomUniformLike",
    "RandomNormal",
    "RandomNormalLike",
    "Bernoulli",
    "Multinomial",
    "Dropout",
]
INT64S = st.integers(-(2**63), 2**63 - 1)


def case(op_type, shape, dtype="float32", seed=-7, offset=-3, **options):
    """A model, its feeds and its expected outputs. A shape's values are a prefix of a larger's."""
    given_offset, offset = None if offset is None else np.int64(offset), offset or 0
    options |= PHILOX | {"seed_int64": seed}
    data = np.random.default_rng(0).random(shape).astype(numpy_type(dtype))
    if op_type == "Bernoulli":
        expected = expected_draw("bernoulli", seed, offset, shape, dtype, p=data)
        return *node_model(op_type, [data, given_offset], **options), [expected]
    if op_type == "Dropout":
        inputs = [data, np.float32(0.3), True, given_offset]
        expected = expected_dropout(seed, offset, data, inputs[1])
        return *node_model(op_type, inputs, ["y", "mask"], **options), expected
    if op_type == "Multinomial":
        batch, samples = int(np.prod(shape[:-1])), shape[-1] if shape else 1
        logits = np.random.default_rng(0).normal(0, 2, (batch, 11)).astype(data.dtype)
        expected = expected_classes(seed, offset, logits, samples).astype(np.int32)
        model, feeds = node_model(op_type, [logits, given_offset], sample_size=samples, **options)
        return model, feeds, [expected]
    first, second = float(np.float32(-1.3)), float(np.float32(2.7))
    if "Uniform" in op_type:
        options |= {"low": first, "high": second}
        expected = expected_draw("uniform", seed, offset, shape, dtype, low=first, high=second)
    else:
        options |= {"mean": first, "scale": second}
        expected = expected_draw("normal", seed, offset, shape, dtype, mean=first, std=second)
    if op_type.endswith("Like"):
        return *node_model(op_type, [data, given_offset], **options), [expected]
    options |= {"shape": shape, "dtype": element(dtype)}
    return *node_model(op_type, [given_offset], **options), [expected]


@pytest.mark.parametrize("domain", ["ai.opake", ""])
@pytest.mark.parametrize("vector", VECTORS["onnx_random_uniform"])
def test_known_answers(vector, domain):
    model, feeds = node_model(
        "RandomUniform",
        [np.int64(vector["offset"])] if "offset" in vector else [],
        domain=domain,
        dtype=element(vector["dtype"]),
        low=float(vector["low"]),
        high=float(vector["high"]),
        shape=vector["shape"],
        seed_int64=vector["seed_int64"],
        **PHILOX,
    )
    expected = np.reshape(vector["values"], vector["shape"]).astype(numpy_type(vector["dtype"]))
    assert_everywhere(model, feeds, [expected])


@pytest.mark.parametrize("constant", [False, True], ids=["fed", "constant"])
@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("op_type", OPERATORS)
def test_many_blocks_and_a_partial_one(op_type, dtype, constant):
    assert_everywhere(*case(op_type, (3, 7, 1, 199), dtype, constant=constant))


@pytest.mark.parametrize("constant", [False, True], ids=["fed", "constant"])
@pytest.mark.parametrize("shape", [(), (1,), (0,), (2, 0, 3), (3, 0)], ids=str)
@pytest.mark.parametrize("op_type", OPERATORS)
def test_scalar_and_empty_shapes(op_type, shape, constant):
    assert_everywhere(*case(op_type, shape, constant=constant), levels=[LEVELS[0], LEVELS[-1]])


@given(
    st.sampled_from(OPERATORS),
    st.lists(st.integers(1, 6), max_size=4).map(tuple),
    st.sampled_from(FLOATS),
    INT64S,
    st.none() | INT64S,
    st.sampled_from(LEVELS),
)
def test_any_seed_offset_and_shape(op_type, shape, dtype, seed, offset, level):
    assert_everywhere(*case(op_type, shape, dtype, seed, offset), levels=[level])


@pytest.mark.parametrize("opset", [13, 17, 19, 21, 22, 25])
@pytest.mark.parametrize("op_type", OPERATORS)
def test_old_and_new_opsets(op_type, opset):
    assert_everywhere(*case(op_type, (2, 9), opset=opset), levels=LEVELS[-1:])


@pytest.mark.parametrize("op_type", OPERATORS)
def test_runs_repeat_and_smaller_tensors_are_prefixes(op_type):
    model, feeds, _ = case(op_type, (50,))
    evaluator = ReferenceEvaluator(model, new_ops=reference_ops())
    large = evaluator.run(None, feeds)
    assert_same(evaluator.run(None, feeds), large)
    model, feeds, _ = case(op_type, (13,))
    assert_everywhere(model, feeds, [values[..., :13] for values in large], levels=LEVELS[-1:])


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("op_type", OPERATORS)
def test_a_lowered_model_needs_no_new_operators_in_the_evaluator(op_type, dtype):
    model, feeds, expected = case(op_type, (3, 50), dtype)
    assert_same(ReferenceEvaluator(lower(model)).run(None, feeds), expected)


def test_offsets_are_disjoint():
    offsets = [0, 1, 2, -1, 2**32, -(2**63)]
    draws = [evaluate(*case("RandomUniform", (999,), "float64", offset=at)[:2]) for at in offsets]
    assert np.unique(draws).size == 999 * len(offsets)


def test_an_offset_carried_through_a_loop_streams():
    model = parse("""
        g (int64 trips, int64 start) => (int64 end, float[N, 6] rows) <bool yes = {1}> {
            end, rows = Loop (trips, yes, start) <body = b (int64 i, bool go, int64 at)
                    => (bool again, int64 next, float[6] row) {
                row = ai.opake.RandomNormal
                    <shape = [6], generator = "philox4x32_10", seed_int64 = 5> (at)
                one = Constant <value_int = 1> ()
                next = Add (at, one)
                again = Identity (go)
            }>
        }""")
    rows = np.array([expected_draw("normal", 5, offset, (6,)) for offset in range(-2, 2)])
    assert_everywhere(model, {"trips": np.array(4), "start": np.array(-2)}, [np.int64(2), rows])


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(
    ("low", "high"), [(0, 1), (-1e-9, 1), (3, 3), (0, 3e-6), (1e-42, 1e-39), (-3e4, 3e4), (0, -0.0)]
)
def test_awkward_bounds(low, high, dtype):
    low, high = float(np.float32(low)), float(np.float32(high))
    bounds = {"low": low, "high": high}
    options = {"shape": [9001], "dtype": element(dtype), "seed_int64": 1} | bounds | PHILOX
    expected = expected_draw("uniform", 1, 2, (9001,), dtype, **bounds)
    assert_everywhere(
        *node_model("RandomUniform", [np.int64(2)], **options), [expected], LEVELS[-1:]
    )


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(("mean", "scale"), [(0, 1), (0, 0), (-0.0, 0), (0, 1e-45), (0, 3e38)])
def test_awkward_means_and_scales(mean, scale, dtype):
    mean, scale = float(mean), float(np.float32(scale))
    options = {"shape": [9001], "dtype": element(dtype), "mean": mean, "scale": scale} | PHILOX
    expected = expected_draw("normal", 1, 2, (9001,), dtype, mean=mean, std=scale)
    model, feeds = node_model("RandomNormal", [np.int64(2)], seed_int64=1, **options)
    assert_everywhere(model, feeds, [expected], LEVELS[-1:])


@pytest.mark.parametrize("like", ["int64", "bool", "float16"])
def test_dtype_overrides_the_inputs_type(like):
    options = {"dtype": element("float64"), "seed_int64": 3} | PHILOX
    model, feeds = node_model("RandomNormalLike", [np.zeros((2, 3), like)], **options)
    assert_everywhere(model, feeds, [expected_draw("normal", 3, 0, (2, 3), "float64")])


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int16", "uint64", "int64", *FLOATS])
def test_bernoulli_at_its_thresholds(dtype):
    words = expected_draw("bits", 3, 0, (40,), "uint32")
    p = np.concatenate([(words[:36] + np.tile([0, 0.5, 1], 12)) / 2**32, [0, -0.0, 1, 1]])
    expected = np.array([0, 0, 1] * 12 + [0, 0, 1, 1]).astype(numpy_type(dtype))
    model, feeds = node_model("Bernoulli", [p], dtype=element(dtype), seed_int64=3, **PHILOX)
    assert_everywhere(model, feeds, [expected], LEVELS[-1:])


@pytest.mark.parametrize("classes", [1, 2, 3, 4, 5, 64, 65, 3000])
def test_multinomial_with_any_number_of_classes(classes):
    logits = np.random.default_rng(1).normal(500, 1, (4, classes))
    logits[1, 1::2], logits[2, :-1], logits[3, 1:] = -np.inf, -np.inf, 455
    options = {"sample_size": 301, "dtype": element("int64"), "seed_int64": 9} | PHILOX
    model, feeds = node_model("Multinomial", [logits], **options)
    assert_everywhere(model, feeds, [expected_classes(9, 0, logits, 301)], LEVELS[-1:])


def test_multinomial_needs_no_table_of_samples_by_classes():
    size = 2**18  # Such a table would take 64 GB as bools.
    model, feeds = node_model(
        "Multinomial", [np.zeros((1, size))], sample_size=size, seed_int64=9, **PHILOX
    )
    expected = np.floor(expected_draw("uniform", 9, 0, (1, size), "float64") * size)
    assert_everywhere(model, feeds, [expected.astype(np.int32)], LEVELS[-1:])


@pytest.mark.parametrize("constant", [False, True], ids=["fed", "constant"])
@pytest.mark.parametrize("dtype", [*FLOATS, "float8_e4m3fn", "float8_e5m2"])
@pytest.mark.parametrize("ratio", [None, np.float64(0), np.float64(1e-9), np.float16(0.9)])
def test_dropout_of_special_values(ratio, dtype, constant):
    special = [0, -0.0, 1.1, -300, 6e4, 1e-7, 1e-40, np.inf, -np.inf, np.nan]
    with np.errstate(all="ignore"):
        data = np.tile(special, 30).astype(numpy_type(dtype))
    options = {"seed_int64": 4, "opset": 21, "constant": constant} | PHILOX
    model, feeds = node_model("Dropout", [data, ratio, True], ["y", "mask"], **options)
    expected = expected_dropout(4, 0, data, 0.5 if ratio is None else ratio)
    assert_everywhere(model, feeds, expected, LEVELS[-1:])


@pytest.mark.parametrize("constant", [False, True], ids=["fed", "constant"])
@pytest.mark.parametrize("outputs", [["y"], ["y", ""], ["y", "mask"]], ids=str)
@pytest.mark.parametrize("rest", [[], [np.float32(1), False], [None, None, np.int64(1)]], ids=len)
def test_dropout_outside_training_passes_its_input_on(rest, outputs, constant):
    data = np.float32([[1, -0.0, np.inf]])
    options = {"seed_int64": 4, "constant": constant} | PHILOX
    expected = [data, np.ones((1, 3), bool)][: 1 + ("mask" in outputs)]
    model, feeds = node_model("Dropout", [data, *rest], outputs, **options)
    assert_everywhere(model, feeds, expected, [LEVELS[0], LEVELS[-1]])


@pytest.mark.parametrize(
    ("op_type", "inputs", "rule"),
    [
        *(("Bernoulli", [[0.5, p]], "p must lie in") for p in (-0.1, 1.1, np.nan)),
        *(("Dropout", [[1.0], r, True], "ratio must lie in") for r in (-0.1, 1.0, np.nan)),
        *(
            ("Multinomial", [[[0.0, 0.0], row]], "NaN or .inf")
            for row in ([0, np.nan], [np.nan, 0], [0, np.inf], [-np.inf, -np.inf])
        ),
    ],
)
def test_bad_values_stop_the_run(op_type, inputs, rule):
    model, feeds = node_model(op_type, inputs, seed_int64=1, **PHILOX)
    with pytest.raises(ConfigurationError, match=f"'subject'.*{rule}"):
        evaluate(model, feeds)
    lowered = lower(model)
    with pytest.raises(Exception, match=f"'subject'.*{rule}"):
        run_stock(lowered, feeds)


@pytest.mark.parametrize("generator", [{}, {"generator": "unspecified"}], ids=["default", "named"])
@pytest.mark.parametrize(
    ("op_type", "inputs", "attributes"),
    [
        ("RandomUniform", [], {"shape": [9], "low": -2.0, "seed": 3.0}),
        ("RandomUniformLike", [np.zeros(9)], {"seed": 3.0}),
        ("RandomNormal", [], {"shape": [9], "scale": 2.0, "seed": 3.0}),
        ("RandomNormalLike", [np.zeros(9, "f2")], {"seed": 3.0}),
        ("Bernoulli", [np.full(99, 0.5)], {"seed": 3.0}),
        ("Dropout", [np.ones(99), 0.25, True], {"seed": 3}),
    ],
)
def test_unspecified_is_the_standard_operator(op_type, inputs, attributes, generator):
    standard, feeds = node_model(op_type, inputs, domain="", **attributes)
    expected = ReferenceEvaluator(standard).run(None, feeds)
    assert_same(evaluate(standard, feeds), expected)
    assert_same(evaluate(*node_model(op_type, inputs, **attributes, **generator)), expected)


def test_unspecified_multinomial_samples():
    logits = np.log([[0.25, 0.75]])
    seeded, unseeded = (
        node_model("Multinomial", [logits], sample_size=4000, **seed)
        for seed in ({"seed": 1.5}, {})
    )
    assert_same(evaluate(*seeded), evaluate(*seeded))
    assert abs(evaluate(*seeded)[0].mean() - 0.75) < 0.03
    assert (evaluate(*unseeded)[0] != evaluate(*unseeded)[0]).any()


def test_the_evaluator_binds_a_functions_attributes():
    model = parse("""
        g () => (float[5] y) { y = local.f <s = 8> () }
        <domain: "local", opset_import: ["ai.opake": 1]>
        f <s> () => (y) {
            y = ai.opake.RandomUniform
                <shape = [5], generator = "philox4x32_10", seed_int64: int = @s> ()
        }""")
    expected = [expected_draw("uniform", 8, 0, (5,))]
    evaluator = ReferenceEvaluator(model.functions[0], new_ops=reference_ops())
    assert_same(evaluator.run(None, {}, attributes={"s": 8}), expected)
    assert_same(run_stock(lower(model), {}), expected)
