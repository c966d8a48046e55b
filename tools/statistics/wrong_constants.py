"""Compiles a formula with one of its constants changed, for the statistical tests to catch."""

import ctypes
from collections.abc import Callable
from pathlib import Path

import numpy as np

from opake._backends.emitters import scalar_c
from opake._core.dtypes import TYPES
from opake._core.formula import bits_of, constant
from opake._distributions import PUBLIC
from tests.cuda.ptx_machine import shared_library

_PROGRAM = """
#include <stdbool.h>
#include <string.h>
#include "ciphers/source.h"
static double real_of(uint64_t bits) { double real; memcpy(&real, &bits, 8); return real; }
static uint64_t bits_of(double real) { uint64_t bits; memcpy(&bits, &real, 8); return bits; }
FORMULA
void fill(uint64_t start, uint64_t count, const uint64_t *operands, uint64_t *out) {
    word_source source;
    source_open(&source, PHILOX, &(uint64_t){0});
    for (uint64_t i = 0; i < count; i++)
        out[i] = NAME(&source, (block_counter){0}, start + i, operands);
}
"""


def with_wrong_constant(
    draw: str, parameters: dict[str, float], right: float, wrong: float, count: int
) -> Callable[[int], np.ndarray]:
    """A function that gives `count` elements of the draw for ``key(0)``, from a given one on."""
    dtype = "float64" if "float64" in PUBLIC[draw].types else "int64"
    formula = scalar_c.draw_function(PUBLIC[draw].record(TYPES[dtype]).result)
    old, new = (scalar_c.literal(constant(float(number))) for number in (right, wrong))
    if old not in formula:
        raise ValueError(f"{draw} has no constant {right}")
    options = (
        "-O2",
        "-ffp-contract=off",
        "-fno-math-errno",
        f"-I{Path(__file__).parents[2] / '_ext'}",
    )
    fill = shared_library(_PROGRAM.replace("FORMULA", formula.replace(old, new)), *options).fill
    fill.argtypes = [ctypes.c_uint64] * 4
    bits = [x if isinstance(x, int) else bits_of(x) for x in parameters.values()]
    operands = np.array(bits, np.uint64)

    def sample(start: int) -> np.ndarray:
        out = np.empty(count, dtype)
        fill(start, count, operands.ctypes.data, out.ctypes.data)
        return out

    return sample
