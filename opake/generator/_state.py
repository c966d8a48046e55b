"""Philox4x32's seeding, and the format of its `state`."""

import re
from decimal import Decimal
from typing import Any

from numpy.random import SeedSequence
from numpy.random.bit_generator import ISeedSequence

from opake._arrays import check_memory
from opake._core.checks import integer_between, wrong_type
from opake.exceptions import ConfigurationError, InputTypeError

_NAME = "Philox4x32"
_VERSION = 1
_LIMITS = {"key": 2**64, "offset": 2**64, "position": 2**66}
# "opak" in ASCII. It keeps the children of key n apart from those of SeedSequence(n).
_SPAWN_TAG = 0x6F70616B


def seed_sequence(seed: Any) -> ISeedSequence:
    if isinstance(seed, ISeedSequence):
        return seed
    check_memory(seed, "seed")
    try:
        return SeedSequence(seed)
    except TypeError as error:
        raise InputTypeError(f"seed: {error}") from None
    except ValueError as error:
        raise ConfigurationError(f"seed: {error}") from None


def derived_seed_sequence(key: int, offset: int) -> SeedSequence:
    """What `spawn` uses when no SeedSequence names the stream."""
    return SeedSequence(_SPAWN_TAG << 128 | offset << 64 | key)


def child_of(parent: SeedSequence, number: int) -> SeedSequence:
    spawn_key = (*parent.spawn_key, number)
    return type(parent)(parent.entropy, spawn_key=spawn_key, pool_size=parent.pool_size)


def to_dict(key: int, offset: int, position: int, spare_normal: int) -> dict[str, Any]:
    state = {
        "bit_generator": _NAME,
        "version": _VERSION,
        "state": {"key": key, "offset": offset, "position": position},
        "spare_normal": spare_normal,
    }
    if max(key, offset, position) > 2**53:  # Many JSON libraries would round these to doubles.
        state["exact"] = f"{key:x}:{offset:x}:{position:x}"
    return state


def _unrounded(fields: dict[str, Any], text: object) -> dict[str, Any]:
    """Puts back each number that went through a double. One that was edited stays as it is."""
    found = isinstance(text, str) and re.fullmatch(":".join(["([0-9a-f]{1,17})"] * 3), text)
    restored = dict(fields)
    for name, digits in zip(_LIMITS, found.groups() if found else (), strict=False):
        exact = int(digits, 16)
        # JavaScript writes a double's shortest digits, and pads them with zeros.
        roundings = float(exact), int(Decimal(repr(float(exact))))
        if type(fields[name]) in (int, float) and fields[name] in roundings:
            restored[name] = exact
    return restored


def from_dict(state: object) -> tuple[int, int, int, int]:
    """The arguments of `to_dict`. Other entries, such as RandomState's, are ignored."""
    if not isinstance(state, dict):
        raise wrong_type("state", "a dict", state)
    if not _holds(state, "bit_generator", _NAME):
        raise ConfigurationError(f"state must be for a {_NAME} generator")
    if "version" in state and not _holds(state, "version", _VERSION):
        raise ConfigurationError(f"state['version'] must be {_VERSION}; is it from a newer opake?")
    fields = state.get("state")
    if not isinstance(fields, dict) or not fields.keys() >= _LIMITS.keys():
        raise ConfigurationError("state['state'] must be a dict of key, offset and position")
    fields = _unrounded(fields, state.get("exact"))
    key, offset, position = [
        integer_between(fields[name], f"state's {name}", 0, limit - 1)
        for name, limit in _LIMITS.items()
    ]
    spare = integer_between(state.get("spare_normal", 0), "state['spare_normal']", 0, 64)
    if spare not in (0, 32, 64) or (spare and position % (spare // 16)):
        raise ConfigurationError(
            "state['spare_normal'] must be 0, or 32 or 64 at the end of such a pair of normals"
        )
    return key, offset, position, spare


def _holds(state: dict[Any, Any], name: str, expected: object) -> bool:
    return isinstance(state.get(name), type(expected)) and state[name] == expected
