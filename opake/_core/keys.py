"""Keys, and the sources of words that they stand for."""

import struct
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias, TypeVar

from opake._core.checks import integer, wrong_type
from opake._core.secret_keys import SecretKey as SecretKey
from opake.exceptions import ConfigurationError, InputTypeError

DEFAULT_IMPL = "opake_threefry_like"

#: How many 64-bit words each cipher's key has, in the order of `cipher_id` in ciphers/source.h.
CIPHERS = {"philox": 1, "chacha20": 4}

_HOLDS_A_SEED = "this keeps only a 64-bit seed, in the open, which would weaken and publish the key"


class Source(NamedTuple):
    """All that a backend knows of a key."""

    cipher: str
    key_words: tuple[int, ...]

    def __repr__(self) -> str:
        # Requests and plans hold a source, and debuggers and crash reports print them.
        return f"Source({self.cipher!r}, ...)"


@dataclass(frozen=True)
class RngKey:
    """An immutable, hashable key. The same key always gives the same values.

    Attributes
    ----------
    seed : int
        The 64-bit Philox key. Any integer is reduced modulo 2**64.
    impl : str
        A label that derived keys inherit. Draws take only the default.
    """

    seed: int
    impl: str = DEFAULT_IMPL

    def __post_init__(self) -> None:
        if type(self.seed) is not int or not 0 <= self.seed < 2**64:
            object.__setattr__(self, "seed", integer(self.seed, "seed") % 2**64)
        if not isinstance(self.impl, str):
            raise wrong_type("impl", "a string", self.impl)


# Pickles name the public module, which never moves.
RngKey.__module__ = "opake.random.types"


#: Any key that can be folded and drawn from.
Key: TypeAlias = RngKey | SecretKey
#: For what derives a key of the kind that it is given.
SomeKey = TypeVar("SomeKey", bound=Key)


def checked_key(key: object, name: str) -> Key:
    if not isinstance(key, Key):
        raise wrong_type(name, "an RngKey, as made by opake.random.key(seed), or a SecretKey", key)
    return key


def source_of(key: object, name: str = "key") -> Source:
    """A key's cipher and words. This raises unless the key can be drawn from."""
    if type(key) is not RngKey and isinstance(key, SecretKey):
        return Source("chacha20", struct.unpack("<4Q", key.to_bytes()))
    return Source("philox", (seed_of(key, name),))


def seed_of(key: object, name: str = "key", reason: str = _HOLDS_A_SEED) -> int:
    """A key's 64 bits, for what can hold no more, such as torch's seeding.

    This refuses a secret key, and gives `reason` as why.
    """
    checked = key if type(key) is RngKey else checked_key(key, name)
    if isinstance(checked, SecretKey):
        raise InputTypeError(
            f"{name} cannot be a SecretKey: {reason}. Use opake.random.key(seed) for what need not "
            "be secret, and the keyed draws of opake.random for what must be"
        )
    if checked.impl != DEFAULT_IMPL:
        raise ConfigurationError(f"{name}.impl must be {DEFAULT_IMPL!r}, not {checked.impl!r}")
    return checked.seed
