"""Reads and writes the saved states of samplers and noise."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from opake._arrays import to_host
from opake._core.checks import integer, integer_between, shown, wrong_type
from opake._core.keys import Key, RngKey, SecretKey
from opake._core.secret_keys import secret_from_text, secret_text
from opake.exceptions import ConfigurationError

STATE_VERSION = 1


def step_number(value: object, name: str) -> int:
    return integer_between(value, name, 0, 2**63 - 1)


def stored_state(state: object, *fields: str, newest: int = STATE_VERSION) -> Mapping[str, Any]:
    """A state in a known format, with all of `fields`."""
    if not isinstance(state, Mapping):
        raise wrong_type("state", "a dict", state)
    version = integer(state.get("version", STATE_VERSION), "state['version']")
    if not 1 <= version <= newest:
        raise ConfigurationError(
            f"state has version {shown(version)}, but this opake reads up to version {newest}"
        )
    missing = [field for field in ("version", *fields) if field not in state]
    if missing:
        raise ConfigurationError(f"state lacks {', '.join(missing)}")
    return state


def key_fields(key: Key) -> dict[str, Any]:
    """A key as the entries of a state: text, which no JSON library can round."""
    return {"key": secret_text(key) if isinstance(key, SecretKey) else f"philox:{key.seed:016x}"}


def stored_key(state: Mapping[str, Any]) -> Key:
    """The key in a saved state. No error repeats its text, which may be a secret."""
    if secret := secret_from_text(state.get("key")):
        return secret
    if "seed" in state:
        # The first formats held an integer. One that became a float must not be another key.
        return RngKey(integer_between(state["seed"], "state['seed']", 0, 2**64 - 1))
    if "key" not in state:
        raise ConfigurationError("state lacks seed or key")
    text = state["key"]
    if isinstance(text, str) and (found := re.fullmatch("philox:([0-9a-f]{16})", text)):
        return RngKey(int(found[1], 16))
    raise ConfigurationError("state['key'] is not the text that state_dict wrote")


def check_settings(state: object, settings: Mapping[str, Any], owner: str) -> None:
    """Refuse a state of another version, or one that was saved under other settings."""
    check_same_settings(stored_state(state), settings, owner)


def check_same_settings(stored: Mapping[str, Any], settings: Mapping[str, Any], owner: str) -> None:
    """Compare settings by value, since a checkpoint may hold numbers as tensors or lists."""
    for name, own in settings.items():
        if name not in stored:
            raise ConfigurationError(f"state lacks {name}")
        if not np.array_equal(to_host(stored[name], f"state[{name!r}]"), own):
            raise ConfigurationError(
                f"state has {name} {stored[name]!r}, but this {owner} has {own!r}"
            )
