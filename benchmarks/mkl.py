"""mkl_random as a peer, if it is installed. It has wheels for x86-64 only."""

import functools
import importlib.util
import itertools
from typing import Any

import numpy as np

from benchmarks.timing import Call

PHILOX = "PHILOX4X32X10"
_GENERATORS = ["MT19937", "SFMT19937", "MT2203", "MCG31", "MCG59", "R250", PHILOX, "ARS5"]
_METHODS = {"standard_normal": ["ICDF", "BoxMuller", "BoxMuller2"], "poisson": ["POISNORM", "PTPE"]}
_METHODS["normal"] = _METHODS["standard_normal"]


def _generator(name: str) -> Any:
    from mkl_random import MKLRandomState

    return MKLRandomState(0, brng=name)


@functools.cache
def _random_bits(name: str) -> int:
    """In each uniform double, of which opake's and NumPy's have 53."""
    values = np.unique(_generator(name).random_sample(2**20))
    # Of so many fine values, the closest two are about 2**-40 apart.
    if (spacing := round(-np.log2(np.diff(values).min()))) < 36:
        return spacing
    used = int(np.bitwise_or.reduce((values[values >= 0.5] * 2**53).astype(np.int64)))
    return 54 - (used & -used).bit_length()


def peer(method: str, **options: object) -> dict[str, dict[str, Call]]:
    """Each generator with each of the draw's methods."""
    if importlib.util.find_spec("mkl_random") is None:
        return {}
    ways = {}
    for name, variant in itertools.product(_GENERATORS, _METHODS.get(method, [None])):
        label = ", ".join(filter(None, [name, variant, f"{_random_bits(name)} bits"]))
        chosen = {"method": variant} if variant else {}
        ways[label] = functools.partial(getattr(_generator(name), method), **options, **chosen)
    return {"mkl_random": ways}
