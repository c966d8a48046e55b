"""Reads and writes model files, without ever holding all of the external data in memory."""

import tempfile
from pathlib import Path

import onnx
from onnx import ModelProto, TensorProto
from onnx.external_data_helper import (
    ExternalDataInfo,
    load_external_data_for_tensor,
    uses_external_data,
)

from opake.exceptions import ConfigurationError
from opake.onnx._weights import is_weight, tensors

# Runtimes map the data file into memory, and use tensors where they lie.
_ALIGNMENT = 64


def read(source: Path) -> ModelProto:
    """The model, whose external weights still refer to the files beside `source`."""
    model = onnx.load(source, format="protobuf", load_external_data=False)
    for tensor in filter(uses_external_data, tensors(model)):
        if not is_weight(tensor):
            tensor.CopyFrom(_loaded(tensor, source))
    return model


def write(model: ModelProto, source: Path, target: Path) -> None:
    """Save a model that came from `source`. Its external weights go to one file, TARGET.data."""
    if target.is_dir():
        raise ConfigurationError("it is a directory")
    external = list(filter(uses_external_data, tensors(model)))
    data = target.with_name(f"{target.name}.data")
    if external and source.resolve() != target.resolve():
        read_from = {source, *(source.parent / ExternalDataInfo(t).location for t in external)}
        if {target.resolve(), data.resolve()} & {path.resolve() for path in read_from}:
            raise ConfigurationError("that would overwrite the input's data")
    # Nothing takes its final name until everything is written.
    with tempfile.TemporaryDirectory(dir=target.parent) as directory:
        draft, data_draft = Path(directory, target.name), Path(directory, data.name)
        if external:
            _copy_data(external, source, data_draft)
        onnx.save(model, draft, format="protobuf")
        if external:
            data_draft.replace(data)
        draft.replace(target)


def _copy_data(external: list[TensorProto], source: Path, path: Path) -> None:
    with path.open("wb") as file:
        for tensor in external:
            file.write(bytes(-file.tell() % _ALIGNMENT))
            offset = file.tell()
            length = file.write(_loaded(tensor, source).raw_data)
            del tensor.external_data[:]
            for key, value in {"location": path.name, "offset": offset, "length": length}.items():
                tensor.external_data.add(key=key, value=str(value))


def _loaded(tensor: TensorProto, source: Path) -> TensorProto:
    copy = TensorProto()
    copy.CopyFrom(tensor)
    load_external_data_for_tensor(copy, str(source.parent))
    # Older releases of onnx return whatever is left of a truncated file.
    if len(copy.raw_data) < (ExternalDataInfo(tensor).length or 0):
        raise ConfigurationError(f"the external data of {tensor.name!r} is cut short")
    copy.data_location = TensorProto.DEFAULT
    del copy.external_data[:]
    return copy
