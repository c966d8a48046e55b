"""Counter-based random numbers: one key gives the same bits on every CPU and GPU.

`default_rng` replaces NumPy's generator, and `opake.random` has immutable keys and the draws made
from them.
"""

try:
    import opake._core.native  # noqa: F401
except ModuleNotFoundError as error:
    if error.name != "opake._core.native":
        raise
    raise ImportError(
        "opake's extension modules are not built. In the checkout, run `make build`, or "
        "`pip install -e .` in your own environment. If it is installed already, start Python in "
        "another folder."
    ) from None

# Dask looks this up in a bit generator's package, to permute.
from numpy import arange  # noqa: F401

from opake import exceptions, random
from opake._backends.cpu.threads import get_num_threads, set_num_threads
from opake._core.include import get_include
from opake._core.naming import keep_released_names, publish
from opake._introductions import tell_other_libraries
from opake._legacy import RandomState, patch_numpy
from opake._version import __version__
from opake.generator import Generator, Philox4x32, PortableGenerator, default_rng, portable_rng

__all__ = [
    "Generator",
    "Philox4x32",
    "PortableGenerator",
    "RandomState",
    "__version__",
    "default_rng",
    "exceptions",
    "get_include",
    "get_num_threads",
    "patch_numpy",
    "portable_rng",
    "random",
    "set_num_threads",
]

publish(__name__)
keep_released_names(__name__, "opake._generator", "opake._philox", "opake._threads")
tell_other_libraries()
