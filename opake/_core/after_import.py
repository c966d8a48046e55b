"""Acts on a module once somebody imports it. `opake.run` loads this file by its path."""

import importlib.util
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


def after_import(name: str, action: Callable[[ModuleType], object]) -> None:
    if _is_loaded(name):
        action(sys.modules[name])
    else:
        sys.meta_path = [_Watcher(name, action), *sys.meta_path]


def _is_loaded(name: str) -> bool:
    """A module is in `sys.modules` while it runs, and what it imports may be what asks here."""
    spec = getattr(sys.modules.get(name), "__spec__", None)
    return name in sys.modules and not getattr(spec, "_initializing", False)


class _Watcher:
    """An import hook that loads one module in the usual way, and then removes itself."""

    def __init__(self, name: str, action: Callable[[ModuleType], object]) -> None:
        self._name, self._action, self._is_searching = name, action, False

    def find_spec(self, name: str, *_: Any, **__: Any) -> ModuleSpec | None:
        if _is_loaded(self._name):  # It was already running when the hook was made.
            self._act(sys.modules[self._name])
        if name != self._name or self._is_searching:
            return None
        self._is_searching = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._is_searching = False
        if spec is not None:
            self._act_after(spec.loader)
        return spec

    def _act_after(self, loader: Any) -> None:
        """A caller may only ask whether the module exists, so the hook stays until it loads."""
        execute = loader.exec_module

        def execute_and_act(module: ModuleType) -> None:
            execute(module)
            if module.__name__ == self._name:
                self._act(module)

        loader.exec_module = execute_and_act

    def _act(self, module: ModuleType) -> None:
        if self in sys.meta_path:
            # Another thread may be going through the list, so it is replaced and not changed.
            sys.meta_path = [each for each in sys.meta_path if each is not self]
            self._action(module)
