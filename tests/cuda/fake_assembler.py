"""Machine code that the fake driver can run, which it does by way of the PTX that it came from.

nvJitLink would take longer than most tests, and test_kernels.py gives it every kernel anyway. So
a fake cubin simply carries its PTX, which also works from the disk cache in another process.
"""

import ctypes
import struct

from opake._backends.cuda import assembler

ELF = b"\x7fELF"
_FAKE = ELF + b"fake"
_NVIDIA = 190

_real = assembler.assembled, assembler.version
_sources = {}


def use(is_real):
    """With nvJitLink itself, only what this process has assembled can be run."""
    assembler.assembled, assembler.version = (
        (_recorded, _real[1]) if is_real else (_wrapped, lambda: "fake")
    )


def _wrapped(ptx, architecture):
    return _FAKE + f"{architecture}\n{ptx}\0".encode()


def _recorded(ptx, architecture):
    cubin = _real[0](ptx, architecture)
    _sources[cubin] = ptx
    return cubin


def read(address):
    """The architecture and the PTX of the cubin at this address."""
    if ctypes.string_at(address, len(_FAKE)) == _FAKE:
        return ctypes.string_at(address + len(_FAKE)).decode().split("\n", 1)
    header = ctypes.string_at(address, 64)
    machine, _, _, programs, sections, flags, _, *tables = struct.unpack_from(
        "<HIQQQI5H", header, 18
    )
    assert machine == _NVIDIA
    size = max(programs + tables[0] * tables[1], sections + tables[2] * tables[3])
    image = ctypes.string_at(address, size)
    (ptx,) = [ptx for cubin, ptx in _sources.items() if cubin.startswith(image)]
    abi_version = header[8]
    return f"sm_{(flags >> 8 if abi_version >= 8 else flags) & 0xFF}", ptx
