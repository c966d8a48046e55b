"""Immutable keys, and draws that are pure functions of them.

>>> step_key = fold_in(key(42), "mylab.noise", 7)
>>> whole = normal(step_key, (100, 100))
>>> bool((normal(step_key, (100, 100), region=slice(7, 9)) == whole[7:9]).all())
True
"""

from opake._core.naming import keep_released_names, publish
from opake.generator import default_rng
from opake.random import _draws
from opake.random import types as types
from opake.random._draws import *  # noqa: F403
from opake.random._folding import fold_in
from opake.random._keys import RESERVED_TAGS, key, random_key, split
from opake.random._sampling import categorical, permutation
from opake.random._torch import generator_from_key, set_reproducible_pytorch_seed
from opake.random.types import RngKey

__all__ = [
    "RESERVED_TAGS",
    "RngKey",
    "categorical",
    "default_rng",
    "fold_in",
    "generator_from_key",
    "key",
    "permutation",
    "random_key",
    "set_reproducible_pytorch_seed",
    "split",
]
__all__ += _draws.__all__

publish(__name__)
keep_released_names(__name__, "opake._folding")
