"""What every kernel compiles to. None of this needs a GPU."""

import re

import pytest

from opake._backends.cuda import kernels, launches
from opake._backends.cuda.assembler import assembled
from opake._backends.cuda.variants import Variant
from opake._core.dtypes import TYPES
from opake._core.keys import Source
from opake._core.request import Request
from opake._core.views import View
from opake._distributions import PUBLIC
from tests.cuda.kernel_table import (
    changing_variants,
    contiguous_variants,
    formula_variants,
    private_variants,
    secret_variants,
    strided_variants,
)


def name(variant):
    return "-".join(map(str, variant[:6]))


def check_exact_arithmetic(ptx, allow_float64):
    opcodes = set(re.findall(r"^\s*(?:@!?%p\d+ )?([a-z][\w.]*)\s.*;", ptx, re.M))
    assert {"mul.wide.u32", "shf.l.wrap.b32"} & opcodes  # so the pattern does find them
    for opcode in opcodes:
        operation, *modifiers = opcode.split(".")
        assert not {"approx", "ftz", "full", "local"} & set(modifiers), opcode
        assert operation not in ("fma", "call"), opcode
        assert allow_float64 or "f64" not in modifiers, opcode
        # Without explicit rounding, the assembler may fuse these.
        if operation in ("add", "sub", "mul", "mad", "div", "sqrt") and modifiers[-1][0] == "f":
            assert (operation != "mad", modifiers[0]) == (True, "rn"), opcode


@pytest.mark.parametrize("variant", formula_variants() + private_variants(), ids=name)
def test_each_formula_and_secret_noise_is_exact_and_assembles(variant):
    ptx = kernels.ptx(variant)
    check_exact_arithmetic(ptx, allow_float64=True)
    assert assembled(ptx, "sm_90").startswith(b"\x7fELF")


@pytest.mark.parametrize(
    "variant",
    contiguous_variants() + strided_variants() + changing_variants() + secret_variants(),
    ids=name,
)
def test_each_kernel_is_exact_and_assembles(variant):
    ptx = kernels.ptx(variant)
    assert ".target sm_75\n" in ptx
    check_exact_arithmetic(ptx, allow_float64=variant.dtype == "float64")
    if variant.rank == 0 or variant.element.size >= 4:
        assert re.search(r"st\.global\.(v4\.\w32|v2\.\w64)", ptx)
    if variant.rank == 0 and variant.form == "added":
        assert re.search(r"ld\.global\.(v4\.\w32|v2\.\w64)", ptx)
    for architecture in ("sm_75", "sm_90"):
        assert assembled(ptx, architecture).startswith(b"\x7fELF")


@pytest.mark.parametrize("architecture", ["sm_80", "sm_90", "sm_120"])
def test_the_ptx_that_ships_assembles_for_later_gpus(architecture):
    ptx = kernels.ptx(Variant("normal", "bfloat16", "added"))
    assert assembled(ptx, architecture).startswith(b"\x7fELF")


def test_a_kernel_for_more_axes_than_memory_could_hold_fits_the_limit_on_arguments():
    shape = (2,) * 44
    destination = View(None, 256, shape, tuple(1 << n for n in range(44)), TYPES["bool"], 0)
    request = Request(PUBLIC["bernoulli"], Source("philox", (1,)), 0, (0.5,))
    ((variant, arguments),) = launches.launches(request, destination, [0, 5, 1])
    ptx = kernels.ptx(variant)
    assert ptx.count(".param .u64") == len(arguments) <= 4096 // 8
    assert assembled(ptx, "sm_75").startswith(b"\x7fELF")
