"""opake.h in users' own C and C++. tests/platforms has Cython and the installed wheel."""

import ctypes
import platform
import subprocess

import numpy as np
import pytest

import opake
from tests import reference
from tests.support.draw_table import assert_same_bits
from tests.support.scalar_table import (
    COUNT,
    FIRST,
    FUNCTIONS,
    OFFSET,
    SEED,
    invalid_call,
    valid_calls,
)

# With fused multiply-adds on offer, as -march=native gives them to most users.
NATIVE = ["-march=native"] if platform.machine() == "x86_64" else []
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Werror", f"-I{opake.get_include()}"]


def compiled(source, *command):
    words = [*command, *STRICT, "-"]
    return subprocess.run(words, input=source + "\n", text=True, capture_output=True)


def loop_over(function):
    own = [f"{'double' if p.kind == 'real' else 'int64_t'} {p.name}" for p in function.parameters]
    arguments = [f"{SEED}u, {OFFSET}u, {FIRST} + i", *[p.name for p in function.parameters]]
    call = f"opake_{function.name}({', '.join(arguments)})"
    return f"""void {function.name}({", ".join(["char *out", *own])}) {{
        for (int i = 0; i < {COUNT}; i++) {{
            const __typeof__({call}) value = {call};
            memcpy(out + i * sizeof value, &value, sizeof value);
        }}
    }}"""


def check_every_function(compiler, directory):
    block = "void block(uint32_t *out) { opake_philox_block(1, 2, 3, out); }"
    source = "\n".join(['#include "opake.h"', block, *map(loop_over, FUNCTIONS.values())])
    path = directory / "user.so"
    flags = ["-O2", *NATIVE, "-ffp-contract=fast", "-std=c99", "-shared", "-fPIC", "-o", path]
    done = compiled(source, compiler, *flags, "-lm", "-xc")
    assert done.returncode == 0, done.stderr
    library = ctypes.CDLL(str(path))

    def drawn(name, like, values=()):
        out = np.empty_like(like)
        typed = [(ctypes.c_int64 if type(x) is int else ctypes.c_double)(x) for x in values]
        getattr(library, name)(ctypes.c_void_p(out.ctypes.data), *typed)
        return out

    words = reference.block(1, 2, 3).astype(np.uint32)
    assert_same_bits(drawn("block", words), words)
    for name, function in FUNCTIONS.items():
        for values, expected in valid_calls(name):
            assert_same_bits(drawn(name, expected, values), expected)
        if function.parameters:
            values, markers = invalid_call(name)
            np.testing.assert_array_equal(drawn(name, markers, values), markers)


def test_every_function_equals_the_reference(tmp_path):
    check_every_function("cc", tmp_path)


def test_it_is_also_c_plus_plus():
    done = compiled('#include "opake.h"\n' * 2, "c++", "-std=c++17", "-fsyntax-only", "-xc++")
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("flag", ["-ffast-math", "-ffinite-math-only"])
def test_fast_math_is_refused(flag):
    done = compiled('#include "opake.h"', "cc", flag, "-fsyntax-only", "-xc")
    assert "without fast math" in done.stderr
