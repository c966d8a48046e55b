"""The extension modules, built with other compilers, flags and sanitizers."""

import platform
import sys

import pytest

from opake._backends.cpu import engine
from tests.platforms.installs import EXTENSION_TESTS, copy_without_package, run, run_tests

NATIVE = {"x86_64": "-march=native", "aarch64": "-mcpu=native"}[platform.machine()]

# The digests reach the rest of the floating-point code.
VALUE_TESTS = ["tests/generator/test_own_transforms.py", "tests/random/test_categorical.py"]

SUBNORMALS_SURVIVE = """
import struct
import opake
smallest = float.fromhex("0x1p-1074")
assert struct.pack("<d", smallest * 2) == struct.pack("<Q", 2)
"""


def built_with(sdist, folder, compiler, flags):
    """Puts the tests and such a build of the package in `folder`."""
    copy_without_package(folder)
    pip = [sys.executable, "-m", "pip", "install", "--no-deps", "--no-cache-dir"]
    run(*pip, "--target", folder, sdist, CC=compiler, CFLAGS=flags, LDFLAGS=flags)
    locate = "import importlib.util; print(importlib.util.find_spec('opake').origin)"
    assert run(sys.executable, "-c", locate, cwd=folder).startswith(str(folder))
    return folder


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_flags_change_no_value(sdist, tmp_path, compiler):
    flags = f"-Ofast -ffast-math -funsafe-math-optimizations -ffp-contract=fast -flto {NATIVE}"
    folder = built_with(sdist, tmp_path, compiler, flags)
    checked = run(sys.executable, "-m", "tests.platforms.check_digests", cwd=folder)
    assert checked.split() == list(engine.supported_isas())
    run(sys.executable, "-c", SUBNORMALS_SURVIVE, cwd=folder)
    run_tests(sys.executable, *VALUE_TESTS, cwd=folder)


def test_sanitizers_find_nothing(sdist, tmp_path):
    flags = "-fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all"
    folder = built_with(sdist, tmp_path, "gcc", flags)
    (module,) = folder.glob("opake/_backends/cpu/engine.*.so")
    assert b"__asan_report" in module.read_bytes()
    assert b"__ubsan_handle" in module.read_bytes()
    # Python has no C++ runtime of its own, and ASan needs one from the start for NumPy's sake.
    libraries = [run("gcc", f"-print-file-name={name}.so") for name in ("libasan", "libstdc++")]
    run_tests(
        sys.executable,
        *EXTENSION_TESTS,
        cwd=folder,
        LD_PRELOAD=" ".join(path.strip() for path in libraries),
        # The interpreter leaks by design, tests ask for impossible sizes, and long traces are slow.
        ASAN_OPTIONS="detect_leaks=0:allocator_may_return_null=1:malloc_context_size=2",
        PYTHONMALLOC="malloc",
    )
