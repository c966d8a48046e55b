"""tools/gpu_check.sh, with a Python that only says what it was asked to run."""

import os
import re
import subprocess
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "tools" / "gpu_check.sh"


@pytest.fixture
def check(tmp_path):
    def run(*parts, failing="nothing"):
        python = tmp_path / "python"
        python.write_text(f'#!/bin/sh\necho "ran $*"\n[ "$1 $2" != "{failing}" ]\n')
        python.chmod(0o755)
        variables = os.environ | {"PYTHON": str(python)}
        result = subprocess.run([SCRIPT, *parts], capture_output=True, text=True, env=variables)
        return result.returncode, re.findall(r"^== (\w+ \w+)", result.stdout, re.M), result

    return run


def test_the_digests_and_the_benchmark_come_first_and_a_failure_stops_nothing(check):
    status, verdicts, result = check(failing="-m opake")
    expected = ["build passed", "digests FAILED", "benchmark passed"]
    assert (status, verdicts[:3], len(verdicts)) == (1, expected, 7)
    assert result.stdout.count("ran -m pytest") == result.stdout.count("-m on_gpu") == 4


def test_parts_can_be_chosen(check):
    assert check("formulas", "digests")[:2] == (0, ["formulas passed", "digests passed"])
    assert check("digests", failing="-c import opake")[1] == ["build passed", "digests passed"]


def test_an_unknown_part_is_refused_before_the_build(check):
    status, _, result = check("digests", "speed")
    assert (status, result.stdout) == (2, "")
    assert "no part 'speed'" in result.stderr
