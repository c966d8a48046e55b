"""Turns PTX into one GPU's machine code, with nvJitLink. This needs no GPU.

A driver refuses PTX from a compiler that is newer than itself, but it loads machine code from any
toolkit of its own major version. So opake works with whichever toolkit torch or CuPy has pinned.
"""

from opake._core.optional import require
from opake.exceptions import ConfigurationError

nvjitlink = require("cuda.bindings.nvjitlink", "cuda")


def version() -> str:
    return "{}.{}".format(*nvjitlink.version())


def assembled(ptx: str, architecture: str, *options: str) -> bytes:
    text = ptx.encode()
    try:
        linker = nvjitlink.create(1 + len(options), [f"-arch={architecture}", *options])
    except nvjitlink.nvJitLinkError as error:
        raise _refusal(architecture, str(error)) from error
    try:
        nvjitlink.add_data(linker, nvjitlink.InputType.PTX, text, len(text), "kernel")
        nvjitlink.complete(linker)
        cubin = bytearray(nvjitlink.get_linked_cubin_size(linker))
        nvjitlink.get_linked_cubin(linker, cubin)
        return bytes(cubin)
    except nvjitlink.nvJitLinkError as error:
        log = bytearray(nvjitlink.get_error_log_size(linker))
        nvjitlink.get_error_log(linker, log)
        raise _refusal(architecture, log.decode(errors="replace").strip("\0\n")) from error
    finally:
        nvjitlink.destroy(linker)


def _refusal(architecture: str, reason: str) -> ConfigurationError:
    return ConfigurationError(
        f"nvJitLink {version()} cannot assemble for {architecture}; update it, since it must be "
        f"as new as the GPU and the CUDA compiler: {reason}"
    )
