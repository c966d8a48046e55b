"""Keeps compiled kernels on disk, under a digest of everything that they were made from."""

import contextlib
import hashlib
import os
import re
from pathlib import Path
from typing import Any

from opake import _version
from opake._backends.cuda.variants import Variant
from opake._core import cuda_driver as driver
from opake._core.optional import require

_PACKAGE = Path(__file__).parents[2]
_SOURCE_FOLDERS = "_backends", "_core", "_distributions"


def kernel(device: driver.Device, variant: Variant) -> Any:
    """Load a kernel, compiling it only if the disk does not have it."""
    path = _path(variant)
    if ptx := _read(path):
        return device.load(ptx, _entry_name(ptx))
    from opake._backends.cuda import kernels

    ptx = kernels.ptx(variant)
    loaded = device.load(ptx, _entry_name(ptx))  # what the driver refuses is not worth keeping
    if _sources() == _IMPORTED_SOURCES:  # or else this kernel may mix two versions
        _write(path, ptx)
    return loaded


def _path(variant: Variant) -> Path:
    versions = _version.__version__, require("numba_cuda", "cuda").__version__, driver.version()
    origin = _digest(repr((variant, versions, _IMPORTED_SOURCES)))
    return _directory() / f"{variant.draw}-{variant.dtype}-{origin}.ptx"


def _sources() -> str:
    paths = [path for folder in _SOURCE_FOLDERS for path in (_PACKAGE / folder).rglob("*.py")]
    return _digest(repr([path.read_bytes() for path in sorted(paths)]))


def _directory() -> Path:
    shared = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(os.environ.get("OPAKE_CACHE_DIR") or Path(shared, "opake"))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def _entry_name(ptx: str) -> str:
    (name,) = re.findall(r"\.entry ([\w$]+)", ptx)
    return str(name)


def _read(path: Path) -> str | None:
    try:
        checksum, _, ptx = path.read_text("ascii", "replace").partition("\n")
    except OSError:
        return None
    return ptx if checksum == f"// {_digest(ptx)}" else None


def _write(path: Path, ptx: str) -> None:
    # A torn write fails its checksum, and a cache that cannot be written only costs time.
    with contextlib.suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"// {_digest(ptx)}\n{ptx}")


_IMPORTED_SOURCES = _sources()
