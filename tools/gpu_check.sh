#!/bin/sh
# Checks the CUDA backend on a real GPU: tools/gpu_check.sh [PART ...]
# With no part named it runs them all, the most telling first. Any one part fits in ten minutes,
# and so does `build`, which comes first if nothing is built yet.
# It installs nothing: $PYTHON needs setuptools, Cython, NumPy, numba-cuda, pytest, hypothesis,
# SciPy, mpmath, torch, CuPy and JAX.
set -eu
cd "$(dirname "$0")/.."
PYTHON=${PYTHON:-python3}
PARTS="build digests benchmark libraries methods transforms formulas"

[ $# -gt 0 ] || set -- $PARTS
for part; do
    printf '%s\n' $PARTS | grep -qxF -- "$part" || {
        echo "there is no part '$part'; choose from: $PARTS" >&2
        exit 2
    }
done

# Numba finds a system's NVVM only through this.
for toolkit in "$(dirname "$(realpath "$(command -v nvcc || echo .)")")/.." /usr/local/cuda; do
    [ -n "${CUDA_HOME:-}" ] || [ ! -d "$toolkit/nvvm" ] || export CUDA_HOME="$toolkit"
done

# A kernel that one part has compiled serves the later ones, in another run too.
export OPAKE_CACHE_DIR="$PWD/build/kernels" OPAKE_TEST_CACHE_DIR="$PWD/build/kernels"
export PYTHONUNBUFFERED=1 XLA_PYTHON_CLIENT_PREALLOCATE=false

limited() { timeout --foreground --verbose 540 "$PYTHON" "$@"; }

# Without a GPU, the tests would skip or use their fake driver, and prove nothing about one.
on_gpu() {
    limited -c '
import cupy, opake, torch

opake.random.bits(opake.random.key(0), 1, device="cuda").copy_to_host()
torch.zeros(1, device="cuda"), cupy.zeros(1)
' && limited "$@"
}
tests() { on_gpu -m pytest -q -m on_gpu "$@"; }

METHODS="test_generator.py or test_in_place.py or test_sampling.py"
build() { limited setup.py --quiet build_ext --inplace; }
digests() { on_gpu -m opake; }
benchmark() { on_gpu -m benchmarks.gpu; }
libraries() { tests tests/cuda -k "not (test_conformance.py or $METHODS)"; }
methods() { tests tests/cuda -k "$METHODS"; }
transforms() { tests tests/cuda/test_conformance.py -k "not formula"; }
formulas() { tests tests/cuda/test_conformance.py -k formula; }

[ "$1" = build ] || "$PYTHON" -c "import opake" 2>/dev/null || set -- build "$@"

# One run reports as much as it can, since time on a GPU may be short.
status=0
for part; do
    start=$(date +%s) verdict=passed
    "$part" || verdict=FAILED status=1
    echo "== $part $verdict in $(($(date +%s) - start)) s"
done
exit $status
