"""Keys, and the sources of words that they stand for."""

from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from opake._core.checks import integer, wrong_type
from opake.exceptions import ConfigurationError

DEFAULT_IMPL = "opake_threefry_like"

#: How many 64-bit words each cipher's key has, in the order of `cipher_id` in ciphers/source.h.
CIPHERS = {"philox": 1}


class Source(NamedTuple):
    """All that a backend knows of a key."""

    cipher: str
    key_words: tuple[int, ...]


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
Key: TypeAlias = RngKey


def checked_key(key: object, name: str) -> RngKey:
    if not isinstance(key, RngKey):
        raise wrong_type(name, "an RngKey, as made by opake.random.key(seed)", key)
    return key


def source_of(key: object, name: str = "key") -> Source:
    """This raises unless the key can be drawn from."""
    return Source("philox", (seed_of(key, name),))


def seed_of(key: object, name: str = "key") -> int:
    """For what can hold only 64 bits of key, such as torch's seeding. Others take `source_of`."""
    checked = key if type(key) is RngKey else checked_key(key, name)
    if checked.impl != DEFAULT_IMPL:
        raise ConfigurationError(f"{name}.impl must be {DEFAULT_IMPL!r}, not {checked.impl!r}")
    return checked.seed
