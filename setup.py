"""Builds the extension modules. Everything else is in pyproject.toml."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import zlib
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from glob import glob
from importlib import import_module
from pathlib import Path
from types import ModuleType

import numpy
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.modified import newer_group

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
DIRECTIVES = {"language_level": 3, "auto_pickle": False, "freethreading_compatible": True}
JOBS = min(os.cpu_count() or 1, 32)  # Windows refuses a pool of more than 61 processes.

# The formulas need no extension module, but opake/__init__.py does, so it is passed over.
sys.modules["opake"] = ModuleType("opake")
sys.modules["opake"].__path__ = [os.path.abspath("opake")]
DISTRIBUTIONS = import_module("opake._distributions").DISTRIBUTIONS.values()
c_sources = import_module("opake._backends.emitters.c_sources")
public_c = import_module("opake._backends.emitters.public_c")


class BuildWhatChanged(build_ext):
    """setuptools would compile all of a module's files again, and one after another."""

    def build_extensions(self) -> None:
        compiler = self.compiler
        version = subprocess.check_output([*compiler.compiler_so, "--version"], text=True)
        self.tools = [compiler.compiler_so, compiler.linker_so, compiler.include_dirs, version]
        owners = {source: each for each in self.extensions for source in each.sources}
        # The kernels take longest, so they start first.
        sources = sorted(owners, key=lambda source: "kernels" not in source)
        with ThreadPoolExecutor(JOBS) as pool:
            objects = pool.map(self.compile, sources, map(owners.get, sources))
            self.objects = dict(zip(sources, objects, strict=True))
        super().build_extensions()

    def compile(self, source: str, extension: Extension) -> str:
        folder = "build/objects"  # pip would delete them from `build_temp`.
        target = Path(*self.compiler.object_filenames([source], output_dir=folder))
        rule, settings = target.with_suffix(".d"), target.with_suffix(".settings")
        options = {
            "macros": extension.define_macros,
            "include_dirs": extension.include_dirs,
            "extra_preargs": ["-MMD", "-MF", str(rule)],
            "extra_postargs": extension.extra_compile_args,
        }
        c_sources.write_if_changed(settings, [ascii([*self.tools, options])])
        is_kept = rule.exists() and not newer_group([settings, *inputs(rule)], target, "newer")
        if self.force or not is_kept:
            self.compiler.compile([source], folder, **options)
        return str(target)

    def build_extension(self, extension: Extension) -> None:
        # With objects in place of its sources, setuptools only links it, and only if one is newer.
        linked = copy(extension)
        linked.sources = []
        linked.extra_objects = [self.objects[source] for source in sorted(extension.sources)]
        linked.depends = linked.extra_objects
        super().build_extension(linked)


def inputs(rule: Path) -> list[str]:
    """The files that the compiler read, from the make rule that it wrote."""
    _, *names = re.split(r"(?<!\\)\s+", rule.read_text().replace("\\\n", " ").strip())
    return [name.replace("\\ ", " ") for name in names]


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


def generate_headers() -> None:
    """Takes seconds, and pip runs this file three times, so it waits for an input to change."""
    template, public = Path("_ext/public/opake.h.in"), Path("opake/include")
    stamp = Path("build/generated/stamp")
    modules = [each.__file__ for name, each in sys.modules.items() if name.startswith("opake.")]
    if newer_group([template, "opake/_distributions", *modules], stamp) or not public.exists():
        public_c.write_interface(DISTRIBUTIONS, template, public)
        c_sources.write_headers(DISTRIBUTIONS, Path("build"))
        stamp.touch()


def extension(name: str, *folders: str) -> Extension:
    sources = [path for folder in folders for path in sorted(glob(f"_ext/{folder}/*.c"))]
    return Extension(
        f"opake.{name}",
        [f"_ext/opake/{name.replace('.', '/')}.pyx", *sources],
        include_dirs=["_ext", "build", numpy.get_include()],
        define_macros=[("NPY_NO_DEPRECATED_API", "NPY_2_0_API_VERSION")],
        extra_compile_args=COMPILE_FLAGS,
        extra_link_args=COMPILE_FLAGS,
    )


# Cython's worker processes may import this file.
if __name__ == "__main__":
    generate_headers()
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
            # Cython does not notice new directives, so each set has its own folder.
            build_dir=f"build/cython-{zlib.crc32(repr(DIRECTIVES).encode()):x}",
            compiler_directives=DIRECTIVES,
            nthreads=JOBS,
        ),
        cmdclass={"build_ext": BuildWithZig if os.name == "nt" else BuildWhatChanged},
        options={"build_ext": {"parallel": JOBS}},
    )
