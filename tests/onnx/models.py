"""Small models, the ways to run them, and what tests/reference expects of them."""

import ctypes
import math

import ml_dtypes
import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper
from onnx.reference import ReferenceEvaluator

from opake.onnx import lower, reference_ops, register_schemas
from tests import reference

FLOATS = ["float32", "float64", "float16", "bfloat16"]
LEVELS = list(onnxruntime.GraphOptimizationLevel.__members__.values())
PHILOX = {"generator": "philox4x32_10"}
RUN_STRIDE = 0x9E3779B97F4A8603


def numpy_type(name):
    return np.dtype(getattr(ml_dtypes, name, name))


def element(name):
    return helper.np_dtype_to_tensor_dtype(numpy_type(name))


def parse(text, opset=18, imports=""):
    header = f'<ir_version: 10, opset_import: ["": {opset}, "ai.opake": 1, "local": 1{imports}]>'
    return onnx.parser.parse_model(header + text)


def node_model(op_type, inputs=(), outputs=("y",), *, constant=False, opset=18, **attributes):
    """A model of one node, and its feeds. Inputs are arrays, or None where omitted.

    They are initializers if `constant`, and otherwise graph inputs of unknown lengths.
    """
    arrays = {f"x{at}": np.asarray(x) for at, x in enumerate(inputs) if x is not None}
    names = [f"x{at}" if x is not None else "" for at, x in enumerate(inputs)]
    attributes.setdefault("domain", "ai.opake")
    shape = attributes.pop("shape", None)
    node = helper.make_node(op_type, names, outputs, "subject", **attributes)
    if shape is not None:
        ints = onnx.AttributeProto.INTS
        node.attribute.append(helper.make_attribute("shape", list(shape), attr_type=ints))
    graph = helper.make_graph([node], "g", [], [onnx.ValueInfoProto(name=n) for n in outputs if n])
    for name, array in arrays.items():
        if constant:
            graph.initializer.append(onnx.numpy_helper.from_array(array, name))
        else:
            kind = helper.np_dtype_to_tensor_dtype(array.dtype)
            graph.input.append(helper.make_tensor_value_info(name, kind, [None] * array.ndim))
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("ai.opake", 1)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=10)
    return model, {} if constant else arrays


def check(model):
    register_schemas()
    onnx.checker.check_model(model, full_check=True)


def evaluate(model, feeds):
    return ReferenceEvaluator(model, new_ops=reference_ops()).run(None, feeds)


def session(model, level=LEVELS[-1]):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = level
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else model
    return onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])


def run_stock(model, feeds, level=LEVELS[-1]):
    """Run on onnxruntime, whose Python API needs help with the types that NumPy lacks."""

    def wrap(array):
        array = np.asarray(array, order="C")
        kind = helper.np_dtype_to_tensor_dtype(array.dtype)
        if kind < TensorProto.BFLOAT16:
            return onnxruntime.OrtValue.ortvalue_from_numpy(array)
        bits = array.view(f"u{array.itemsize}")
        return onnxruntime.OrtValue.ortvalue_from_numpy_with_onnx_type(bits, kind)

    def unwrap(value):
        if value.element_type() < TensorProto.BFLOAT16:
            return value.numpy()
        dtype = helper.tensor_dtype_to_np_dtype(value.element_type())
        raw = ctypes.string_at(value.data_ptr(), math.prod(value.shape()) * dtype.itemsize)
        return np.frombuffer(raw, dtype).reshape(value.shape())

    wrapped = {name: wrap(array) for name, array in feeds.items()}
    return [unwrap(value) for value in session(model, level).run_with_ort_values(None, wrapped)]


def assert_same(actual, expected):
    """Bit for bit, signs of zero included, but any NaN is as good as another."""
    assert len(actual) == len(expected)
    for got, wanted in zip(map(np.asarray, actual), map(np.asarray, expected), strict=True):
        assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
        if got.dtype.kind not in "iub":
            got, wanted = (x.astype(np.float64) for x in (got, wanted))
            got, wanted = (np.where(np.isnan(x), np.nan, x).view("u8") for x in (got, wanted))
        np.testing.assert_array_equal(got, wanted)


def assert_everywhere(model, feeds, expected, levels=LEVELS):
    assert_same(evaluate(model, feeds), expected)
    lowered = lower(model)
    for level in levels:
        assert_same(run_stock(lowered, feeds, level), expected)


def expected_draw(name, seed, offset, shape, dtype="float32", **parameters):
    draw = getattr(reference, name)
    if name == "bernoulli":  # The operators compare one word alone.
        parameters["p"] = np.floor(np.asarray(parameters["p"], np.float64) * 2**32) / 2**32
    values = draw(seed % 2**64, offset, reference.indices(shape), dtype, **parameters)
    return np.asarray(values).astype(numpy_type(dtype))


def expected_classes(seed, offset, logits, samples):
    rows = logits.astype(np.float64)[:, None, :]
    return reference.categorical(seed % 2**64, offset, rows, (len(logits), samples))


@np.errstate(all="ignore")
def expected_dropout(seed, offset, data, ratio):
    kept = 1 - float(ratio)
    mask = expected_draw("bernoulli", seed, offset, data.shape, "bool", p=kept)
    working = reference.working_type(data.dtype.name)
    product = data.astype(working) * mask.astype(working) * working(1 / kept)
    if data.itemsize == 1:
        largest = float(ml_dtypes.finfo(data.dtype).max)
        product = np.clip(product, -largest, largest)
    return [np.asarray(product).astype(data.dtype), mask]


def node_seed(seed, number):
    return reference.fold_in(reference.fold_in(seed, "opake.onnx.node"), number)


def iteration_offset(run, count):
    return (run * RUN_STRIDE + count) % 2**64
