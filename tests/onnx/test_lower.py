"""`lower` and `downgrade` on whole models. test_operators.py has each operator's values."""

import numpy as np
import onnx
import pytest

from opake.exceptions import ConfigurationError, InputTypeError
from opake.onnx import downgrade, lower, make_deterministic
from opake.random import key
from tests.onnx.models import (
    LEVELS,
    PHILOX,
    assert_everywhere,
    assert_same,
    check,
    expected_draw,
    expected_dropout,
    node_model,
    node_seed,
    parse,
    run_stock,
)

SEEDED = 'generator = "philox4x32_10", seed_int64 = 5'


@pytest.mark.parametrize("length", ["999", "N"])
@pytest.mark.parametrize("op_type", ["RandomNormalLike", "RandomUniformLike", "Dropout"])
def test_later_nodes_see_float16_results_rounded(op_type, length):
    inputs = "x, ratio, yes" if op_type == "Dropout" else "x"
    model = parse(f"""
        g (float16[{length}] x) => (float[{length}] y) <float ratio = {{0.3}}, bool yes = {{1}}> {{
            drawn = ai.opake.{op_type} <{SEEDED}> ({inputs})
            negated = Neg (drawn)
            y = Cast <to = 1> (negated)
        }}""")
    x = np.linspace(1, 2, 999).astype("f2")
    if op_type == "Dropout":
        drawn = expected_dropout(5, 0, x, np.float32(0.3))[0]
    else:
        drawn = expected_draw(op_type[6:-4].lower(), 5, 0, x.shape, "float16")
    assert_everywhere(model, {"x": x}, [-drawn.astype("f4")])


def test_one_lowered_model_takes_any_shape():
    model = parse(f"g (float[A, B] x) => (y) {{ y = ai.opake.RandomNormalLike <{SEEDED}> (x) }}")
    for shape in [(1, 1), (0, 4), (33, 5)]:
        expected = [expected_draw("normal", 5, 0, shape)]
        assert_everywhere(model, {"x": np.zeros(shape, "f4")}, expected, LEVELS[-1:])


def test_an_old_model_keeps_its_meaning_its_functions_work_and_its_weights():
    model = parse(
        """
        g (float[2, 2, 2] x) => (float[2, 2, 2] y, float[2000] z) {
            y = local.soft (x)
            noise = RandomNormalLike (w)
            z = Add (noise, w)
        }
        <domain: "local", opset_import: ["": 11]>
        soft (x) => (y) { y = Softmax (x) }""",
        opset=11,
    )
    w = np.arange(2000, dtype="f4")
    model.graph.initializer.append(onnx.numpy_helper.from_array(w, "w"))
    model.metadata_props.add(key="note", value="kept")
    lowered = lower(make_deterministic(model, key(1), offset_input=None))
    check(lowered)
    assert lowered.metadata_props == model.metadata_props
    # Before opset 13, Softmax took all the trailing axes together.
    expected = [
        np.full((2, 2, 2), 0.25, "f4"),
        expected_draw("normal", node_seed(1, 0), 0, w.shape) + w,
    ]
    assert_same(run_stock(lowered, {"x": np.zeros((2, 2, 2), "f4")}), expected)


@pytest.mark.parametrize("opset", [11, 18])
def test_weights_come_through_from_constants_functions_and_branches(opset):
    model = parse(
        """
        g (bool flag) => (float[2000] a, float[2000] b) {
            a = local.f (flag)
            b = local.f (flag)
        }
        <domain: "local", opset_import: ["": OPSET]>
        f (flag) => (y) {
            w = Constant <value = float[1] {0}> ()
            y = If (flag) <
                then_branch = t () => (float[2000] sum) <float[1] v = {0}> { sum = Add (w, v) },
                else_branch = e () => (float[2000] noise) { noise = RandomNormalLike (w) }>
        }""".replace("OPSET", str(opset)),
        opset,
    )
    w = np.arange(2000, dtype="f4")
    constant, branch = model.functions[0].node
    constant.attribute[0].t.CopyFrom(onnx.numpy_helper.from_array(w))
    branch.attribute[0].g.initializer[0].CopyFrom(onnx.numpy_helper.from_array(2 * w, "v"))
    lowered = lower(make_deterministic(model, key(1), offset_input=None))
    assert_same(run_stock(lowered, {"flag": np.array(True)}), [3 * w, 3 * w])


