"""Every distribution. A module here defines one, or a family; one that starts with `_` helps them.

The build runs these formulas before any extension module exists, so they import none.
"""

import importlib
import pkgutil

from opake._core.distribution import Distribution

_MODULES = [
    importlib.import_module(f"{__name__}.{module.name}")
    for module in pkgutil.iter_modules(__path__)
    if not module.name.startswith("_")
]

DISTRIBUTIONS = {
    value.name: value
    for module in _MODULES
    for value in vars(module).values()
    if isinstance(value, Distribution)
}

PUBLIC = {name: each for name, each in DISTRIBUTIONS.items() if each.public}
