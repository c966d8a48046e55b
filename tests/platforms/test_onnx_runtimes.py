"""The lowered cases on other runtimes: each is exact or fails loudly, as docs/onnx.md says."""

import os
import subprocess
import sys

import pytest

from tests.platforms.installs import run


@pytest.fixture(scope="module")
def runtimes(tmp_path_factory):
    """Without their dependencies, so that OpenVINO's telemetry is not installed."""
    folder = tmp_path_factory.mktemp("runtimes")
    wanted = "openvino==2026.5.1", "tract==0.23.9"
    run(sys.executable, "-m", "pip", "install", "--no-deps", "--target", folder, *wanted)
    return folder


def verdicts(runtimes, *arguments):
    command = [sys.executable, "-m", "opake.onnx.conformance", "run", *arguments]
    paths = os.pathsep.join([str(runtimes), *sys.path])
    done = subprocess.run(
        command, env=os.environ | {"PYTHONPATH": paths}, capture_output=True, text=True
    )
    found = {line[12:].split()[0]: line[:12].strip() for line in done.stdout.splitlines()[:-1]}
    assert len(found) > 70, done.stderr
    return found


def test_openvino_stops_on_the_usual_lowering(runtimes):
    assert set(verdicts(runtimes, "openvino").values()) == {"stopped"}


def test_openvino_is_exact_on_the_narrow_one(runtimes):
    for name, verdict in verdicts(runtimes, "openvino", "--int32").items():
        if any(word in name for word in ("dropout", "multinomial", "float64")) or (
            "normal" in name and "bfloat" in name
        ):
            assert verdict == "not lowered", name
        else:
            assert verdict == ("spoilt" if "wide_offsets" in name else "exact"), name


def test_tract_is_exact_or_stops(runtimes):
    for name, verdict in verdicts(runtimes, "tract").items():
        lacks_type = "bfloat16" in name or (
            "multinomial" in name and name.endswith(("parameters", "16", "64"))
        )
        divides = "normal" in name and "float64" in name
        assert verdict == ("stopped" if lacks_type or divides else "exact"), name
