"""Imports optional packages on first use."""

import importlib
from types import ModuleType

from opake.exceptions import MissingDependencyError


def require(module: str, extra: str) -> ModuleType:
    """Import `module`, or name the extra that provides it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise MissingDependencyError(
            f"this feature needs {module}, which did not import ({error}). Install the `{extra}` "
            f'extra: in opake\'s checkout, run `pip install ".[{extra}]"`.',
            name=error.name,
        ) from error
