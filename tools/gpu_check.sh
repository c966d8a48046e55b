#!/bin/sh
# Builds in place, tests the CUDA backend on a real GPU, and benchmarks it. It installs nothing:
# $PYTHON needs setuptools, Cython, NumPy, numba-cuda, pytest, hypothesis, torch and CuPy.
set -eu
cd "$(dirname "$0")/.."
PYTHON=${PYTHON:-python3}
export PYTHONUNBUFFERED=1

"$PYTHON" setup.py --quiet build_ext --inplace

# Without these, the tests would skip or use their fake driver, and prove nothing about a GPU.
"$PYTHON" - <<'END'
import opake.random

opake.random.bits(opake.random.key(0), 1, device="cuda").copy_to_host()

import cupy, torch

torch.zeros(1, device="cuda"), cupy.zeros(1)
END

# One run reports as much as it can, since time on a GPU may be short.
status=0
"$PYTHON" -m opake || status=1
"$PYTHON" -m pytest -q tests/cuda tests/test_main.py || status=1
"$PYTHON" -m benchmarks.gpu || status=1
exit $status
