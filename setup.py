"""Builds the extension modules. Everything else is in pyproject.toml."""

import os
import sys
from glob import glob
from importlib import import_module
from pathlib import Path
from types import ModuleType

import numpy
from Cython.Build import cythonize
from setuptools import Extension, setup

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
            extension("_arrays.nesting"),
            extension("_backends.cpu.weighted"),
            extension("_core.eager"),
            extension("_core.native"),
            extension("generator._bounded"),
            extension("generator._element_wise"),
            extension("generator._generator"),
            extension("generator._philox", "sequential"),
            extension("generator._portable"),
            extension("generator._vectors"),
            extension("random._folding"),
            extension("random._small"),
        ],
        # `from opake cimport` needs to find the package itself, as well as the .pxd files.
        include_path=["_ext", "."],
        build_dir="build",
        compiler_directives={"language_level": 3, "auto_pickle": False},
    ),
    options={"build_ext": {"parallel": os.cpu_count()}},
)
