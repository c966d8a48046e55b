"""Tells ``torch.load`` that keys are safe to unpickle, whichever library is imported first."""

import importlib.util
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from opake._core.keys import RngKey, SecretKey

_MODULE = "torch.serialization"


def allow_keys_in_checkpoints() -> None:
    if _MODULE in sys.modules:
        _allow(sys.modules[_MODULE])
    else:  # Importing torch here would cost every other user seconds.
        sys.meta_path.insert(0, _Watcher())


def _allow(serialization: ModuleType) -> None:
    serialization.add_safe_globals([RngKey, SecretKey])


class _Watcher:
    """An import hook that loads one module in the usual way, and then removes itself."""

    def find_spec(self, name: str, *_: Any, **__: Any) -> ModuleSpec | None:
        if name != _MODULE:
            return None
        # Another thread may be going through the list, so it is replaced and not changed.
        sys.meta_path = [each for each in sys.meta_path if each is not self]
        spec: Any = importlib.util.find_spec(name)
        execute = spec.loader.exec_module

        def execute_and_allow(module: ModuleType) -> None:
            execute(module)
            if module.__name__ == _MODULE:
                _allow(module)

        spec.loader.exec_module = execute_and_allow
        found: ModuleSpec = spec
        return found
