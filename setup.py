"""Builds the extension modules. Everything else is in pyproject.toml."""

import os
import shutil
import subprocess
import sys
import sysconfig
from glob import glob
from importlib import import_module
from pathlib import Path
from types import ModuleType

import numpy
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

# These follow the user's CFLAGS and LDFLAGS on the command line, so they win. The values depend on
# the first four. The linker needs them too, or fast math would make the process flush subnormals.
COMPILE_FLAGS = [
    "-O3",
    "-fno-fast-math",
    "-fno-unsafe-math-optimizations",
    "-ffp-contract=off",
    "-fno-math-errno",
    "-fno-tree-ter",  # or GCC undoes the kernels' interleaving of independent chains
    "-fvisibility=hidden",
    "-g0",
    "-pthread",
]


class BuildWithZig(build_ext):
    """MSVC has no vector extensions, and GCC for Windows misaligns vectors on the stack."""

    def build_extension(self, extension: Extension) -> None:
        processor = {"win-amd64": "x86_64", "win-arm64": "aarch64"}[self.plat_name]
        macros = [*extension.define_macros, ("MS_WIN64", 1)]  # Python 3.11 sets it for MSVC alone
        library = f"python{sys.version_info.major}{sys.version_info.minor}"
        if sysconfig.get_config_var("Py_GIL_DISABLED"):
            macros.append(("Py_GIL_DISABLED", 1))
            library += "t"
        # The linker writes other files beside it, which do not belong in the package.
        linked = Path(self.build_temp, f"{extension.name}.pyd")
        module = Path(self.get_ext_fullpath(extension.name))
        for path in (linked, module):
            path.parent.mkdir(parents=True, exist_ok=True)
        zig = [sys.executable, "-m", "ziglang", "cc", f"--target={processor}-windows-gnu"]
        subprocess.run(
            [
                *[*zig, "-shared", "-s", *extension.extra_compile_args, "-o", linked],
                *[f"-D{name}={value}" for name, value in macros],
                *[f"-I{folder}" for folder in extension.include_dirs + self.include_dirs],
                *[*extension.sources, Path(sys.base_prefix, "libs", f"{library}.lib")],
            ],
            check=True,
        )
        shutil.copy(linked, module)


def generated_headers() -> list[str]:
    # The formulas need no extension module, but opake/__init__.py does, so it is passed over.
    package = sys.modules["opake"] = ModuleType("opake")
    package.__path__ = [os.path.abspath("opake")]
    distributions = import_module("opake._distributions").DISTRIBUTIONS.values()
    import_module("opake._backends.emitters.public_c").write_interface(
        distributions, Path("_ext/public/opake.h.in"), Path("opake/include")
    )
    emitter = import_module("opake._backends.emitters.c_sources")
    return [str(path) for path in emitter.write_headers(distributions, Path("build"))]


HEADERS = [*glob("_ext/**/*.h", recursive=True), *generated_headers()]


def extension(name: str, *folders: str) -> Extension:
    sources = [path for folder in folders for path in sorted(glob(f"_ext/{folder}/*.c"))]
    return Extension(
        f"opake.{name}",
        [f"_ext/opake/{name.replace('.', '/')}.pyx", *sources],
        depends=HEADERS,
        include_dirs=["_ext", "build", numpy.get_include()],
        define_macros=[("NPY_NO_DEPRECATED_API", "NPY_2_0_API_VERSION")],
        extra_compile_args=COMPILE_FLAGS,
        extra_link_args=COMPILE_FLAGS,
    )


setup(
    ext_modules=cythonize(
        [
            extension("_backends.cpu.engine", "engine", "kernels"),
            extension("_backends.cpu.sampling", "sampling"),
            extension("_backends.cpu.rows"),
            extension("_planning.reader"),
            extension("_arrays.arrow"),
            extension("_arrays.dlpack"),
            extension("_arrays.host"),
            extension("_arrays.nesting"),
            extension("_backends.cpu.weighted"),
            extension("_core.eager"),
            extension("_core.lost_errors"),
            extension("_core.native"),
            extension("generator._bounded"),
            extension("generator._calls"),
            extension("generator._compiled", "sequential"),
            extension("generator._generator"),
            extension("generator._philox", "sequential"),
            extension("_legacy._random_state"),
            extension("random._folding"),
            extension("random._hashing"),
        ],
        # `from opake cimport` needs to find the package itself, as well as the .pxd files.
        include_path=["_ext", "."],
        build_dir="build",
        compiler_directives={
            "language_level": 3,
            "auto_pickle": False,
            "freethreading_compatible": True,
        },
    ),
    cmdclass={"build_ext": BuildWithZig if os.name == "nt" else build_ext},
    options={"build_ext": {"parallel": os.cpu_count()}},
)
