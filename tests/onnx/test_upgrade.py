from pathlib import Path

import numpy as np
import onnx
import pytest

from opake.exceptions import ConfigurationError, InputTypeError
from opake.onnx import _offsets, lower, make_deterministic
from opake.random import RngKey, key, normal
from tests.onnx.models import (
    LEVELS,
    assert_everywhere,
    assert_same,
    check,
    evaluate,
    expected_classes,
    expected_draw,
    expected_dropout,
    iteration_offset,
    node_seed,
    parse,
    run_stock,
    session,
)

STORED = Path(__file__).parents[1] / "data" / "stored" / "model-v1.onnx"
RUNS = [0, 1, -1, 2**32, -(2**63)]
NOISE = "g (float[3] x) => (float[3] y) { [noise] y = RandomNormalLike (x) }"


def uniforms(number, offset, count=3, **bounds):
    return expected_draw("uniform", node_seed(42, number), offset, (count,), **bounds)


def upgraded(model, **options):
    before = model.SerializeToString()
    result = make_deterministic(model, key(42), **options)
    assert model.SerializeToString() == before
    check(result)
    check(lower(result))
    return result


def assert_runs(model, feeds, expected_for):
    result = upgraded(model)
    for run in RUNS:
        levels = LEVELS if run == 1 else LEVELS[-1:]
        assert_everywhere(result, feeds | {"rng_offset": np.array(run)}, expected_for(run), levels)
    assert_everywhere(upgraded(model, offset_input=None), feeds, expected_for(0))


def expected_of_all_seven(x, run):
    seeds = [node_seed(42, number) for number in range(7)]
    return [
        expected_draw("uniform", seeds[0], run, (5,), low=-1),
        expected_draw("uniform", seeds[1], run, x.shape, "float16"),
        expected_draw("normal", seeds[2], run, (5,), "float64", std=2),
        expected_draw("normal", seeds[3], run, x.shape),
        expected_draw("bernoulli", seeds[4], run, x.shape, "float32", p=x),
        expected_classes(seeds[5], run, x, 4).astype(np.int32),
        *expected_dropout(seeds[6], run, x, 0.25),
    ]


ALL_SEVEN = """
    g (float[N, 3] x) => (float[5] a, float16[N, 3] b, double[5] c, float[N, 3] d, float[N, 3] e,
                          int32[N, 4] f, float[N, 3] g, bool[N, 3] h, float[3, 3] rows)
            <float ratio = {0.25}, bool yes = {1}, int64 three = {3}> {
        a = RandomUniform <shape = [5], low = -1.0, seed = 1.0> ()
        b = RandomUniformLike <dtype = 10> (x)
        c = RandomNormal <shape = [5], scale = 2.0, dtype = 11> ()
        d = ai.opake.RandomNormalLike (x)
        e = Bernoulli (x)
        f = Multinomial <sample_size = 4> (x)
        g, h = Dropout <seed = 1> (x, ratio, yes)
        rows = Loop (three, yes) <body = body (int64 i, bool go) => (bool again, float[3] row) {
            row = RandomUniform <shape = [3]> ()
            again = Identity (go)
        }>
    }"""
X = np.float32([[0.1, 0.5, 0.9], [0.3, 0.6, 1]])


def expected_of_the_stored_model(run):
    rows = np.array([uniforms(7, iteration_offset(run, count)) for count in range(3)])
    return [*expected_of_all_seven(X, run), rows]


@pytest.mark.parametrize("opset", [15, 18, 22])
def test_every_operator_gets_its_own_seed(opset):
    assert_runs(parse(ALL_SEVEN, opset), {"x": X}, expected_of_the_stored_model)


def test_the_stored_model_keeps_its_values():
    model = onnx.load(STORED)
    check(model)
    for run in (0, -5):
        feeds = {"x": X, "rng_offset": np.array(run)}
        assert_everywhere(model, feeds, expected_of_the_stored_model(run), LEVELS[-1:])


def test_the_offset_is_one_new_scalar_input():
    _, added = upgraded(parse(NOISE), offset_input="step 1/é").graph.input
    assert added == onnx.helper.make_tensor_value_info("step 1/é", onnx.TensorProto.INT64, ())
    assert len(upgraded(parse(NOISE), offset_input=None).graph.input) == 1


