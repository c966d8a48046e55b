"""What the functions of one element must give, in Numba, CUDA, C and Cython alike."""

import math

import numpy as np

from opake._core.scalar_functions import scalar_functions
from opake._distributions import PUBLIC
from tests import reference
from tests.support.draw_table import examples, is_valid

SEED, OFFSET, FIRST, COUNT = 0xFEDCBA9876543210, 2**63 + 5, 2**34 - 99, 256
FUNCTIONS = {each.name: each for each in scalar_functions(PUBLIC.values())}
#: The wider of each pair of formulas, which share their code, and every hand-tuned transform.
DISTINCT = [
    name
    for name in FUNCTIONS
    if "float32" not in name or name.startswith(("uniform", "normal", "exponential", "gamma"))
]

_SPANS = [(-5, 1000), (0, 3 * 2**30), (-1, 2**32 - 1), (0, 2**32 + 1), (-(2**63), 2**62)]


def valid_calls(name):
    """Each is the parameters in order, and COUNT elements from FIRST on."""
    function = FUNCTIONS[name]
    draw, dtype = function.distribution.name, function.element.name
    sets = [each for each in examples(draw) if is_valid(draw, dtype, each)]
    if draw == "integers":
        sets = [{"low": low, "high": high} for low, high in _SPANS]
    sets += [{"p": 0.0}, {"p": 1.0}] * (draw == "bernoulli")
    for given in sets:
        values = [(float if p.kind == "real" else int)(given[p.name]) for p in function.parameters]
        index = FIRST + reference.indices(COUNT)
        yield values, getattr(reference, draw)(SEED, OFFSET, index, dtype, **given)


def invalid_call(name):
    """Parameters that break a rule, and the elements that say so."""
    function = FUNCTIONS[name]
    values = [math.nan if p.kind == "real" else -1 for p in function.parameters]
    marker = {"f": math.nan, "b": False, "i": -(2**63)}[function.element.kind]
    return values, np.full(COUNT, marker, function.element.name)
