"""What only a new process shows: what gets imported, what is missing, and how it exits."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from tests.cuda import machine

PRELUDE = """
import sys
import numpy as np
from opake.random import add_normal, key, normal
"""
ANY_GPU = """
from tests.cuda import fake_driver, machine
if not machine.real_gpu_count():
    machine.use_driver(fake_driver.FakeDriver())
"""


def run(*parts, **variables):
    script = "\n".join(map(textwrap.dedent, [PRELUDE, *parts]))
    options = {"cwd": Path(__file__).parents[2], "env": os.environ | variables}
    return subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, **options)


@pytest.mark.usefixtures("gpu")
def test_a_draw_never_imports_torch_nor_numba_once_cached(tmp_path):
    script = """
        sys.modules["ml_dtypes"] = None
        names = set(vars(np))
        kept = normal(key(1), 9, dtype="bfloat16", device="cuda")
        capsule = kept.__dlpack__()
        assert kept.copy_to_host().dtype == np.float32
        assert "row_stack" not in set(vars(np)) - names
        print([name for name in ("torch", "cupy", "numba") if name in sys.modules])
    """
    for expected in ("['numba']\n", "[]\n"):
        result = run(ANY_GPU, script, OPAKE_CACHE_DIR=str(tmp_path))
        assert (result.returncode, result.stdout, result.stderr) == (0, expected, "")


@pytest.mark.usefixtures("gpu")
def test_threads_may_all_make_the_first_draw_into_a_gpu_array():
    script = """
        from concurrent.futures import ThreadPoolExecutor

        sys.setswitchinterval(1e-6)
        memories = [machine.Memory(np.zeros(9, np.float32)) for _ in range(8)]
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(lambda each: normal(key(1), out=each.array((9,), "float32")), memories))
        assert all(np.array_equal(each.read("float32"), normal(key(1), 9)) for each in memories)
    """
    result = run(ANY_GPU, script)
    assert result.returncode == 0, result.stderr


def test_compiling_works_where_numpy_has_no_row_stack():
    result = run("""
        vars(np).pop("row_stack", None)
        np.__all__ = [name for name in np.__all__ if name != "row_stack"]
        import opake.cuda
        from numba import cuda

        def kernel(out):
            out[0] = opake.cuda.normal_float32(1, 2, 3)

        print("sqrt.rn" in cuda.compile_ptx(kernel, "void(float32[:])", cc=(9, 0))[0])
        print(hasattr(np, "row_stack"))
    """)
    assert result.stdout == "True\nFalse\n", result.stderr


@pytest.mark.parametrize("missing", ["numba_cuda", "cuda"])
@pytest.mark.parametrize("use", ["normal(key(1), 3, device='cuda')", "import opake.cuda"])
def test_a_missing_extra_is_named(missing, use):
    last_line = run(f"sys.modules[{missing!r}] = None", use).stderr.splitlines()[-1]
    assert last_line.startswith("opake.exceptions.MissingDependencyError")
    assert 'pip install ".[cuda]"' in last_line


OLD_BINDINGS = "import cuda.bindings; cuda.bindings.__version__ = '13.0.0'"
NO_LIBRARY = """
    import cuda.pathfinder

    def load(name, real=cuda.pathfinder.load_nvidia_dynamic_lib):
        if name == {!r}:
            raise cuda.pathfinder.DynamicLibNotFoundError(name)
        return real(name)

    cuda.pathfinder.load_nvidia_dynamic_lib = load
