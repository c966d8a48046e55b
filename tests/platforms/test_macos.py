"""The extension modules compile and link for macOS. Nothing here can run them."""

import struct
import sys

import pytest

from tests.platforms.installs import ROOT, conda_environment, copy_checkout, run

MACH_O_64 = 0xFEEDFACF


@pytest.mark.parametrize(
    ("platform", "processor", "cpu_type"),
    [("osx-arm64", "aarch64", 0x0100000C), ("osx-64", "x86_64", 0x01000007)],
)
def test_every_module_links(tmp_path_factory, checkout, platform, processor, cpu_type):
    folder = tmp_path_factory.mktemp(platform)
    python = conda_environment(
        folder / "python", f"--platform={platform}", "--no-deps", "python=3.13"
    )
    wheels = f"--platform=macosx_14_0_{processor.replace('aarch64', 'arm64')}"
    run(
        *[sys.executable, "-m", "pip", "install", "numpy", "--only-binary=:all:", wheels],
        *["--python-version=3.13", f"--target={folder}/packages"],
    )
    zig = f"{sys.executable} -m ziglang cc --target={processor}-macos.11.0"
    run(
        *[sys.executable, "setup.py", "build_ext", "-b", folder / "lib", "-t", folder / "objects"],
        cwd=checkout,
        CC=zig,
        CFLAGS=f"-I{python}/include/python3.13 -I{folder}/packages/numpy/_core/include",
        # With Python's own library there, the linker must find every symbol.
        LDSHARED=f"{zig} -shared {python}/lib/libpython3.13.dylib",
    )
    modules = {path.name.split(".")[0]: path.read_bytes() for path in folder.glob("lib/**/*.so")}
    assert modules.keys() == {path.stem for path in ROOT.glob("_ext/**/*.pyx")}
    for name, module in modules.items():
        assert struct.unpack_from("<2I", module) == (MACH_O_64, cpu_type)
        assert f"_PyInit_{name}".encode() in module


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    """Shared, so that Cython runs once."""
    return copy_checkout(tmp_path_factory.mktemp("checkout"))
