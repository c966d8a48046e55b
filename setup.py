"""Builds the extension modules. Everything else is in pyproject.toml."""

from glob import glob

import numpy
from Cython.Build import cythonize
from setuptools import Extension, setup

# These follow the user's CFLAGS on the command line, so they win. The values depend on them.
EXACT_ARITHMETIC = ["-O3", "-fno-fast-math", "-fno-unsafe-math-optimizations", "-ffp-contract=off"]

STREAM_SOURCES = ["_ext/stream.c"]
ENGINE_SOURCES = sorted(set(glob("_ext/*.c")) - set(STREAM_SOURCES))


def extension(name: str, sources: list[str]) -> Extension:
    return Extension(
        f"opake.{name}",
        [f"_ext/opake/{name}.pyx", *sources],
        depends=glob("_ext/**/*.h", recursive=True),
        include_dirs=["_ext", numpy.get_include()],
        define_macros=[("NPY_NO_DEPRECATED_API", "NPY_2_0_API_VERSION")],
        extra_compile_args=[*EXACT_ARITHMETIC, "-fno-math-errno", "-fvisibility=hidden", "-g0"],
        # Linking with fast math would make the whole process flush subnormals.
        extra_link_args=EXACT_ARITHMETIC,
    )


setup(
    ext_modules=cythonize(
        [
            extension("_coefficients", []),
            extension("_engine", ENGINE_SOURCES),
            extension("_philox", STREAM_SOURCES),
            extension("_generator", []),
        ],
        include_path=["_ext"],
        build_dir="build",
        compiler_directives={"language_level": 3, "auto_pickle": False},
    )
)
