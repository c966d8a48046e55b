"""Reads and writes model files, without ever holding all of the external data in memory."""

import math
import re
import shutil
import tempfile
from os.path import realpath
from pathlib import Path
from typing import NamedTuple

import onnx
from onnx import ModelProto, TensorProto, helper
from onnx.external_data_helper import (
    ExternalDataInfo,
    load_external_data_for_tensor,
    uses_external_data,
)

from opake.exceptions import ConfigurationError
from opake.onnx._weights import is_weight, tensors

# Runtimes map the data file into memory, and use tensors where they lie.
_ALIGNMENT = 64


class Source(NamedTuple):
    path: Path
    #: The model's own file and those of its external data, with links resolved.
    files: set[str]


def read(path: Path) -> tuple[ModelProto, Source]:
    """The model, whose external weights still refer to the files beside `path`."""
    model = onnx.load(path, format="protobuf", load_external_data=False)
    files = {realpath(path)}
    for tensor in filter(uses_external_data, tensors(model)):
        files.add(realpath(path.parent / ExternalDataInfo(tensor).location))
        if not is_weight(tensor):
            tensor.CopyFrom(_loaded(tensor, path))
    return model, Source(path, files)


def write(model: ModelProto, source: Source, target: Path) -> None:
    """Save a model that came from `source`. Its external weights go to one file, TARGET.data."""
    external = list(filter(uses_external_data, tensors(model)))
    outputs = [Path(f"{target}.data"), target] if external else [target]
    for path in reversed(outputs):
        _check_replaceable(path)
    is_in_place = realpath(source.path) == realpath(target)
    if not is_in_place and source.files & set(map(realpath, outputs)):
        raise ConfigurationError("that would overwrite the input's data")
    # Nothing takes its final name until everything is written.
    with tempfile.TemporaryDirectory(dir=target.parent) as directory:
        if external:
            _copy_data(external, source.path, Path(directory, outputs[0].name))
        onnx.save(model, Path(directory, target.name), format="protobuf")
        for path in filter(Path.exists, outputs):
            shutil.copymode(path, Path(directory, path.name))
        for path in outputs:
            Path(directory, path.name).replace(path)


def _check_replaceable(path: Path) -> None:
    """A rename would destroy a link, pipe or device, not write through it."""
    if not path.parent.is_dir():
        raise ConfigurationError(f"there is no directory {str(path.parent)!r}")
    if path.is_symlink() or (path.exists() and not path.is_file()):
        raise ConfigurationError(f"{str(path)!r} is a directory, link or special file")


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
    size = _byte_size(tensor)
    if ExternalDataInfo(tensor).length is None:  # onnx would read to the end of the file.
        copy.external_data.add(key="length", value=str(size))
    load_external_data_for_tensor(copy, str(source.parent))
    # Older releases of onnx return whatever is left of a truncated file.
    if len(copy.raw_data) < size:
        raise ConfigurationError(f"the external data of {tensor.name!r} is cut short")
    copy.data_location = TensorProto.DEFAULT
    del copy.external_data[:]
    return copy


def _byte_size(tensor: TensorProto) -> int:
    if tensor.data_type not in helper.get_all_tensor_dtypes():
        raise ConfigurationError(f"tensor {tensor.name!r} has the unknown type {tensor.data_type}")
    # Types narrower than a byte are packed, and only their names give their widths.
    bits = re.search(r"\d+", helper.tensor_dtype_to_np_dtype(tensor.data_type).name)
    return (math.prod(tensor.dims) * (int(bits[0]) if bits else 8) + 7) // 8
