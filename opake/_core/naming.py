"""Pickles name an object's module, so each public one gets a module that never moves."""

import sys


def publish(module_name: str) -> None:
    """Make a module the home of the functions in its ``__all__`` that come from private ones."""
    module = sys.modules[module_name]
    for name in module.__all__:
        member = getattr(module, name)
        if callable(member) and "._" in member.__module__:
            member.__module__ = module_name


def keep_released_names(module_name: str, *released: str) -> None:
    """Let pickles that name these modules find their objects in a public one."""
    sys.modules.update(dict.fromkeys(released, sys.modules[module_name]))
