"""Immutable keys, and draws that are pure functions of them.

>>> step_key = fold_in(key(42), "mylab.noise", 7)
>>> whole = normal(step_key, (100, 100))
>>> bool((normal(step_key, (100, 100), region=slice(7, 9)) == whole[7:9]).all())
True
"""

from typing import TYPE_CHECKING

from opake._core.naming import keep_released_names, publish
from opake.generator import default_rng as default_rng  # Dask looks for it here.
from opake.random import _draws
from opake.random import types as types
from opake.random._categorical import categorical as categorical
from opake.random._choice import WeightedTable as WeightedTable
from opake.random._choice import choice as choice
from opake.random._draws import *  # noqa: F403
from opake.random._folding import fold_in as fold_in
from opake.random._keys import RESERVED_TAGS as RESERVED_TAGS
from opake.random._keys import key as key
from opake.random._keys import random_key as random_key
from opake.random._keys import secret_key as secret_key
from opake.random._keys import split as split
from opake.random._logits import sample_logits as sample_logits
from opake.random._offsets import offsets as offsets
from opake.random._permutation import permutation as permutation
from opake.random._torch import generator_from_key as generator_from_key
from opake.random._torch import set_reproducible_pytorch_seed as set_reproducible_pytorch_seed
from opake.random.types import RngKey as RngKey
from opake.random.types import SecretKey as SecretKey

# mypy cannot see the draws in this list, and would hide them. It goes by the imports above.
if not TYPE_CHECKING:
    __all__ = [
        "RESERVED_TAGS",
        "RngKey",
        "SecretKey",
        "WeightedTable",
        "categorical",
        "choice",
        "default_rng",
        "fold_in",
        "generator_from_key",
        "key",
        "offsets",
        "permutation",
        "random_key",
        "sample_logits",
        "secret_key",
        "set_reproducible_pytorch_seed",
        "split",
        *_draws.__all__,
    ]

publish(__name__)
keep_released_names(__name__, "opake._folding", "opake.random._sampling")
