"""Immutable keys, and draws that are pure functions of them.

>>> step_key = fold_in(key(42), "mylab.noise", 7)
>>> whole = normal(step_key, (100, 100))
>>> bool((normal(step_key, (100, 100), region=slice(7, 9)) == whole[7:9]).all())
True
"""

from opake._folding import fold_in
from opake._generator import default_rng
from opake.random import types as types
from opake.random._draws import (
    add_normal,
    bernoulli,
    bits,
    exponential,
    integers,
    normal,
    uniform,
)
from opake.random._keys import RESERVED_TAGS, key, random_key, split
from opake.random._sampling import categorical, permutation
from opake.random._torch import generator_from_key, set_reproducible_pytorch_seed
from opake.random.types import RngKey

__all__ = [
    "RESERVED_TAGS",
    "RngKey",
    "add_normal",
    "bernoulli",
    "bits",
    "categorical",
    "default_rng",
    "exponential",
    "fold_in",
    "generator_from_key",
    "integers",
    "key",
    "normal",
    "permutation",
    "random_key",
    "set_reproducible_pytorch_seed",
    "split",
    "uniform",
]
