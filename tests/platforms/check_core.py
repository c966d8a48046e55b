"""Runs the core tests that this system can, on the installed package and without torch."""

import sys
from pathlib import Path

import pytest

from tests.platforms.installs import EXTENSION_TESTS, LEFT_OUT

FOLDERS = "arrays", "auditing", "distributions", "stored"
patterns = [*EXTENSION_TESTS, *[f"tests/{folder}/test_*.py" for folder in FOLDERS]]
patterns.append("tests/cpu/test_shared_state.py")
without = ["gevent", "onnx"]

if sys.platform == "linux":
    patterns.append("tests/cpu/test_process.py")  # It reads /proc.
else:
    without.append("rounding_mode")  # The tests set it through glibc.
if sys.platform == "win32":
    without.append("signal_handler")  # Windows has no interval timer.

files = [file for pattern in patterns for file in sorted(Path().glob(pattern))]
chosen = [str(file) for file in files if not any(map(file.match, LEFT_OUT))]
sys.exit(pytest.main(["-q", "-k", " and ".join(f"not {word}" for word in without), *chosen]))
