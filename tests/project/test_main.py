"""python -m opake"""

import subprocess
import sys
from pathlib import Path

import pytest

import opake
from opake import _self_check
from opake.__main__ import main
from opake._backends.cpu import engine
from tests.cuda import machine
from tests.cuda.conftest import _private_cache, fake, kernel_directory  # noqa: F401

MATCH = f"all {len(_self_check.PINNED)} digests match"


@pytest.fixture
def report(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["opake"])
    monkeypatch.setattr(
        _self_check, "PINNED", [row for row in _self_check.PINNED if row.draw == "bits"]
    )
    return lambda: (main(), capsys.readouterr().out)


def test_it_describes_and_checks_this_machine(monkeypatch):
    monkeypatch.setenv("OPAKE_NUM_THREADS", "1")
    command = [sys.executable, "-m", "opake"]
    result = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[2])
    assert (result.returncode, result.stderr) == (0, "")
    assert f"opake {opake.__version__}" in result.stdout
    assert f"instruction set: {engine.current_isa()}\n" in result.stdout
    assert "threads: 1\n" in result.stdout
    for isa in engine.supported_isas():
        assert f"cpu, {isa}: {MATCH}\n" in result.stdout
    gpus = f"cuda:0: {MATCH}" if machine.real_gpu_count() else "GPUs: none can be used"
    assert gpus in result.stdout


def test_it_needs_no_extra():
    script = """if True:
        import runpy, sys
        sys.modules.update(dict.fromkeys(["ml_dtypes", "numba_cuda", "cuda", "torch"]))
        runpy.run_module("opake", run_name="__main__")
    """
    command = [sys.executable, "-c", script]
    result = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[2])
    assert result.returncode == 0, result.stdout + result.stderr
    assert f"cpu, portable: {MATCH}\n" in result.stdout
    assert "Install the `cuda` extra" in result.stdout


@pytest.mark.usefixtures("fake")
def test_every_gpu_is_listed_and_checked(report):
    status, text = report()
    assert status == 0
    for gpu in ("cuda:0", "cuda:1"):
        assert f"{gpu}: Fake GPU, compute capability 9.0\n" in text
        assert f"{gpu}: all 2 digests match\n" in text


def test_a_gpu_that_gives_other_values_fails(report, fake):  # noqa: F811
    fake.thread_limit = 5
    status, text = report()
    assert status == 1
    assert "cuda:0: MISMATCH in bits uint32, bits uint64, shifted pairs\n" in text
    assert "cpu, portable: all 2 digests match\n" in text


def test_a_gpu_that_cannot_draw_fails(report, fake):  # noqa: F811
    fake.capability = (6, 1)
    status, text = report()
    assert status == 1
    assert "cuda:1: FAILED: 'cuda:1' (Fake GPU) has compute capability 6.1" in text


def test_one_wrong_instruction_set_fails_and_the_rest_are_still_checked(report, monkeypatch):
    matches, before = _self_check.matches, engine.current_isa()

    def wrong_on_one(row, device):
        broken = device == "cpu" and engine.current_isa() == "portable" and row.dtype == "uint64"
        return matches(row, device) and not broken

    monkeypatch.setattr(_self_check, "matches", wrong_on_one)
    status, text = report()
    assert (status, text.count("MISMATCH"), engine.current_isa()) == (1, 1, before)
    assert "cpu, portable: MISMATCH in bits uint64\n" in text
