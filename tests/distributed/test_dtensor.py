"""fill_dtensor in real gloo process groups on loopback. The checks are in dtensor_rank.py."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.distributed.dtensor_rank import CHECKS


@pytest.mark.parametrize("ranks", [2, 3, 4])
def test_every_rank_passes_every_check(ranks, tmp_path):
    loopback = "lo0" if sys.platform == "darwin" else "lo"
    options = {
        "cwd": Path(__file__).parents[2],
        "env": os.environ | {"GLOO_SOCKET_IFNAME": loopback, "OMP_NUM_THREADS": "1"},
        "stdout": subprocess.PIPE,
        "text": True,
    }
    command = [sys.executable, "-m", "tests.distributed.dtensor_rank", str(tmp_path)]
    group = [subprocess.Popen([*command, str(r), str(ranks)], **options) for r in range(ranks)]
    try:
        printed = [process.communicate(timeout=300)[0] for process in group]
    finally:
        for process in group:
            process.kill()
            process.wait()
    for process, lines in zip(group, printed, strict=True):
        passed = [line for line in lines.splitlines() if line.isidentifier()]
        assert passed == [check.__name__ for check in CHECKS]
        assert process.returncode == 0
