import os
import subprocess
import sys

import numpy as np
import onnx
import pytest

from opake.onnx.__main__ import main
from tests.onnx.models import assert_same, evaluate, expected_draw, node_seed, parse, session

W = np.arange(2001, dtype=np.float32)
FEEDS = {"rng_offset": np.array(6)}
EXPECTED = [(W + expected_draw("normal", node_seed(2**64 - 3, 0), 6, W.shape))[None]]


def save(path, opset=18, external=False):
    model = parse(
        """g () => (float[1, 2001] y) {
            flat = Reshape (w, shape)
            [noise] n = RandomNormalLike (flat)
            y = Add (v, n)
        }""",
        opset,
    )
    for name, array in {"w": -W, "v": W, "shape": np.int64([1, -1])}.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    path.parent.mkdir(exist_ok=True)
    onnx.save(model, path, save_as_external_data=external, location="weights", size_threshold=0)
    return path


def convert(source, target, *flags):
    main([str(source), str(target), "--seed", "-3", *flags])


def assert_fails(folder, source, target, message):
    def contents():
        return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}

    before = contents()
    with pytest.raises(SystemExit, match=message) as info:
        convert(source, target, "--lower")
    assert "\n" not in info.value.code
    assert contents() == before


def test_the_module_runs_as_a_command(tmp_path):
    command = [sys.executable, "-m", "opake.onnx", "--seed", "-3"]
    options = {"capture_output": True, "text": True, "timeout": 120}
    source, target = save(tmp_path / "in.onnx"), tmp_path / "out.onnx"
    result = subprocess.run([*command, source, target], **options)
    assert (result.returncode, result.stdout) == (0, "seeded RandomNormalLike node 'noise'\n")
    assert_same(evaluate(onnx.load(target), FEEDS), EXPECTED)
    result = subprocess.run([*command, tmp_path / "absent", target], **options)
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (1, "", 1)


@pytest.mark.parametrize("opset", [13, 18])
def test_external_data_moves_with_the_model(tmp_path, opset, capsys):
    source = save(tmp_path / "from" / "in.onnx", opset, external=True)
    target = tmp_path / "out.json"
    convert(source, target, "--lower")
    assert capsys.readouterr().out.splitlines()[1] == "lowered RandomNormalLike node 'noise'"
    (tmp_path / "from" / "weights").unlink()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["from", "out.json", "out.json.data"]
    assert_same(session(target).run(None, FEEDS), EXPECTED)


def test_converting_in_place_step_by_step(tmp_path, capsys):
    path = save(tmp_path / "model.onnx", external=True)
    for flags in ([], ["--lower"], []):
        convert(path, path, *flags)
    verbs = [line.split()[0] for line in capsys.readouterr().out.splitlines()]
    assert verbs == ["seeded", "lowered", "no"]
    assert_same(session(path).run(None, FEEDS), EXPECTED)


@pytest.mark.parametrize("content", [b"", b"not a model\n", b"\x08\x0a\x3a\xff"])
def test_an_unreadable_model(tmp_path, content):
    (tmp_path / "in.onnx").write_bytes(content)
    (tmp_path / "out.onnx").write_bytes(b"earlier")
    assert_fails(tmp_path, tmp_path / "in.onnx", tmp_path / "out.onnx", "error: cannot .*in.onnx")


@pytest.mark.parametrize("length", [None, 0, 9000])
def test_missing_or_short_external_data(tmp_path, length):
    source, weights = save(tmp_path / "in.onnx", external=True), tmp_path / "weights"
    if length is None:
        weights.unlink()
    else:
        weights.write_bytes(weights.read_bytes()[:length])
    assert_fails(tmp_path, source, tmp_path / "out.onnx", "error: cannot")


def test_bad_targets(tmp_path):
    source = save(tmp_path / "in.onnx", external=True)
    assert_fails(tmp_path, source, tmp_path, "is a directory")
    assert_fails(tmp_path, source, tmp_path / "absent" / "out.onnx", "no directory .*absent'$")
    assert_fails(tmp_path, source, tmp_path / "weights", "overwrite the input's data")


def test_data_of_small_tensors_is_not_overwritten_either(tmp_path):
    model = parse("g () => (float[3] y) { y = RandomNormalLike (w) }")
    model.graph.initializer.append(onnx.numpy_helper.from_array(W[:3], "w"))
    source = tmp_path / "in.onnx"
    onnx.save(model, source, save_as_external_data=True, location="weights", size_threshold=0)
    assert_fails(tmp_path, source, tmp_path / "weights", "overwrite the input's data")


@pytest.mark.parametrize("name", ["out.onnx", "out.onnx.data"])
@pytest.mark.parametrize("kind", ["directory", "pipe", "link", "loop"])
def test_only_regular_files_are_replaced(tmp_path, name, kind):
    source, path = save(tmp_path / "in.onnx", external=True), tmp_path / name
    if kind in ("link", "loop"):
        path.symlink_to(source if kind == "link" else path)
    else:
        (os.mkdir if kind == "directory" else os.mkfifo)(path)
    assert_fails(tmp_path, source, tmp_path / "out.onnx", f"{name}' is a directory, link or")


def test_replaced_files_keep_their_permissions(tmp_path):
    source, target = save(tmp_path / "in.onnx", external=True), tmp_path / "out.onnx"
    outputs = target, tmp_path / "out.onnx.data"
    for path in outputs:
        path.touch(0o600)
    convert(source, target)
    assert [path.stat().st_mode & 0o777 for path in outputs] == [0o600, 0o600]


@pytest.mark.parametrize(
    ("kind", "size"), [("FLOAT", 8004), ("BOOL", 2001), ("INT4", 1001), ("BFLOAT16", 4002)]
)
def test_external_data_with_no_stated_length(tmp_path, kind, size):
    model = parse("g () => (float[3] y) { y = RandomNormal <shape = [3]> () }")
    tensor = model.graph.initializer.add(name="w", dims=[2001])
    tensor.data_type = onnx.TensorProto.DataType.Value(kind)
    tensor.data_location = onnx.TensorProto.EXTERNAL
    tensor.external_data.add(key="location", value="weights")
    source, content = tmp_path / "in.onnx", bytes(range(256)) * 40
    source.write_bytes(model.SerializeToString())
    (tmp_path / "weights").write_bytes(content[: size - 1])
    assert_fails(tmp_path, source, tmp_path / "out.onnx", "error: cannot")
    (tmp_path / "weights").write_bytes(content)
    convert(source, tmp_path / "out.onnx")
    assert (tmp_path / "out.onnx.data").read_bytes() == content[:size]


def test_a_file_that_ends_before_its_imports(tmp_path):
    source = save(tmp_path / "in.onnx", opset=11)
    imports = onnx.ModelProto(opset_import=onnx.load(source).opset_import).SerializeToString()
    source.write_bytes(source.read_bytes().removesuffix(imports))
    assert_fails(tmp_path, source, tmp_path / "out.onnx", "does not import the standard opset")


def test_a_node_that_cannot_be_converted(tmp_path):
    onnx.save(parse("g () => (y) { [bad] y = RandomNormal () }"), tmp_path / "in.onnx")
    assert_fails(tmp_path, tmp_path / "in.onnx", tmp_path / "out.onnx", "cannot convert .*'bad'")


def test_a_damaged_name(tmp_path):
    source = save(tmp_path / "in.onnx")
    source.write_bytes(source.read_bytes().replace(b"flat", b"fl\xfft"))
    assert_fails(tmp_path, source, tmp_path / "out.onnx", "error: cannot")