@pytest.mark.parametrize("flag", [False, True])
def test_branches_may_share_names(flag):
    model = parse("""
        g (bool flag) => (float[3] opake) {
            opake = If (flag) <
                then_branch = a () => (float[3] opake_2) {
                    opake_1 = RandomUniform <shape = [3]> ()
                    opake_2 = RandomUniformLike (opake_1)
                },
                else_branch = b () => (float[3] opake_2) {
                    opake_1 = RandomUniform <shape = [3], dtype = 11> ()
                    wide = RandomUniformLike (opake_1)
                    opake_2 = Cast <to = 1> (wide)
                }>
        }""")

    def expected(run):
        return [uniforms(3, run) if flag else uniforms(1, run, dtype="float64").astype("f4")]

    assert_runs(model, {"flag": np.array(flag)}, expected)


@pytest.mark.parametrize("opset", [9, 11, 18])
def test_scan(opset):
    model = parse(
        """
        g (float[3] zero, float[4, 3] xs) => (float[3] total, float[4, 3] rows) {
            total, rows = Scan (zero, xs) <num_scan_inputs = 1, body = b (float[3] sum, float[3] x)
                    => (float[3] next, float[3] row) {
                row = RandomUniformLike (x)
                next = Add (sum, row)
            }>
        }""",
        opset,
    )

    def expected(run):
        rows = np.array([uniforms(0, iteration_offset(run, count)) for count in range(4)])
        return [np.cumsum(rows, axis=0)[-1], rows]

    assert_runs(model, {"zero": np.zeros(3, "f4"), "xs": np.zeros((4, 3), "f4")}, expected)


def test_nested_loops_of_uneven_lengths_under_a_branch():
    model = parse("""
        g (int64 trips) => (float[N] all) <bool yes = {1}, int64 two = {2}, float[0] none = {}> {
            all = Loop (trips, yes, none) <body = outer (int64 i, bool go, float[A] before)
                    => (bool again, float[B] after) {
                skip = Equal (i, two)
                inside = If (skip) <
                    then_branch = t () => (float[C] same) { same = Identity (before) },
                    else_branch = e () => (float[D] grown) {
                        grown = Loop (i, yes, before) <body = inner (int64 j, bool on, float[E] old)
                                => (bool still, float[F] new) {
                            drawn = RandomUniform <shape = [3]> ()
                            new = Concat <axis = 0> (old, drawn)
                            still = Identity (on)
                        }>
                    }>
                last = RandomUniform <shape = [3]> ()
                after = Concat <axis = 0> (inside, last)
                again = Identity (go)
            }>
        }""")

    def expected(run):
        rows, count = [], 0
        for inner_trips in (0, 1, 0, 3, 4):
            own = count
            rows += [uniforms(0, iteration_offset(run, own + 1 + j)) for j in range(inner_trips)]
            rows.append(uniforms(1, iteration_offset(run, own)))
            count += 1 + inner_trips
        return [np.concatenate(rows)]

    assert_runs(model, {"trips": np.array(5)}, expected)
    every_row = np.concatenate([expected(run)[0] for run in RUNS]).reshape(-1, 3)
    assert len(np.unique(every_row, axis=0)) == len(every_row)


def test_a_while_loop_with_no_trip_count():
    model = parse("""
        g () => (float[N, 3] rows) <bool yes = {1}, int64 two = {2}> {
            rows = Loop ("", yes) <body = b (int64 i, bool go) => (bool again, float[3] row) {
                row = RandomUniform <shape = [3]> ()
                again = Less (i, two)
            }>
        }""")
    assert_runs(
        model, {}, lambda run: [np.array([uniforms(0, iteration_offset(run, i)) for i in range(3)])]
    )


def test_runs_and_iterations_meet_only_when_far_apart():
    # The nearest approaches of a stride's multiples are the convergents of its continued fraction.
    previous_gap, gap, previous_runs, runs = 2**64, _offsets.RUN_STRIDE, 0, 1
    while gap:
        assert runs * gap > 2**61
        times = previous_gap // gap
        previous_gap, gap = gap, previous_gap - times * gap
        previous_runs, runs = runs, previous_runs + times * runs
    assert runs == 2**64


