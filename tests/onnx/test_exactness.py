"""A lowered model is exact or fails loudly, keeps static shapes, and can do without 64 bits."""

from types import SimpleNamespace

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from onnx.reference.op_run import OpRun
from onnxruntime import quantization
from onnxruntime.transformers.float16 import convert_float_to_float16

from opake.exceptions import ConfigurationError
from opake.onnx import _transforms, lower, make_deterministic
from opake.onnx._builder import Builder
from opake.onnx._cases import cases
from opake.onnx._graphs import Names, walk
from opake.random import key
from tests.onnx.models import LEVELS, assert_same, expected_draw, node_seed, parse, run_stock

CASES = {case.name.removeprefix("test_").replace("_philox", ""): case for case in cases()}
FEEDS = {"x": np.zeros(4, np.float32), "rng_offset": np.array(3)}
LOUD = "does not compute random values exactly"
EACH_DRAW = pytest.mark.parametrize("draw", ["Uniform", "Normal"])


def reproducer(draw, shape="4"):
    model = parse(f"g (float[{shape}] x) => (float[{shape}] y) {{ y = Random{draw}Like (x) }}")
    return make_deterministic(model, key(1))


def feeds_of(case, run=0):
    return dict(
        zip([value.name for value in case.model.graph.input], case.runs[run][0], strict=True)
    )


@EACH_DRAW
@pytest.mark.filterwarnings("ignore")
def test_a_later_conversion_to_float16_stops_the_run(draw):
    converted = convert_float_to_float16(lower(reproducer(draw)), keep_io_types=True)
    for level in (LEVELS[0], LEVELS[-1]):
        with pytest.raises(Exception, match=LOUD):
            run_stock(converted, FEEDS, level)


@EACH_DRAW
def test_a_later_quantisation_stops_the_run(draw, tmp_path):
    reader = SimpleNamespace(get_next=iter([FEEDS, None]).__next__)
    onnx.save(lower(reproducer(draw)), tmp_path / "in.onnx")
    quantization.quantize_static(tmp_path / "in.onnx", tmp_path / "out.onnx", reader)
    with pytest.raises(Exception, match=LOUD):
        run_stock(onnx.load(tmp_path / "out.onnx"), FEEDS)


def evaluated(model, feeds, **changed):
    """On a runtime that has its own idea of some operators."""
    operators = [
        type(name, (OpRun,), {"op_domain": "", "_run": run}) for name, run in changed.items()
    ]
    with np.errstate(all="ignore"):
        return onnx.reference.ReferenceEvaluator(model, new_ops=operators).run(None, feeds)


def narrowed_product(_, a, b):
    return (np.asarray(a * b & 0xFFFFFFFF if a.dtype == np.uint64 else a * b),)


