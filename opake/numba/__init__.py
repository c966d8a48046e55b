"""Keyed draws inside ``numba.njit``, with no generator to pass around or to share between threads.

Each scalar function takes a key or its seed, an offset and an index, which may be integers of any
type, and then the distribution's parameters. The values are those of `opake.random`, bit for bit,
under ``parallel=True``, ``fastmath=True`` and ``cache=True``. `opake.cuda` has the same functions.
All of them also run from uncompiled Python, slowly.

A bad parameter raises, also without the GIL and inside ``prange``.

>>> import numba
>>> from opake.random import gamma, key
>>> @numba.njit
... def third(seed, offset):
...     return gamma_float64(seed, offset, 2, 1.5)
>>> bool(third(42, 7) == gamma(key(42), 3, a=1.5, dtype="float64", offset=7)[2])
True
"""

from opake._core.naming import publish
from opake._core.scalar_functions import scalar_functions
from opake._distributions import PUBLIC
from opake.numba._fills import fill_exponential, fill_normal, fill_uniform
from opake.numba._scalars import on_host, philox_block

_FUNCTIONS = {each.name: on_host(each) for each in scalar_functions(PUBLIC.values())}
globals().update(_FUNCTIONS)

__all__ = ["fill_exponential", "fill_normal", "fill_uniform", "philox_block", *_FUNCTIONS]

publish(__name__)
