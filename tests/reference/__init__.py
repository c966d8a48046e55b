"""The specification in plain NumPy. It shares no code with opake, and reads its coefficients.

Each draw takes a seed, offsets and element indices that broadcast together. bfloat16 results are
held in float32. A seed of 32 bytes is a secret key. The draws of every module here are gathered
under this package's name.
"""

import importlib
import pkgutil

from tests.reference.stream import *  # noqa: F403

for _module in pkgutil.iter_modules(__path__):  # noqa: F405
    _loaded = importlib.import_module(f"{__name__}.{_module.name}")
    globals().update(getattr(_loaded, "DRAWS", {}))
