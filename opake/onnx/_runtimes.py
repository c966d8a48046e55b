"""Loads a model on each runtime that the conformance command knows."""

import ctypes
import importlib
import math
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import ModelProto, TensorProto, helper
from onnx.reference import ReferenceEvaluator

Arrays = list[NDArray[Any]]
#: From a model's inputs to its outputs, both in the graph's order.
Run = Callable[[Arrays], Arrays]


def _named(model: ModelProto, arrays: list[Any]) -> dict[str, Any]:
    return {value.name: array for value, array in zip(model.graph.input, arrays, strict=True)}


def _reference(model: ModelProto) -> Run:
    evaluator = ReferenceEvaluator(model)
    return lambda arrays: list(map(np.asarray, evaluator.run(None, _named(model, arrays))))


def _onnxruntime(model: ModelProto) -> Run:
    runtime = importlib.import_module("onnxruntime")
    options = runtime.SessionOptions()
    options.log_severity_level = 4
    session = runtime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])

    # Its Python API knows only NumPy's own types.
    def wrapped(array: NDArray[Any]) -> Any:
        if array.dtype.name != "bfloat16":
            return runtime.OrtValue.ortvalue_from_numpy(array)
        wrap = runtime.OrtValue.ortvalue_from_numpy_with_onnx_type
        return wrap(array.view(np.uint16), TensorProto.BFLOAT16)

    def unwrapped(value: Any) -> Any:
        dtype = helper.tensor_dtype_to_np_dtype(value.element_type())
        raw = ctypes.string_at(value.data_ptr(), math.prod(value.shape()) * dtype.itemsize)
        return np.frombuffer(raw, dtype).reshape(value.shape())

    def run(arrays: Arrays) -> Arrays:
        results = session.run_with_ort_values(None, _named(model, list(map(wrapped, arrays))))
        return list(map(unwrapped, results))

    return run


def _openvino(model: ModelProto) -> Run:
    runtime = importlib.import_module("openvino")
    core = runtime.Core()
    # On some processors, the default is to compute in bfloat16.
    settings = {"EXECUTION_MODE_HINT": "ACCURACY"}
    compiled = core.compile_model(core.read_model(model.SerializeToString()), "CPU", settings)
    dtypes = [
        helper.tensor_dtype_to_np_dtype(x.type.tensor_type.elem_type) for x in model.graph.output
    ]

    def wrapped(array: NDArray[Any]) -> Any:
        if array.dtype.name != "bfloat16":
            return array
        return runtime.Tensor(array.view(np.float16).copy(), array.shape, runtime.Type.bf16)

    def run(arrays: Arrays) -> Arrays:
        results = compiled(list(map(wrapped, arrays)))
        return [x.view(dtype) for x, dtype in zip(results.values(), dtypes, strict=True)]

    return run


def _tract(model: ModelProto) -> Run:
    runtime = importlib.import_module("tract")
    with tempfile.TemporaryDirectory() as directory:
        onnx.save(model, path := Path(directory, "model.onnx"))
        runnable = runtime.onnx().load(path).into_model().into_runnable()
    return lambda arrays: [np.array(value.to_numpy()) for value in runnable.run(arrays)]


#: By the module that each needs.
RUNTIMES: dict[str, Callable[[ModelProto], Run]] = {
    "onnxruntime": _onnxruntime,
    "onnx": _reference,
    "openvino": _openvino,
    "tract": _tract,
}
