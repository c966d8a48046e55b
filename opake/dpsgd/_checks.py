"""Checks that the noise and the sampler share."""

from collections.abc import Mapping
from typing import Any

from opake._core.checks import integer, integer_between, shown, wrong_type
from opake._core.keys import RngKey
from opake._core.views import View
from opake._planning.operands import real_operand
from opake.exceptions import ConfigurationError

STATE_VERSION = 1


def real_number(value: object, name: str) -> float:
    number = real_operand(value, name)
    if isinstance(number, View):
        raise wrong_type(name, "a single number", value)
    return number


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


def key_fields(key: RngKey) -> dict[str, int]:
    """A key as the entries of a state. `stored_key` reads them."""
    return {"seed": key.seed}


def stored_key(state: Mapping[str, Any]) -> RngKey:
    # A seed that passed through a float, or was cut short, must not become another key.
    return RngKey(integer_between(state["seed"], "state['seed']", 0, 2**64 - 1))
