"""Compares a saved state's settings with those of what is to load it."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from opake._arrays import to_host
from opake._core.states import stored_state
from opake.exceptions import ConfigurationError


def check_settings(state: object, settings: Mapping[str, Any], owner: str) -> None:
    """For a saved state, whose version comes first."""
    check_same_settings(stored_state(state), settings, owner)


def check_same_settings(stored: Mapping[str, Any], settings: Mapping[str, Any], owner: str) -> None:
    """A checkpoint library may have turned numbers into tensors, and tuples into lists."""
    for name, own in settings.items():
        if name not in stored:
            raise ConfigurationError(f"state lacks {name}")
        if not np.array_equal(to_host(stored[name], f"state[{name!r}]"), own):
            raise ConfigurationError(
                f"state has {name} {stored[name]!r}, but this {owner} has {own!r}"
            )
