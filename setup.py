"""Builds the extension modules. Everything else is in pyproject.toml."""

from glob import glob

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

STREAM_SOURCES = ["_ext/stream.c"]
ENGINE_SOURCES = sorted(set(glob("_ext/*.c")) - set(STREAM_SOURCES))


def extension(name: str, sources: list[str]) -> Extension:
    return Extension(
        f"opake.{name}",
        [f"_ext/opake/{name}.pyx", *sources],
        depends=glob("_ext/**/*.h", recursive=True),
        include_dirs=["_ext", numpy.get_include()],
        define_macros=[("NPY_NO_DEPRECATED_API", "NPY_2_0_API_VERSION")],
        extra_compile_args=COMPILE_FLAGS,
        extra_link_args=COMPILE_FLAGS,
    )


setup(
    ext_modules=cythonize(
        [
            extension("_coefficients", []),
            extension("_eager", []),
            extension("_folding", []),
            extension("_engine", ENGINE_SOURCES),
            extension("_philox", STREAM_SOURCES),
            extension("_generator", []),
        ],
        # `from opake cimport` needs to find the package itself, as well as the .pxd files.
        include_path=["_ext", "."],
        build_dir="build",
        compiler_directives={"language_level": 3, "auto_pickle": False},
    )
)
