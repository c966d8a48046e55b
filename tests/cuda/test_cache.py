"""Kernels on disk."""

import shutil

import numpy as np
import pytest

from opake import _version
from opake._backends import cuda
from opake._backends.cuda import cache, kernels
from opake.exceptions import ConfigurationError
from opake.random import bits, key
from tests import reference
from tests.draw_table import assert_same_bits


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


def test_an_edit_to_any_source_compiles_anew(draw_compiles, monkeypatch, tmp_path, directory):
    sources = shutil.copytree(
        cache._PACKAGE,
        tmp_path / "sources",
        ignore=lambda _, names: [n for n in names if n.endswith(".so")],
    )
    monkeypatch.setattr(cache, "_PACKAGE", sources)
    draw_compiles()
    for name in ("_backends/cuda/philox.py", "_core/coefficients.py", "_distributions/gamma.py"):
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
    [lambda text: b"", lambda text: text[:-99], lambda text: text.replace(b"xor", b"\xff\0r")],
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
    fake.failures["cuModuleLoadData"] = 222
    with pytest.raises(ConfigurationError, match="driver is older than the CUDA compiler"):
        bits(key(1), 9, device="cuda")
    assert not directory.exists()
