"""Keeps kernels' machine code on disk, under a digest of everything that they were made from."""

import contextlib
import functools
import hashlib
import os
import re
from importlib import metadata
from pathlib import Path
from typing import Any

from opake import _version
from opake._backends.cuda import assembler
from opake._backends.cuda.tasks import Task
from opake._backends.cuda.variants import Variant
from opake._core.cuda_driver import Device
from opake._core.optional import require
from opake.exceptions import ConfigurationError, OpakeError

_PACKAGE = Path(__file__).parents[2]
_SOURCE_FOLDERS = "_backends", "_core", "_distributions"

# Whatever can change a kernel, or stop one from compiling.
_TOOLCHAIN = (
    *("numba-cuda", "numba", "llvmlite", "numpy", "cuda-bindings", "cuda-core", "cuda-pathfinder"),
    *("nvidia-nvvm", "nvidia-cuda-nvrtc", "nvidia-nvjitlink"),
    *("nvidia-cuda-nvcc-cu12", "nvidia-cuda-nvrtc-cu12", "nvidia-nvjitlink-cu12"),
)


def kernel(device: Device, variant: Variant | Task) -> Any:
    """Load a kernel, compiling it only if the disk does not have it."""
    path = _path(variant, device.architecture)
    if stored := _read(path):
        return device.load(*stored)
    from opake._backends.cuda import kernels

    ptx = kernels.ptx(variant)
    (name,) = re.findall(r"\.entry ([\w$]+)", ptx)
    cubin = assembler.assembled(ptx, device.architecture)
    loaded = device.load(cubin, name)  # what the driver refuses is not worth keeping
    if _sources() == _IMPORTED_SOURCES:  # or else this kernel may mix two versions
        _write(path, cubin, name)
    return loaded


def check_toolchain(device: Device) -> None:
    """Load the simplest kernel. One that is on disk was made by these very packages.

    A generator's state moves before its draw's kernel is known, which is too late to find a fault.
    """
    try:
        kernel(device, Variant("bits", "uint32", "standard"))
    except (OpakeError, MemoryError):
        raise
    except Exception as error:  # each of those packages has errors of its own
        raise ConfigurationError(
            f"the CUDA compiler does not work ({error!r}); install the `cuda` or `cuda12` extra"
        ) from error


def _path(variant: Variant | Task, architecture: str) -> Path:
    versions = _version.__version__, _toolchain_versions(), _nvvm_file(), assembler.version()
    origin = _digest(repr((variant, versions, _IMPORTED_SOURCES)).encode())
    return _directory() / f"{variant.draw}-{variant.dtype}-{architecture}-{origin}.kernel"


@functools.cache
def _toolchain_versions() -> list[list[str]]:
    return [[each.version for each in metadata.distributions(name=name)] for name in _TOOLCHAIN]


@functools.cache
def _nvvm_file() -> tuple[int, int]:
    """A system's NVVM is in no package, and reports only its language's version."""
    path = require("cuda.pathfinder", "cuda").load_nvidia_dynamic_lib("nvvm").abs_path
    status = os.stat(path)
    return status.st_size, status.st_mtime_ns


def _sources() -> str:
    paths = [path for folder in _SOURCE_FOLDERS for path in (_PACKAGE / folder).rglob("*.py")]
    return _digest(repr([path.read_bytes() for path in sorted(paths)]).encode())


def _directory() -> Path:
    shared = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(os.environ.get("OPAKE_CACHE_DIR") or Path(shared, "opake"))


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def _read(path: Path) -> tuple[bytes, str] | None:
    try:
        checksum, _, contents = path.read_bytes().partition(b"\n")
    except OSError:
        return None
    name, _, cubin = contents.partition(b"\n")
    return (cubin, name.decode()) if checksum == _digest(contents).encode() else None


def _write(path: Path, cubin: bytes, name: str) -> None:
    contents = name.encode() + b"\n" + cubin
    # A torn write fails its checksum, and a cache that cannot be written only costs time.
    with contextlib.suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(_digest(contents).encode() + b"\n" + contents)


_IMPORTED_SOURCES = _sources()