def by_reciprocal(_, a, b):
    return (np.asarray(a * (1 / b) if a.dtype.kind == "f" else a // b),)


def forgiving_gather(_, data, indices, axis):
    if data.ndim == 1:
        return (
            np.where(indices < len(data), data.take(indices, mode="clip"), -77).astype(data.dtype),
        )
    return (np.take_along_axis(data, indices, axis),)


@pytest.mark.parametrize("name", [name for name in CASES if name.endswith(("blocks", "_float16"))])
def test_a_runtime_that_narrows_and_ignores_errors_gives_invalid_values(name):
    model, feeds = lower(CASES[name].model), feeds_of(CASES[name])
    assert_same(evaluated(model, feeds, GatherElements=forgiving_gather), CASES[name].runs[0][1])
    y, *_ = evaluated(model, feeds, Mul=narrowed_product, GatherElements=forgiving_gather)
    assert (y < 0 if y.dtype.kind == "i" else np.isnan(y)).all()


@pytest.mark.parametrize("int32", [False, True])
def test_float32_normals_survive_division_by_a_reciprocal(int32):
    case = CASES["randomnormal_parameters"]
    actual = evaluated(lower(case.model, int32=int32), feeds_of(case), Div=by_reciprocal)
    assert_same(actual, case.runs[0][1])


def test_the_narrow_quotient_is_right_for_every_input_that_it_can_get():
    builder = Builder(Names(onnx.GraphProto()), is_narrow=True)
    n, d = builder.fresh(np.float32), builder.fresh(np.float32)
    result = _transforms.quotient(n, d)
    graph = helper.make_graph(builder.nodes, "g", [n.info(), d.info()], [result.info()])
    ends = np.float32([0.707, 1.415]).view(np.int32)
    for m in np.array_split(np.arange(*ends, dtype=np.int32).view(np.float32), 64):
        (actual,) = evaluated(
            helper.make_model(graph), {n.name: 1 - m, d.name: m + 1}, Div=by_reciprocal
        )
        assert actual.tobytes() == ((1 - m) / (m + 1)).tobytes()


@pytest.mark.parametrize("name", CASES)
def test_the_narrow_lowering_is_exact_or_refuses(name):
    case = CASES[name]
    if (
        name.startswith(("dropout", "multinomial"))
        or "float64" in name
        or ("normal" in name and "bfloat" in name)
    ):
        with pytest.raises(ConfigurationError, match="int32=True"):
            lower(case.model, int32=True)
        return
    model = lower(case.model, int32=True)
    casts = {node.attribute[0].i for node in model.graph.node if node.op_type == "Cast"}
    assert not casts & {TensorProto.UINT64, TensorProto.DOUBLE}
    if "wide_offsets" in name:
        with pytest.raises(Exception, match="offset must lie in"):
            run_stock(model, feeds_of(case), LEVELS[0])
    else:
        assert_same(run_stock(model, feeds_of(case), LEVELS[0]), case.runs[0][1])


def test_the_narrow_lowering_takes_dynamic_shapes_and_large_offsets_but_no_loops():
    feeds = {"x": np.zeros(9001, np.float32), "rng_offset": np.array(2**30 - 65)}
    expected = expected_draw("normal", node_seed(1, 0), 2**30 - 65, (9001,))
    assert_same(run_stock(lower(reproducer("Normal", "N"), int32=True), feeds), [expected])
    looped = parse("""g (float[2, 3] x) => (float[2, 3] y) {
        y = Scan <num_scan_inputs = 1, body = b
            (float[3] a) => (float[3] b) { b = RandomUniformLike (a) }> (x)
    }""")
    with pytest.raises(ConfigurationError, match="in a loop"):
        lower(make_deterministic(looped, key(1)), int32=True)


@pytest.mark.parametrize(
    "name", [name for name in CASES if name.endswith(("blocks", "rows", "float64"))]
)
def test_static_shapes_stay_static(name):
    model = onnx.shape_inference.infer_shapes(lower(CASES[name].model), strict_mode=True)
    nodes = list(walk(model.graph.node))
    assert not {"Shape", "Loop"} & {node.op_type for node in nodes}
    branches = [each.g for node in nodes for each in node.attribute if each.HasField("g")]
    values = {
        v.name: v for graph in (model.graph, *branches) for v in (*graph.value_info, *graph.output)
    }
    for name_ in [output for node in nodes for output in node.output]:
        tensor = values[name_].type.tensor_type
        assert tensor.HasField("shape")
        assert all(axis.HasField("dim_value") for axis in tensor.shape.dim)


def test_a_stale_declared_shape_is_not_trusted():
    model = parse(
        "g (float[N] x) => (float[N] y) <float[4] z> { z = Neg (x) y = RandomUniformLike (z) }"
    )
    lowered = lower(make_deterministic(model, key(1)))
    del lowered.graph.value_info[:]
    (y,) = run_stock(lowered, FEEDS | {"x": np.zeros(9, np.float32)})
    assert_same([y], [expected_draw("uniform", node_seed(1, 0), 3, (9,))])


@pytest.mark.parametrize("opset", [13, 18])
def test_a_shape_that_comes_from_a_default_can_still_be_fed(opset):
    text = """g (int64[1] n) => (float[N] y) <int64[1] n = {4}> {
        z = ConstantOfShape (n)
        y = RandomUniformLike (z)
    }"""
    lowered = lower(make_deterministic(parse(text, opset), key(1)))
    for length, feeds in (4, {}), (9, {"n": np.int64([9])}):
        actual = run_stock(lowered, feeds | {"rng_offset": np.array(3)})
        assert_same(actual, [expected_draw("uniform", node_seed(1, 0), 3, (length,))])


def test_the_narrow_lowering_sees_an_offset_before_a_runtime_can_wrap_it():
    nodes = lower(reproducer("Uniform"), int32=True).graph.node
    casts = [node for node in nodes if node.op_type == "Cast" and "rng_offset" in node.input]
    assert [node.attribute[0].i for node in casts] == [TensorProto.FLOAT]