@pytest.mark.parametrize(
    ("opset", "node", "scales"),
    [
        (7, 'Upsample <mode = "linear", scales = [1.0, 1.0, 2.0, 2.0]> (x)', None),
        (9, 'Upsample <mode = "linear"> (x, scales)', [2, 2]),
        (9, "Upsample (x, scales)", [1.5, 2.5]),
        (10, 'Resize <mode = "linear"> (x, scales)', [0.7, 1.7]),
        (10, "Resize (x, scales)", [0.7, 1.7]),
        (10, "Resize (x, scales)", [3, 0.6]),
        (10, "Resize (x, scales)", [0.6, 0.3]),
        (9, "Hardmax (x)", None),
        (12, "Hardmax <axis = -2> (x)", None),
    ],
)
def test_old_operators_keep_their_values(opset, node, scales):
    model = parse(
        f"""g (float[1, 2, 5, 7] x, float[4] scales) => (float[A, B, C, D] y, float[1] noise) {{
            y = {node}
            noise = RandomNormal <shape = [1]> ()
        }}""",
        opset,
    )
    x = np.sin(np.arange(70, dtype="f4")).reshape(1, 2, 5, 7)
    feeds = {"x": x, "scales": np.float32([1, 1, *(scales or [1, 1])])}
    lowered = lower(make_deterministic(model, key(1), offset_input=None))
    check(lowered)
    assert_same(run_stock(lowered, feeds)[:1], run_stock(model, feeds)[:1])


def test_an_old_model_keeps_its_annotations():
    model = parse(f"g (float[3] x) => (float[3] y) {{ y = ai.opake.Bernoulli <{SEEDED}> (x) }}", 13)
    model.graph.input[0].type.denotation = "IMAGE"
    model.graph.output[0].metadata_props.add(key="unit", value="coin")
    model.graph.quantization_annotation.add(tensor_name="x")
    lowered = lower(model)
    for field in ("input", "output", "quantization_annotation"):
        assert getattr(lowered.graph, field) == getattr(model.graph, field)


def test_an_old_model_with_an_undefined_value():
    model = parse(f"g () => (y) {{ y = ai.opake.Bernoulli <dtype = 1, {SEEDED}> (absent) }}", 13)
    with pytest.raises(ConfigurationError, match="absent is undefined"):
        lower(model)


def test_logits_with_no_classes_stop_the_run():
    model, feeds = node_model("Multinomial", [np.zeros((2, 0), "f4")], seed_int64=1, **PHILOX)
    for level in LEVELS:
        with pytest.raises(Exception, match="logits must have at least one class"):
            run_stock(lower(model), feeds, level)


def test_an_unknown_type_must_be_declared():
    text = f"""g (float[3] x) => (y) <DECLARED> {{
        t = com.microsoft.Gelu (x)
        [noise] y = ai.opake.RandomNormalLike <{SEEDED}> (t)
    }}"""
    imports = ', "com.microsoft": 1'
    with pytest.raises(ConfigurationError, match="'noise': the type of 't' is unknown"):
        lower(parse(text.replace("<DECLARED>", ""), imports=imports))
    lowered = lower(parse(text.replace("DECLARED", "float[3] t"), imports=imports))
    assert_same(run_stock(lowered, {"x": np.zeros(3, "f4")}), [expected_draw("normal", 5, 0, (3,))])


