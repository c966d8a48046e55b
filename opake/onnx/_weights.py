"""Sets a model's weights aside, since onnx's own tools take only models under 2 GB."""

import math
from collections.abc import Iterator
from itertools import chain

import onnx
from onnx import ModelProto, TensorProto
from onnx.external_data_helper import uses_external_data

from opake.onnx._graphs import graphs_within, training_graphs, walk

_MARK = "#opake/"


def tensors(model: ModelProto) -> Iterator[TensorProto]:
    roots = [model.graph, *training_graphs(model)]
    owners = [*roots, *model.functions]
    for graph in chain(roots, *map(graphs_within, owners)):
        yield from graph.initializer
        for sparse in graph.sparse_initializer:
            yield from (sparse.values, sparse.indices)
    attributes = [node.attribute for owner in owners for node in walk(owner.node)]
    for attribute in chain(*attributes, *(each.attribute_proto for each in model.functions)):
        if attribute.HasField("t"):
            yield attribute.t
        yield from attribute.tensors
        for sparse in (attribute.sparse_tensor, *attribute.sparse_tensors):
            if sparse.HasField("values"):
                yield from (sparse.values, sparse.indices)


def is_weight(tensor: TensorProto) -> bool:
    """Smaller tensors may be shapes or axes, whose values type inference reads."""
    return math.prod(tensor.dims) > 1024


def without_weights(model: ModelProto) -> ModelProto:
    """A copy in which each weight is a reference to the original's."""
    copy = ModelProto()
    copy.CopyFrom(model)
    for number, tensor in enumerate(tensors(copy)):
        if is_weight(tensor) and not uses_external_data(tensor):
            stub = TensorProto(name=tensor.name, dims=tensor.dims, data_type=tensor.data_type)
            stub.data_location = TensorProto.EXTERNAL
            stub.external_data.add(key="location", value=f"{_MARK}{number}")
            tensor.CopyFrom(stub)
    # A message holds on to cleared data for as long as it lives.
    return onnx.load_from_string(copy.SerializeToString())


def restore_weights(copy: ModelProto, original: ModelProto) -> None:
    weights = {f"{_MARK}{number}": tensor for number, tensor in enumerate(tensors(original))}
    for tensor in tensors(copy):
        if tensor.external_data and tensor.external_data[0].value in weights:
            name = tensor.name
            tensor.CopyFrom(weights[tensor.external_data[0].value])
            if name:
                tensor.name = name
