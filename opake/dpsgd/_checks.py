"""Checks that the noise and the sampler share."""

from collections.abc import Mapping
from typing import Any

from opake._checks import integer, integer_between, shown, wrong_type
from opake.exceptions import ConfigurationError
from opake.random._parameters import reals

STATE_VERSION = 1


def real_number(value: object, name: str) -> float:
    number = reals(value, name)
    if number.ndim:
        raise wrong_type(name, "a single number", value)
    return float(number)


def step_number(value: object, name: str) -> int:
    return integer_between(value, name, 0, 2**63 - 1)


def stored_state(state: object, *fields: str) -> Mapping[str, Any]:
    """A state in the current format, with all of `fields`."""
    if not isinstance(state, Mapping):
        raise wrong_type("state", "a dict", state)
    version = integer(state.get("version", STATE_VERSION), "state['version']")
    if version != STATE_VERSION:
        raise ConfigurationError(
            f"state has version {shown(version)}, but this opake reads version {STATE_VERSION}"
        )
    missing = [field for field in ("version", *fields) if field not in state]
    if missing:
        raise ConfigurationError(f"state lacks {', '.join(missing)}")
    return state


def stored_seed(state: Mapping[str, Any]) -> int:
    # A seed that passed through a float, or was cut short, must not become another key.
    return integer_between(state["seed"], "state['seed']", 0, 2**64 - 1)
