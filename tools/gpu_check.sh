#!/bin/sh
# Builds in place, and checks the CUDA backend on a real GPU: tools/gpu_check.sh [PART ...]
# With no part named it runs them all, the most telling first. Each is stopped after five minutes.
# It installs nothing: $PYTHON needs setuptools, Cython, NumPy, numba-cuda, pytest, hypothesis,
# SciPy, mpmath, torch and CuPy. The tests of private noise run only if it has optree too.
set -eu
cd "$(dirname "$0")/.."
PYTHON=${PYTHON:-python3}
PARTS="digests benchmark libraries transforms formulas"

[ $# -gt 0 ] || set -- $PARTS
for part; do
    printf '%s\n' $PARTS | grep -qxF -- "$part" || {
        echo "there is no part '$part'; choose from: $PARTS" >&2
        exit 2
    }
done

# A kernel that one part has compiled serves the later ones, in another run too.
export OPAKE_CACHE_DIR="$PWD/build/kernels" OPAKE_TEST_CACHE_DIR="$PWD/build/kernels"
export PYTHONUNBUFFERED=1

limited() { timeout --foreground --verbose 300 "$PYTHON" "$@"; }
on_gpu() { limited -m pytest -q -m on_gpu "$@"; }

digests() { limited -m opake; }
benchmark() { limited -m benchmarks.gpu; }
libraries() { on_gpu tests/cuda -k "not test_conformance"; }
transforms() { on_gpu tests/cuda/test_conformance.py -k "not formula"; }
formulas() { on_gpu tests/cuda/test_conformance.py -k formula; }

"$PYTHON" setup.py --quiet build_ext --inplace

# Without these, the tests would skip or use their fake driver, and prove nothing about a GPU.
"$PYTHON" -c '
import opake.random

opake.random.bits(opake.random.key(0), 1, device="cuda").copy_to_host()

import cupy, torch

torch.zeros(1, device="cuda"), cupy.zeros(1)
'

# One run reports as much as it can, since time on a GPU may be short.
status=0
for part; do
    start=$(date +%s) verdict=passed
    "$part" || verdict=FAILED status=1
    echo "== $part $verdict in $(($(date +%s) - start)) s"
done
exit $status