"""


@pytest.mark.usefixtures("gpu")
@pytest.mark.parametrize(
    ("fault", "error"),
    [
        ("sys.modules['cuda.core'] = None", "MissingDependencyError"),
        (OLD_BINDINGS, "MissingDependencyError"),
        (NO_LIBRARY.format("nvvm"), "ConfigurationError"),
        (NO_LIBRARY.format("nvJitLink"), "ConfigurationError"),
    ],
    ids=["no cuda-core", "old bindings", "no NVVM", "no nvJitLink"],
)
def test_a_broken_toolchain_is_named_before_any_state_moves(tmp_path, fault, error):
    script = """
        import opake
        from tests.cuda import fake_assembler

        fake_assembler.use(is_real=True)
        generator = opake.default_rng(1)
        before = generator.bit_generator.state
        try:
            generator.random(3, device="cuda")
        except opake.exceptions.OpakeError as error:
            print(type(error).__name__, generator.bit_generator.state == before)
    """
    result = run(fault, ANY_GPU, script, OPAKE_CACHE_DIR=str(tmp_path))
    assert result.stdout == f"{error} True\n", result.stderr


def test_a_missing_driver_or_gpu_is_named():
    result = run("normal(key(1), 3, device='cuda')", CUDA_VISIBLE_DEVICES="")
    expected = "no NVIDIA driver" if machine.real_gpu_count() is None else "finds no GPU"
    assert result.stderr.splitlines()[-1].startswith("opake.exceptions.ConfigurationError")
    assert expected in result.stderr.splitlines()[-1]


@pytest.mark.usefixtures("gpu")
def test_numbas_own_arrays():
    """Numba cannot be made to forget a driver, so this has a process of its own."""
    script = """
        from numba import cuda
        from tests import reference

        stream = cuda.external_stream(machine.new_stream())
        array = cuda.device_array((6, 10), np.float32, stream=stream)
        expected = reference.normal(1, 0, reference.indices((6, 10)))
        normal(key(1), out=array)
        normal(key(2), out=array[:, ::3])
        expected[:, ::3] = reference.normal(2, 0, reference.indices((6, 4)))
        noisy = add_normal(key(3), array)
        assert type(noisy) is type(array) and int(noisy.stream) == int(stream)
        copies = [each.copy_to_host(stream=stream) for each in (array, noisy)]
        stream.synchronize()
        assert np.array_equal(copies[0], expected)
        sums = reference.normal(3, 0, reference.indices((6, 10)), mean=expected)
        assert np.array_equal(copies[1], sums)

        wrapped = cuda.as_cuda_array(normal(key(4), 9, device="cuda"))
        copy = wrapped.copy_to_host()
        wrapped.stream.synchronize()
        assert np.array_equal(copy, reference.normal(4, 0, np.arange(9)))
    """
    result = run(ANY_GPU, script)
    assert result.returncode == 0, result.stderr


@pytest.mark.usefixtures("gpu")
def test_the_host_waits_for_the_stream_of_numbas_managed_and_mapped_arrays():
    script = """
        import itertools
        import opake
        from numba import cuda
        from opake.exceptions import ConfigurationError
        from tests import reference

        index, stream = np.arange(8), cuda.external_stream(machine.new_stream())
        ones, normals = np.ones(8, np.float32), reference.normal(1, 0, index)
        sums = reference.normal(1, 0, index, mean=1)

        def pending_ones(make, stream):
            array = make(8, np.float32, stream=stream)
            array[:] = 0
            data, handle = (array.ctypes.data, False), int(stream) or None
            on_gpu = machine.Foreign(array, "float32", data=data, shape=(8,), stream=handle)
            normal(key(0), out=on_gpu, mean=1, std=0)
            return array

        for kind in itertools.product([cuda.managed_array, cuda.mapped_array], [stream, 0]):
            filled, sliced = normal(key(1), out=pending_ones(*kind)), pending_ones(*kind)
            normal(key(1), out=sliced[2:][:4])
            assert np.array_equal(add_normal(key(1), pending_ones(*kind)), sums)
            assert np.array_equal(normal(key(1), mean=pending_ones(*kind)), sums)
            assert np.array_equal(opake.default_rng(1).normal(pending_ones(*kind), 0), ones)
            assert np.array_equal(normal(key(1), mean=filled * 0 + 1), sums)
            units = opake.default_rng(1).random(dtype=np.float32, out=pending_ones(*kind))
            cuda.synchronize()
            assert np.array_equal(units, opake.default_rng(1).random(8, np.float32))
            assert np.array_equal(filled, normals)
            assert np.array_equal(sliced, [1, 1, *normals[:4], 1, 1])

        array = cuda.managed_array(8, np.float32, stream=stream)
        with machine.Graph(int(stream)):
            try:
                normal(key(1), out=array)
            except ConfigurationError as error:
                print(error)
    """
    result = run(ANY_GPU, script)
    assert result.stdout == "a CUDA graph cannot capture the host's use of out\n", result.stderr
