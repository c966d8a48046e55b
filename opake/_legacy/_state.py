"""A Philox4x32's state in the form of an MT19937's, which is what users of `get_state` expect.

Libraries pass such a state to a real MT19937, or read seeds out of it, so its words look random.
"""

import struct
from collections.abc import Sequence
from hashlib import shake_128
from typing import Any

import numpy as np
from numpy.typing import NDArray

from opake._core.checks import integer_between, wrong_type
from opake.exceptions import ConfigurationError
from opake.generator import Generator, Philox4x32, _state
from opake.generator._arguments import as_numpy, unreadable

_WORDS = 624
#: The key, the offset, the position's block, its word in that block, and the spare normal's width.
_FIELDS = struct.Struct("<QQQHH")
_FIELD_WORDS = _FIELDS.size // 4


def as_mt19937(source: Philox4x32, is_tuple: bool) -> Any:
    state = source.state
    key, offset, position, spare = _state.from_dict(state)
    words, gauss = _words_for(_FIELDS.pack(key, offset, *divmod(position, 4), spare)), 0.0
    if has_gauss := int(spare == 64):
        twin = Philox4x32(key=0)
        twin.state = state
        gauss = Generator(twin).standard_normal()
    if is_tuple:
        return "MT19937", words, _WORDS, has_gauss, gauss
    inner = {"key": words, "pos": _WORDS}
    return {"bit_generator": "MT19937", "state": inner, "has_gauss": has_gauss, "gauss": gauss}


def as_philox(state: Any) -> Any:
    """A real MT19937's state names a stream of its own."""
    if isinstance(state, dict) and state.get("bit_generator") == "Philox4x32":
        return state
    words, place, gauss = _parts(state)
    fields = (words[:_FIELD_WORDS] ^ words[-_FIELD_WORDS:]).astype("<u4").tobytes()
    if place == _WORDS and np.array_equal(words, _words_for(fields)):
        key, offset, block, word, spare = _FIELDS.unpack(fields)
        return _state.to_dict(key, offset, 4 * block + word, spare)
    whole = words.astype("<u4").tobytes() + struct.pack("<Id", place, gauss)
    key, offset = struct.unpack("<QQ", shake_128(b"opake.RandomState.from" + whole).digest(16))
    return _state.to_dict(key, offset, 0, 0)


def _words_for(fields: bytes) -> NDArray[np.uint32]:
    mixed = shake_128(b"opake.RandomState.1" + fields).digest(4 * _WORDS)
    words = np.frombuffer(mixed, "<u4").astype(np.uint32)
    words[-_FIELD_WORDS:] = words[:_FIELD_WORDS] ^ np.frombuffer(fields, "<u4")
    return words


def _parts(state: Any) -> tuple[NDArray[np.uint32], int, float]:
    """The words, the place in them, and the spare normal or else 0."""
    if isinstance(state, dict):
        inner = state.get("state")
        if not isinstance(inner, dict) or not inner.keys() >= {"key", "pos"}:
            raise ConfigurationError("state is a dict, but not one that get_state returned")
        spare = state.get("has_gauss", 0), state.get("gauss", 0.0)
        state = state.get("bit_generator"), inner["key"], inner["pos"], *spare
    elif not isinstance(state, Sequence):
        raise wrong_type("state", "a dict or a tuple", state)
    if not isinstance(state[0], str) or state[0] != "MT19937":
        raise ConfigurationError("state must be for an MT19937, as get_state's is")
    try:
        words = np.array(as_numpy(state[1], "state"), np.uint32)
        gauss = float(state[4]) if len(state) > 3 and state[3] else 0.0
    except (TypeError, ValueError, OverflowError) as error:
        raise unreadable("state", error) from None
    if words.shape != (_WORDS,):
        raise ConfigurationError(f"state must have {_WORDS} words, not shape {words.shape}")
    return words, integer_between(state[2], "state's position", 0, _WORDS), gauss