FUNCTIONS = """
    <domain: "local", opset_import: ["": 18, "ai.onnx.ml": 3]>
    noise <top: float = 2.0, bottom> (x) => (y, same) {
        [draw] t = RandomUniformLike <high: float = @top, low: float = @bottom> (x)
        y = Identity (t)
        same = ai.onnx.ml.Binarizer <threshold = 0.5> (x)
    }
    <domain: "local", overload: "other", opset_import: ["": 18]>
    noise (x) => (y) { y = RandomUniformLike <high = 9.0> (x) }
    <domain: "local", opset_import: ["": 18]>
    plain (x) => (y) { y = Neg (x) }
    <domain: "local", opset_import: ["": 18, "local": 1]>
    twice <most> (x) => (y) {
        t = local.plain (x)
        two = Constant <value_int = 2> ()
        yes = Constant <value = bool {1}> ()
        y = Loop (two, yes) <body = b (int64 i, bool go) => (bool again, float[3] row) {
            row, unused = local.noise <top: float = @most> (t)
            again = Identity (go)
        }>
    }"""


def test_each_call_site_draws_afresh_with_its_own_attributes():
    model = parse(
        """
        g (float[3] t) => (float[3] a, float[3] b, float[3] c, float[2, 3] d, float[2, 3] e) {
            a = local.noise (t)
            b, x = local.noise <top = 5.0, bottom = 4.0> (t)
            c = local.noise:other (x)
            d = local.twice <most = 7.0> (t)
            e = local.twice (t)
        }"""
        + FUNCTIONS
    )

    def expected(run):
        looped = [
            np.array([uniforms(number, iteration_offset(run, i), high=high) for i in range(2)])
            for number, high in ((3, 7), (4, 2))
        ]
        flat = uniforms(0, run, high=2), uniforms(1, run, low=4, high=5), uniforms(2, run, high=9)
        return [*flat, *looped]

    assert_runs(model, {"t": np.zeros(3, "f4")}, expected)
    assert [function.name for function in upgraded(model).functions] == ["plain"]


def test_a_call_may_omit_a_dropouts_inputs():
    model = parse("""
        g (float[9] x, bool on) => (float[9] a, float[9] b) {
            a = local.drop (x)
            b = local.drop (x, "", on)
        }
        <domain: "local", opset_import: ["": 18]>
        drop (x, ratio, on) => (y) { y = Dropout (x, ratio, on) }""")
    x = np.arange(9, dtype="f4")
    feeds = {"x": x, "on": np.array(True), "rng_offset": np.array(3)}
    expected = [x, expected_dropout(node_seed(42, 0), 3, x, 0.5)[0]]
    assert_same(run_stock(lower(upgraded(model)), feeds), expected)


def test_a_model_with_nothing_to_convert_is_unchanged():
    done = upgraded(parse(NOISE))
    assert upgraded(done) == done
    for opset in (7, 18):
        inference = parse("g (float[3] x) => (float[3] y) { y = Dropout (x) }", opset)
        assert make_deterministic(inference, key(1)) == inference


def test_a_second_pass_with_the_same_key_repeats_no_seed():
    model = upgraded(parse("g () => (float[3] a) { a = RandomUniform <shape = [3]> () }"))
    model.graph.node.append(onnx.helper.make_node("RandomUniformLike", ["a"], ["b"]))
    model.graph.output.append(onnx.helper.make_tensor_value_info("b", 1, [3]))
    feeds = {"rng_offset": np.array(1), "second": np.array(2)}
    outputs = evaluate(upgraded(model, offset_input="second"), feeds)
    assert_same(outputs, [uniforms(0, 1), uniforms(1, 2)])


CALL = 'g (float[3] x) => (float[3] y) { y = local.f (x) } <domain: "local", opset_import: '


