"""opake.h in device code, compiled by NVRTC as a CuPy RawKernel is."""

import ctypes

import numpy as np
import pytest
from cuda.bindings import nvrtc

import opake
from opake._backends.cuda.assembler import assembled
from opake._core.formula import bits_of
from tests.cuda.ptx_machine import executable
from tests.cuda.test_kernels import check_exact_arithmetic
from tests.support.draw_table import assert_same_bits
from tests.support.scalar_table import (
    COUNT,
    DISTINCT,
    FIRST,
    FUNCTIONS,
    OFFSET,
    SEED,
    invalid_call,
    valid_calls,
)


def source_for(name):
    function = FUNCTIONS[name]
    own = [f"{'double' if p.kind == 'real' else 'int64_t'} {p.name}" for p in function.parameters]
    arguments = ["seed", "offset", "first + threadIdx.x", *[p.name for p in function.parameters]]
    call = f"opake_{name}({', '.join(arguments)})"
    listed = ", ".join(["void *out", "uint64_t seed", "uint64_t offset", "uint64_t first", *own])
    return f"""
        #define OPAKE_CHOSEN
        #define OPAKE_WITH_{function.distribution.name.upper()}
        #include "opake.h"
        extern "C" __global__ void fill({listed}) {{
            ((decltype({call}) *)out)[threadIdx.x] = {call};
        }}"""


def ptx_of(source, *flags):
    _, program = nvrtc.nvrtcCreateProgram(source.encode(), b"user.cu", 0, [], [])
    options = [each.encode() for each in (f"-I{opake.get_include()}", "-arch=compute_75", *flags)]
    (status,) = nvrtc.nvrtcCompileProgram(program, len(options), options)
    nvrtc.nvrtcGetProgramLog(program, log := bytearray(nvrtc.nvrtcGetProgramLogSize(program)[1]))
    assert not status, log.decode()
    nvrtc.nvrtcGetPTX(program, ptx := bytearray(nvrtc.nvrtcGetPTXSize(program)[1]))
    return ptx.decode().rstrip("\0")


@pytest.mark.parametrize("name", DISTINCT)
def test_each_function_has_nothing_to_fuse_and_equals_the_reference(name):
    ptx = ptx_of(source_for(name), "-ftz=true")  # CuPy adds this flag.
    check_exact_arithmetic(ptx, allow_float64=True)
    assert assembled(ptx, "sm_90").startswith(b"\x7fELF")
    count, launch = executable(ptx)

    def drawn(like, values):
        out = np.empty_like(like)
        given = [x % 2**64 if type(x) is int else bits_of(x) for x in values]
        arguments = (ctypes.c_uint64 * count)(out.ctypes.data, SEED, OFFSET, FIRST, *given)
        memory = (ctypes.c_uint64 * 3)(out.ctypes.data, out.ctypes.data + out.nbytes, 0)
        assert not launch(arguments, memory, 1, COUNT, COUNT)
        return out

    for values, expected in valid_calls(name):
        assert_same_bits(drawn(expected, values), expected)
    if FUNCTIONS[name].parameters:
        values, markers = invalid_call(name)
        np.testing.assert_array_equal(drawn(markers, values), markers)


def test_the_whole_header_compiles():
    assert ".entry fill" in ptx_of(source_for("gamma_float32").replace("OPAKE_CHOSEN", "UNUSED"))
