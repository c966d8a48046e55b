"""Compares a saved state's settings with those of what is to load it."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from opake._arrays import to_host
from opake._core.states import stored_state
from opake.exceptions import ConfigurationError


def check_settings(state: object, settings: Mapping[str, Any], owner: str) -> None:
    """A checkpoint library may have turned numbers into tensors, and tuples into lists."""
    for name, own in settings.items():
        stored = stored_state(state, name)[name]
        if not np.array_equal(to_host(stored, f"state[{name!r}]"), own):
            raise ConfigurationError(f"state has {name} {stored!r}, but this {owner} has {own!r}")