@pytest.mark.parametrize(
    ("text", "opset", "message"),
    [
        ("g () => (y) { [bad] y = RandomUniform <shape = [1], low = 2.0> () }", 18, "low must"),
        ("g () => (y) { [bad] y = RandomNormal () }", 18, "shape"),
        ('g (x) => (y) { [bad] y = ai.opake.Bernoulli <generator = "x"> (x) }', 18, "generator"),
        ("g (int32[1] x) => (y) { [bad] y = RandomNormalLike (x) }", 18, "int32"),
        ("g (float[1] x) => (y) { [bad] y = Dropout (x) }", 6, "opset 12"),
        ("g (x) => (y) { [bad] y = com.microsoft.BiasDropout (x, x) }", 18, "no deterministic"),
        (
            """g (seq(float[1]) s) => (y) {
                y = SequenceMap (s) <body = b (x) => (z) { [bad] z = RandomNormalLike (x) }>
            }""",
            18,
            "inside SequenceMap",
        ),
        (
            """g (int64 n, bool go) => (y) {
                y = Loop (n, go) <body = b (i, c) => (c, z) {
                    [bad] z = RandomNormal <shape = [1]> ()
                }>
            }""",
            8,
            "opset 9",
        ),
        (CALL + '["": 22]> f (x) => (y) { [bad] y = Bernoulli (x) }', 18, "differs between"),
        (
            CALL + '["": 18, "local": 1]> f (x) => (y) { t = Bernoulli (x) [bad] y = local.f (t) }',
            18,
            "calls itself",
        ),
        (
            CALL
            + """["": 18]> f <branch = b () => (z) { [bad] z = RandomNormal <shape = [3]> () }>
            (x) => (y) { y = If (x) <then_branch: graph = @branch, else_branch: graph = @branch> }
            """,
            18,
            "default in function 'f'",
        ),
    ],
)
def test_what_cannot_be_converted_is_named(text, opset, message):
    with pytest.raises(ConfigurationError, match=f"(?s)node 'bad'.*{message}"):
        make_deterministic(parse(text, opset), key(0))


def test_random_nodes_in_training_graphs_are_refused():
    model = parse(NOISE)
    model.training_info.add(initialization=model.graph)
    with pytest.raises(ConfigurationError, match=r"'noise'.*training_info"):
        make_deterministic(model, key(0))


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"model": "model.onnx"}, InputTypeError, "model must be"),
        ({"model": onnx.ModelProto()}, ConfigurationError, "model has no graph"),
        ({"key": 42}, InputTypeError, "key must be an RngKey"),
        ({"key": RngKey(1, "other")}, ConfigurationError, "key.impl"),
        ({"offset_input": 0}, InputTypeError, "offset_input"),
        ({"offset_input": ""}, ConfigurationError, "offset_input"),
        ({"offset_input": "x"}, ConfigurationError, "offset_input 'x' already"),
        (
            {"model": parse(NOISE.replace("{", "<float[7] rng_offset> {"))},
            ConfigurationError,
            "offset_input 'rng_offset' already",
        ),
        ({"offset_input": "y"}, ConfigurationError, "offset_input 'y' already"),
    ],
)
def test_bad_arguments(changes, error, message):
    with pytest.raises(error, match=message):
        make_deterministic(**{"model": parse(NOISE), "key": key(0)} | changes)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("dynamo", [True, False], ids=["dynamo", "torchscript"])
def test_a_torch_export(dynamo, tmp_path):
    import torch

    class Noisy(torch.nn.Module):
        def forward(self, x):
            return torch.randn_like(x), torch.nn.functional.dropout(x, 0.25, training=True)

    if dynamo:
        options = {"dynamic_shapes": [{0: "batch"}]}
    else:
        options = {"dynamic_axes": {"x": {0: "batch"}}, "opset_version": 14}
        options |= {"training": torch.onnx.TrainingMode.TRAINING, "do_constant_folding": False}
    path = tmp_path / "noisy.onnx"
    torch.onnx.export(
        Noisy(), (torch.ones(2, 5),), path, input_names=["x"], dynamo=dynamo, **options
    )
    model = upgraded(onnx.load(path))
    x = np.arange(35, dtype="f4").reshape(7, 5)
    feeds = {"x": x, "rng_offset": np.array(11)}
    noise = normal(key(node_seed(42, 0)), x.shape, offset=11)
    expected = [noise, expected_dropout(node_seed(42, 1), 11, x, 0.25)[0]]
    assert_same(evaluate(model, feeds), expected)
    for stock in [session(lower(model)) for _ in range(2)]:
        assert_same(stock.run(None, feeds), expected)
        assert_same(stock.run(None, feeds), expected)