def test_an_offset_of_unknown_rank_is_checked_at_run_time():
    model, _ = node_model("RandomUniform", [np.int64(0)], shape=[2], seed_int64=1, **PHILOX)
    model.graph.input[0].type.tensor_type.ClearField("shape")
    lowered = lower(model)
    with pytest.raises(Exception, match="cannot be reshaped"):
        run_stock(lowered, {"x0": np.int64([1, 2])})


def test_a_model_may_import_our_domain_alone():
    model, feeds = node_model("RandomNormal", shape=[5], seed_int64=1, **PHILOX)
    del model.opset_import[0]
    assert_everywhere(model, feeds, [expected_draw("normal", 1, 0, (5,))])


UNSPECIFIED = """
    g (float[2, 3] x, bool on) => (float[3] a, float[2, 3] b, int32[2, 1] c) {
        a = OURS RandomUniform <shape = [3], seed = 2.0 NAMED> ()
        b = If (on) <
            then_branch = t () => (float[2, 3] d) { d = OURS Dropout <seed = 3> (x, "", on) },
            else_branch = e () => (float[2, 3] d) { d = OURS Bernoulli (x) }>
        c = OURS Multinomial (x)
    }"""


@pytest.mark.parametrize("convert", [downgrade, lower])
@pytest.mark.parametrize("domain", ["ai.opake.", ""])
def test_unspecified_nodes_become_the_standard_ones(convert, domain):
    model = parse(
        UNSPECIFIED.replace("OURS ", domain).replace("NAMED", ', generator="unspecified"')
    )
    standard = parse(UNSPECIFIED.replace("OURS ", "").replace("NAMED", ""))
    del standard.opset_import[1]
    before = model.SerializeToString()
    result = convert(model)
    assert model.SerializeToString() == before
    assert onnx.printer.to_text(result) == onnx.printer.to_text(standard)
    check(result)


@pytest.mark.parametrize(
    ("node", "opset", "message"),
    [
        (f"ai.opake.RandomNormalLike <{SEEDED}> (x)", 18, "uses generator"),
        (f"RandomUniform <shape = [3], {SEEDED}> ()", 18, "uses generator"),
        ("ai.opake.RandomNormalLike <seed_int64 = 1> (x)", 18, "uses seed_int64"),
        ("ai.opake.RandomNormalLike (x, at)", 18, "uses an offset"),
        ("ai.opake.Bernoulli (x)", 14, "opset 14 has no such operator"),
        ("ai.opake.RandomNormalLike <dtype = 16> (x)", 21, "bfloat16"),
        ("ai.opake.Shuffle (x)", 18, "no such operator"),
    ],
)
def test_downgrade_names_the_node_that_it_cannot_take_back(node, opset, message):
    model = parse(f"g (float[3] x, int64 at) => (y) {{ [bad] y = {node} }}", opset)
    with pytest.raises(ConfigurationError, match=f"(?s)node 'bad'.*{message}"):
        downgrade(model)


def test_downgrade_sees_through_a_functions_attributes():
    text = """
        g (float[3] x) => (float[3] y) { [call] y = local.f ARGUMENTS (x) }
        <domain: "local", opset_import: ["ai.opake": 1]>
        f <mode, s> (x) => (y) {
            [draw] y = ai.opake.Bernoulli <generator: string = @mode, seed_int64: int = @s> (x)
        }"""
    plain = downgrade(parse(text.replace("ARGUMENTS", "")))
    assert {node.domain for node in plain.graph.node} == {""}
    with pytest.raises(ConfigurationError, match="'call/draw': it uses generator"):
        downgrade(parse(text.replace("ARGUMENTS", '<mode = "philox4x32_10", s = 1>')))


@pytest.mark.parametrize("convert", [downgrade, lower])
def test_bad_models(convert):
    with pytest.raises(InputTypeError, match="model must be"):
        convert(b"")
    model, _ = node_model("RandomNormal", shape=[1])
    model.opset_import[1].version = 3
    with pytest.raises(ConfigurationError, match=r"version 3 of ai\.opake"):
        convert(model)
