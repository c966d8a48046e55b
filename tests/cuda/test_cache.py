"""Kernels on disk."""

import shutil

import numpy as np
import pytest

import opake
from opake import _version
from opake._backends import cuda
from opake._backends.cuda import assembler, cache, kernels
from opake._core import cuda_driver as driver
from opake.exceptions import ConfigurationError, OpakeError
from opake.random import bits, key
from tests import reference
from tests.cuda import fake_assembler
from tests.support.draw_table import assert_same_bits


@pytest.fixture
def directory(tmp_path, monkeypatch):
    monkeypatch.setenv("OPAKE_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def draw_compiles(gpu, directory, monkeypatch):
    """Draws as a new process would, and says whether that compiled anything."""
    compiled, compile_ptx = [], kernels.ptx
    monkeypatch.setattr(kernels, "ptx", lambda variant: compiled.append(1) or compile_ptx(variant))

    def draw():
        compiled.clear()
        cuda.backend.cache_clear()
        values = bits(key(1), 9, device="cuda").copy_to_host()
        assert_same_bits(values, reference.bits(1, 0, np.arange(9)))
        return bool(compiled)

    return draw


def test_a_kernel_is_compiled_once(draw_compiles):
    assert [draw_compiles(), draw_compiles()] == [True, False]


def test_another_version_compiles_its_own(draw_compiles, monkeypatch):
    draw_compiles()
    monkeypatch.setattr(_version, "__version__", "99.0")
    assert draw_compiles()


@pytest.mark.parametrize("package", ["cuda_core", "cuda_bindings", "numba", "nvidia_nvvm"])
def test_another_version_of_the_toolchain_does_too(draw_compiles, monkeypatch, tmp_path, package):
    draw_compiles()
    record = tmp_path / "site" / f"{package}-99.dist-info"
    record.mkdir(parents=True)
    (record / "METADATA").write_text(f"Name: {package}\nVersion: 99\n")
    monkeypatch.syspath_prepend(record.parent)
    monkeypatch.setattr(cache, "_toolchain_versions", cache._toolchain_versions.__wrapped__)
    assert draw_compiles()


def test_an_edit_to_any_source_compiles_anew(draw_compiles, monkeypatch, tmp_path, directory):
    sources = shutil.copytree(
        cache._PACKAGE,
        tmp_path / "sources",
        ignore=lambda _, names: [n for n in names if n.endswith(".so")],
    )
    monkeypatch.setattr(cache, "_PACKAGE", sources)
    draw_compiles()
    for name in ("_backends/llvm/philox.py", "_core/coefficients.py", "_distributions/gamma.py"):
        (sources / name).write_text((sources / name).read_text() + "# edited\n")
        monkeypatch.setattr(cache, "_IMPORTED_SOURCES", cache._sources())
        assert [draw_compiles(), draw_compiles()] == [True, False]

    # A process that outlives an edit stores nothing.
    shutil.rmtree(directory)
    (sources / "_backends/cuda/draws.py").write_text("")
    assert draw_compiles()
    assert not directory.exists()


@pytest.mark.parametrize(
    "damage",
    [lambda text: b"", lambda text: text[:-99], lambda text: text.replace(b"ELF", b"\xff\0F")],
)
def test_a_damaged_file_is_replaced(draw_compiles, directory, damage):
    draw_compiles()
    (path,) = directory.iterdir()
    path.write_bytes(damage(path.read_bytes()))
    assert [draw_compiles(), draw_compiles()] == [True, False]


def test_a_cache_that_cannot_be_written_only_costs_time(draw_compiles, directory):
    directory.write_text("a file is in the way")
    assert [draw_compiles(), draw_compiles()] == [True, True]


def test_what_the_driver_refuses_is_not_kept(fake, directory):
    fake.failures["cuModuleLoadData"] = 200
    with pytest.raises(OpakeError, match="INVALID_IMAGE"):
        bits(key(1), 9, device="cuda")
    assert not directory.exists()


@pytest.mark.parametrize("capability", [(7, 5), (8, 6), (9, 0), (12, 0)])
def test_a_gpu_is_given_nvjitlinks_machine_code_for_its_own_model(fake, draw_compiles, capability):
    fake_assembler.use(is_real=True)
    fake.capability = capability
    assert [draw_compiles(), draw_compiles()] == [True, False]


def test_each_model_of_gpu_has_its_own_file(fake, draw_compiles):
    draw_compiles()
    fake.capability = (8, 0)
    driver.device.cache_clear()
    assert draw_compiles()


def test_a_gpu_that_nvjitlink_does_not_know_is_named_before_any_state_moves(fake):
    fake_assembler.use(is_real=True)
    fake.capability, generator = (99, 0), opake.default_rng(1)
    before = generator.bit_generator.state
    with pytest.raises(ConfigurationError, match=r"nvJitLink \d+\.\d+ cannot assemble for sm_990"):
        generator.random(5, device="cuda")
    assert generator.bit_generator.state == before


def test_ptx_that_is_newer_than_nvjitlink_is_explained():
    with pytest.raises(ConfigurationError, match=r"(?s)update it.*99\.0"):
        assembler.assembled(".version 99.0\n.target sm_75\n.address_size 64\n", "sm_90")
