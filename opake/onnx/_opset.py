"""Raises an old model's opset, and makes up for what onnx's version converter gets wrong."""

from collections.abc import Callable

import numpy as np
from onnx import GraphProto, ModelProto, NodeProto, helper, shape_inference, version_converter

from opake.exceptions import ConfigurationError
from opake.onnx import _graphs, _operators
from opake.onnx._builder import Builder
from opake.onnx._inline import inline_functions
from opake.onnx._sites import BITWISE_OPSET

_FAILURES = IndexError, RuntimeError, version_converter.ConvertError, shape_inference.InferenceError


def with_bitwise_operators(model: ModelProto) -> ModelProto:
    """The model in opset 18 or later. It uses up its argument."""
    opset = _graphs.import_opset(model, "", BITWISE_OPSET)
    if opset >= BITWISE_OPSET:
        return model
    failure = f"model has opset {opset}, and cannot be converted to opset {BITWISE_OPSET}"
    # The converter would drop functions, sparse initializers and training graphs without a word.
    inline_functions(model, lambda node: True)
    graphs = model.graph, *_graphs.graphs_within(model.graph)
    if model.training_info or any(graph.sparse_initializer for graph in graphs):
        raise ConfigurationError(f"{failure}: it has sparse initializers or training_info")
    for node in filter(_operators.is_extended, _graphs.walk(model.graph.node)):
        node.domain = _operators.DOMAIN
    _operators.import_domain(model, 1)
    if opset < 13:
        _rewrite(model, "Hardmax", _flatten_hardmax)
    try:
        converted = version_converter.convert_version(model, BITWISE_OPSET)
    except _FAILURES as error:
        raise ConfigurationError(f"{failure}: {error}") from None
    if opset < 11:
        _rewrite(converted, "Resize", _keep_old_sampling)
    _restore_annotations(converted.graph, model.graph)
    _forget_inferred_shapes(converted.graph, model.graph)
    needed = helper.find_min_ir_version_for([helper.make_opsetid("", BITWISE_OPSET)])
    converted.ir_version = max(converted.ir_version, needed)
    return converted


def _rewrite(model: ModelProto, op_type: str, write: Callable[[NodeProto, Builder], None]) -> None:
    names = _graphs.Names(model.graph)
    for graph in (model.graph, *_graphs.graphs_within(model.graph)):
        for position, node in reversed(list(enumerate(graph.node))):
            if node.op_type == op_type and node.domain in _graphs.STANDARD_DOMAINS:
                if not node.input or len(node.output) != 1:
                    raise _graphs.refusal(node, "it must have an input and one output")
                builder = Builder(names)
                write(node, builder)
                _graphs.replace_node(graph, position, builder.nodes)


def _flatten_hardmax(node: NodeProto, builder: Builder) -> None:
    """Before opset 13 it took the trailing axes together, which older converters forget."""
    data = builder.named(node.input[0], object)
    axis = next((each.i for each in node.attribute if each.name == "axis"), 1)
    rows = data.apply("Flatten", axis=axis).apply("Hardmax", axis=1)
    output = builder.named(node.output[0], object)
    builder.write("Reshape", [rows, data.shape()], [output], name=node.name)


def _keep_old_sampling(node: NodeProto, builder: Builder) -> None:
    """Before opset 11 the grid began at the corner, and `nearest` rounded up on shrinking axes."""
    data, region, scales = (builder.named(name, np.float32) for name in node.input[:3])
    mode = next((each.s for each in node.attribute if each.name == "mode"), b"nearest")
    settings = {"mode": mode, "coordinate_transformation_mode": "asymmetric"}
    if mode == b"nearest":
        data = data.apply("Resize", region, scales.apply("Min", 1), nearest_mode="ceil", **settings)
        scales, settings["nearest_mode"] = scales.apply("Max", 1), "floor"
    output = builder.named(node.output[0], object)
    builder.write("Resize", [data, region, scales], [output], name=node.name, **settings)


def _restore_annotations(converted: GraphProto, original: GraphProto) -> None:
    declared = {value.name: value for value in (*original.output, *original.input)}
    for value in (*converted.input, *converted.output):
        if value.name in declared and declared[value.name].HasField("type"):
            value.CopyFrom(declared[value.name])
    del converted.quantization_annotation[:]
    converted.quantization_annotation.extend(original.quantization_annotation)


def _forget_inferred_shapes(converted: GraphProto, original: GraphProto) -> None:
    """The converter infers them from the defaults of inputs too, and a runtime would trust them."""
    graphs = original, *_graphs.graphs_within(original)
    shaped = {
        value.name
        for graph in graphs
        for value in (*graph.value_info, *graph.output)
        if value.type.tensor_type.HasField("shape")
    }
    for graph in (converted, *_graphs.graphs_within(converted)):
        for value in graph.value_info:
            if value.name not in shaped and value.type.HasField("tensor_type"):
                value.type.tensor_type.ClearField("shape")
