"""The conformance cases: their values, onnx's own runner, and the command."""

import unittest
from types import SimpleNamespace

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnx.backend.test import loader, runner

from opake.exceptions import InputTypeError
from opake.onnx import _runtimes, conformance, write_test_cases
from tests.onnx import models


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    return write_test_cases(tmp_path_factory.mktemp("cases") / "made")


def tensors(folder, side):
    return [
        numpy_helper.to_array(onnx.load_tensor(path)) for path in sorted(folder.glob(f"{side}_*"))
    ]


def expected(node, inputs, offset, like):
    given = {each.name: helper.get_attribute_value(each) for each in node.attribute}
    seed, form = given["seed_int64"], (like.shape, like.dtype.name)
    if "Uniform" in node.op_type:
        bounds = {"low": given.get("low", 0), "high": given.get("high", 1)}
        return [models.expected_draw("uniform", seed, offset, *form, **bounds)]
    if "Normal" in node.op_type:
        moments = {"mean": given.get("mean", 0), "std": given.get("scale", 1)}
        return [models.expected_draw("normal", seed, offset, *form, **moments)]
    if node.op_type == "Bernoulli":
        return [models.expected_draw("bernoulli", seed, offset, *form, p=inputs[0].astype(float))]
    if node.op_type == "Dropout":
        return models.expected_dropout(seed, offset, *inputs[:2])
    return [
        models.expected_classes(seed % 2**64, offset, inputs[0], like.shape[1]).astype(like.dtype)
    ]


def test_every_output_is_the_specifications(folders):
    operators = set()
    for folder in folders:
        model = onnx.load(folder / "model.onnx")
        models.check(model)
        (node,) = model.graph.node
        operators.add(node.op_type)
        assert len(model.doc_string.split()) > 8
        for data in folder.glob("test_data_set_*"):
            inputs, outputs = tensors(data, "input"), tensors(data, "output")
            offsets = inputs.pop() if "offset" in node.input else np.array(0)
            for row in [slice(n, n + 1) for n in range(offsets.size)] if offsets.ndim else [...]:
                own = [x[row] if x.ndim else x for x in inputs]
                wanted = expected(node, own, offsets[row].item(), outputs[0][row])
                models.assert_same([x[row] for x in outputs], wanted)
    assert len(operators) == 7


@pytest.mark.parametrize(("lowered", "run"), [(False, models.evaluate), (True, models.run_stock)])
def test_onnxs_own_runner_passes_them(lowered, run, tmp_path, monkeypatch):
    count = len(write_test_cases(tmp_path / "ours", lowered=lowered))

    def prepare(model, device):
        assert lowered == all(not node.domain for node in model.graph.node)
        names = [value.name for value in model.graph.input]
        return SimpleNamespace(run=lambda inputs: run(model, dict(zip(names, inputs, strict=True))))

    # In place of onnx's own cases, some of which it would download.
    ours = loader.load_model_tests(tmp_path, "ours")
    assert {(case.rtol, case.atol) for case in ours} == {(0, 0)}
    monkeypatch.setattr(runner, "load_model_tests", lambda kind: ours if kind == "simple" else [])
    backend = SimpleNamespace(prepare=prepare, supports_device=lambda device: device == "CPU")
    result = runner.Runner(backend).test_suite.run(unittest.TestResult())
    assert result.errors + result.failures == []
    assert result.testsRun - len(result.skipped) == count


def test_the_command_writes_and_runs(tmp_path, capsys):
    conformance.main(["write", str(tmp_path), "--lowered"])
    count = len(list(tmp_path.glob("test_*/test_data_set_0/output_0.pb")))
    conformance.main(["run", "onnxruntime"])
    written, *_, tally = capsys.readouterr().out.splitlines()
    assert (written, tally) == (f"wrote {count} cases to {tmp_path}", f"{count} exact")


@pytest.mark.parametrize(
    ("run", "verdict"),
    [
        (lambda _: [np.zeros((3, 67), np.float32)], "WRONG"),
        (lambda _: [np.full((3, 67), np.nan, np.float32)], "spoilt"),
        (lambda _: 1 / 0, "stopped"),
    ],
)
def test_the_command_tells_how_a_runtime_fails(run, verdict, monkeypatch, capsys):
    first = next(conformance.cases())
    monkeypatch.setattr(conformance, "cases", lambda: [first])
    monkeypatch.setitem(_runtimes.RUNTIMES, "onnx", lambda model: run)
    with pytest.raises(SystemExit, match="1"):
        conformance.main(["run", "onnx"])
    assert capsys.readouterr().out.split()[:2] == [verdict, first.name]


def test_bad_input(tmp_path):
    (file := tmp_path / "file").touch()
    with pytest.raises(SystemExit, match=r"error: .*file"):
        conformance.main(["write", str(file)])
    with pytest.raises(InputTypeError, match="directory"):
        write_test_cases(None)
    with pytest.raises(InputTypeError, match="lowered"):
        write_test_cases(tmp_path, lowered="yes")
