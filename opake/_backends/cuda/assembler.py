"""Turns PTX into one GPU's machine code, with nvJitLink. This needs no GPU.

A driver refuses PTX from a compiler that is newer than itself, but it loads machine code from any
toolkit of its own major version. So opake works with whichever toolkit torch or CuPy has pinned.
"""

from typing import Any

from opake._core.optional import require
from opake.exceptions import ConfigurationError

nvjitlink = require("cuda.bindings.nvjitlink", "cuda")


def version() -> str:
    return "{}.{}".format(*nvjitlink.version())


def assembled(ptx: str, architecture: str, **options: Any) -> bytes:
    core = require(
        "cuda.core", "cuda"
    )  # It is slow to import, and a cached kernel needs none of it.
    try:
        code = core.ObjectCode.from_ptx(ptx.encode())
        linker = core.Linker(code, options=core.LinkerOptions(arch=architecture, **options))
        return bytes(linker.link("cubin").code)
    except nvjitlink.nvJitLinkError as error:
        raise ConfigurationError(
            f"nvJitLink {version()} cannot assemble for {architecture}; update it, since it must "
            f"be as new as the GPU and the CUDA compiler: {error}"
        ) from error
