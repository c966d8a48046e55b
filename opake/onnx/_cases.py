"""Node tests for those who implement the operators, in the layout of onnx's backend test data."""

import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import ModelProto, TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from opake._core.checks import flag, wrong_type
from opake.onnx._lower import lower
from opake.onnx._operators import DOMAIN, PHILOX, STANDARD
from opake.onnx._reference import reference_ops

Arrays = list[NDArray[Any]]

_TYPES = {
    "float32": TensorProto.FLOAT,
    "float64": TensorProto.DOUBLE,
    "float16": TensorProto.FLOAT16,
    "bfloat16": TensorProto.BFLOAT16,
}


class Case(NamedTuple):
    name: str
    model: ModelProto
    #: The inputs and the outputs of each run.
    runs: list[tuple[Arrays, Arrays]]


class _Theme(NamedTuple):
    purpose: str
    shape: tuple[int, ...] = (3, 67)
    dtype: str = "float32"
    seed: int = 42
    #: One for each run. None leaves the input out.
    offsets: Sequence[Any] = (7,)
    has_parameters: bool = False


_THEMES = {
    "blocks": _Theme("Fifty whole blocks of four words, and then a partial one."),
    "one_element": _Theme("Less than one block, with the offset left out.", (1, 1), offsets=[None]),
    "four_axes": _Theme("Elements count in row-major order, over every axis.", (2, 3, 5, 7)),
    "parameters": _Theme(
        "Parameters other than the defaults, with each step rounded.", has_parameters=True
    ),
    **{
        dtype: _Theme(f"The words and the rounding of {dtype}.", dtype=dtype, has_parameters=True)
        for dtype in list(_TYPES)[1:]
    },
    "negative_seed": _Theme(
        "A seed is two's complement, and all 64 bits count.", seed=-(2**62) - 12345
    ),
    "streaming": _Theme(
        "Each offset is a new stream, and an old one replays.", offsets=[0, 1, 2, 1]
    ),
    "wide_offsets": _Theme("All 64 bits of an offset count.", offsets=[2**32 + 1, -1, -(2**63)]),
    "rows": _Theme(
        "Version 2: each row has its own offset, wherever it stands.",
        offsets=[[5, 9, 5], [9, 0, 1]],
    ),
}


def write_test_cases(directory: str | os.PathLike[str], *, lowered: bool = False) -> list[Path]:
    """Write node tests of all seven operators, whose outputs a runtime must match bit for bit.

    Each case is a folder with ``model.onnx``, whose ``doc_string`` says what it is for, one
    ``test_data_set_<n>`` for each run, and a ``data.json`` that sets both tolerances to 0.

    Parameters
    ----------
    directory : path
        It is made if need be. Files of the same names are replaced.
    lowered : bool, default False
        Write the models in standard operators, for a runtime that does not know `ai.opake`.

    Returns
    -------
    list of Path
        The cases' folders.

    Examples
    --------
    >>> folders = write_test_cases("cases")
    >>> (folders[0] / "model.onnx").exists()
    True
    """
    if not isinstance(directory, str | os.PathLike):
        raise wrong_type("directory", "a path", directory)
    is_lowered, folders = flag(lowered, "lowered"), []
    for name, model, runs in cases():
        folders.append(folder := Path(directory, name))
        folder.mkdir(parents=True, exist_ok=True)
        onnx.save(lower(model) if is_lowered else model, folder / "model.onnx")
        (folder / "data.json").write_text(json.dumps({"rtol": 0, "atol": 0}) + "\n")
        for number, run in enumerate(runs):
            data = folder / f"test_data_set_{number}"
            data.mkdir(exist_ok=True)
            ends = ("input", model.graph.input, run[0]), ("output", model.graph.output, run[1])
            for side, values, arrays in ends:
                for n, (value, array) in enumerate(zip(values, arrays, strict=True)):
                    onnx.save_tensor(
                        numpy_helper.from_array(array, value.name), data / f"{side}_{n}.pb"
                    )
    return folders


def cases() -> Iterator[Case]:
    for op_type in STANDARD:
        for name, theme in _THEMES.items():
            if op_type != "Multinomial" or len(theme.shape) == 2:
                yield _case(f"test_{op_type.lower()}_philox_{name}", op_type, theme)


def _case(name: str, op_type: str, theme: _Theme) -> Case:
    inputs, attributes = _arguments(op_type, theme)
    feeds = [
        inputs | ({} if each is None else {"offset": np.array(each, np.int64)})
        for each in theme.offsets
    ]
    outputs = ["y", "mask"] if op_type == "Dropout" else ["y"]
    philox: dict[str, Any] = {"domain": DOMAIN, "generator": PHILOX, "seed_int64": theme.seed}
    node = helper.make_node(op_type, list(feeds[0]), outputs, **philox, **attributes)
    graph = helper.make_graph(
        [node], name, _infos(feeds[0]), [onnx.ValueInfoProto(name=n) for n in outputs]
    )
    version = 2 if np.ndim(theme.offsets[0]) else 1
    opsets = [helper.make_opsetid("", 18), helper.make_opsetid(DOMAIN, version)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=10, producer_name="opake")
    model.doc_string = f"{op_type} in Philox mode. {theme.purpose}"
    evaluator = ReferenceEvaluator(model, new_ops=reference_ops())
    runs = [
        (list(each.values()), list(map(np.asarray, evaluator.run(None, each)))) for each in feeds
    ]
    del model.graph.output[:]
    model.graph.output.extend(_infos(dict(zip(outputs, runs[0][1], strict=True))))
    return Case(name, model, runs)


def _arguments(op_type: str, theme: _Theme) -> tuple[dict[str, Any], dict[str, Any]]:
    """The inputs before the offset, and the attributes. Every input is exact in every type."""
    dtype = helper.tensor_dtype_to_np_dtype(_TYPES[theme.dtype])
    ramp = np.arange(np.prod(theme.shape)).reshape(theme.shape) * 37 % 129
    if op_type == "Dropout":
        ratio = np.array(0.3 if theme.has_parameters else 0.5, np.float32)
        return {
            "data": (ramp / 8 - 7).astype(dtype),
            "ratio": ratio,
            "training_mode": np.array(True),
        }, {}
    if op_type == "Bernoulli":
        as_bool = theme.has_parameters and theme.dtype == "float32"
        return {"p": (ramp / 128).astype(dtype)}, {"dtype": TensorProto.BOOL} if as_bool else {}
    if op_type == "Multinomial":
        logits = np.where(ramp % 9 == 1, -np.inf, ramp / 16).astype(dtype)
        more = {"dtype": TensorProto.INT64} if theme.has_parameters else {}
        return {"logits": logits}, {"sample_size": theme.shape[1], **more}
    own = {"low": -1.5, "high": 2.7} if "Uniform" in op_type else {"mean": 0.1, "scale": 1.7}
    attributes: dict[str, Any] = own if theme.has_parameters else {}
    if op_type.endswith("Like"):
        return {"x": np.zeros(theme.shape, dtype)}, attributes
    return {}, {"shape": theme.shape, "dtype": _TYPES[theme.dtype], **attributes}


def _infos(arrays: dict[str, NDArray[Any]]) -> list[onnx.ValueInfoProto]:
    return [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for name, x in arrays.items()
    ]
