"""Pickles and copies a user's subclass as Python would: with its attributes, and no `__init__`."""

import copyreg
from typing import Any


def reduced(instance: object, base: type, argument: object, state: object) -> tuple[Any, ...]:
    """Loading calls ``base.__init__(new, argument)``, and then sets the state."""
    return copyreg._reconstructor, (type(instance), base, argument), state  # type: ignore[attr-defined]


def set_attributes(instance: object, state: Any) -> None:
    """Give an instance the attributes and slots that `object.__getstate__` saved."""
    attributes, slots = state if isinstance(state, tuple) else (state, {})
    if attributes:
        vars(instance).update(attributes)
    for name, value in slots.items():
        setattr(instance, name, value)
