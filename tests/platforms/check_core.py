"""Runs the core tests that this system can, on the installed package and without torch."""

import sys
from pathlib import Path

import pytest

from tests.platforms.installs import EXTENSION_TESTS, selection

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

sys.exit(pytest.main(["-q", *selection(patterns, without, Path())]))
