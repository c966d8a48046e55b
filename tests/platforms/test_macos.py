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
    packages = "python=3.13=*_cp313", "numpy=2=py313*"
    python = conda_environment(folder / "python", f"--platform={platform}", "--no-deps", *packages)
    numpy_headers = python / "lib/python3.13/site-packages/numpy/_core/include"
    zig = f"{sys.executable} -m ziglang cc --target={processor}-macos.11.0"
    run(
        *[sys.executable, "setup.py", "build_ext", "-b", folder / "lib", "-t", folder / "objects"],
        cwd=checkout,
        CC=zig,
        CFLAGS=f"-I{python}/include/python3.13 -I{numpy_headers}",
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
