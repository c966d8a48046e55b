"""Secret keys, and the only forms in which one leaves its object (docs/spec/secret-keys.md)."""

import hmac
import re
from hashlib import blake2b
from typing import Any, NoReturn, final

from opake._core.checks import wrong_type
from opake.exceptions import ConfigurationError

SECRET_BYTES = 32
_PICKLE_VERSION = 1


@final
class SecretKey:
    """An immutable 256-bit key, whose draws come from ChaCha20 and cannot be predicted without it.

    `secret_key` makes a new one. It folds, splits and draws like an `RngKey`, but has no `seed`,
    and nothing prints it. `to_bytes`, pickles and saved states do hold it, so guard those.

    Parameters
    ----------
    data : bytes
        As for `from_bytes`.

    Examples
    --------
    >>> from opake.random import secret_key
    >>> secret = secret_key()
    >>> SecretKey.from_bytes(secret.to_bytes()) == secret
    True
    """

    __slots__ = ("_secret",)
    _secret: bytes

    def __init__(self, data: bytes | bytearray | memoryview) -> None:
        if not isinstance(data, bytes | bytearray | memoryview):
            raise wrong_type("data", f"{SECRET_BYTES} bytes", data)
        size = memoryview(data).nbytes
        if size != SECRET_BYTES:
            raise ConfigurationError(f"data must be {SECRET_BYTES} bytes, not {size}")
        object.__setattr__(self, "_secret", memoryview(data).tobytes())

    @classmethod
    def from_bytes(cls, data: bytes | bytearray | memoryview) -> "SecretKey":
        """Rebuild a key.

        Parameters
        ----------
        data : bytes
            32 bytes, from `to_bytes` or a source of cryptographic randomness. A password or a
            padded seed makes a key that can be guessed.

        Examples
        --------
        >>> import os
        >>> SecretKey.from_bytes(os.urandom(32))
        SecretKey(<hidden>)
        """
        return cls(data)

    def to_bytes(self) -> bytes:
        """The key's 32 bytes. Whoever has them can repeat every draw.

        Examples
        --------
        >>> from opake.random import secret_key
        >>> secret = secret_key()
        >>> SecretKey.from_bytes(secret.to_bytes()) == secret
        True
        """
        return self._secret

    def __repr__(self) -> str:
        return "SecretKey(<hidden>)"

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, SecretKey):
            return NotImplemented
        return hmac.compare_digest(self._secret, other._secret)

    def __hash__(self) -> int:
        return int(_fingerprint(self)[:15], 16)

    def __dask_tokenize__(self) -> tuple[str, str]:
        """Dask would otherwise name tasks by a fast hash of the pickle."""
        return "opake.SecretKey", _fingerprint(self)

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError("a SecretKey cannot be changed")

    def __delattr__(self, name: str) -> NoReturn:
        raise AttributeError("a SecretKey cannot be changed")

    def __getstate__(self) -> dict[str, Any]:
        return {"version": _PICKLE_VERSION, "key": secret_text(self)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state.get("version") != _PICKLE_VERSION:
            raise ConfigurationError(
                f"this opake reads only version {_PICKLE_VERSION} of a pickled SecretKey"
            )
        stored = secret_from_text(state.get("key"))
        if stored is None:
            raise ConfigurationError("the pickled SecretKey is damaged")
        object.__setattr__(self, "_secret", stored._secret)


# Pickles name the public module, which never moves.
SecretKey.__module__ = "opake.random.types"


def _fingerprint(key: SecretKey) -> str:
    """One way, and apart from every folded key, since no value's record starts with `f`."""
    return blake2b(b"fingerprint", digest_size=16, key=key.to_bytes()).hexdigest()


def secret_text(key: SecretKey) -> str:
    return f"chacha20:{key.to_bytes().hex()}"


def secret_from_text(text: object) -> SecretKey | None:
    """None unless `secret_text` wrote it."""
    found = re.fullmatch("chacha20:([0-9a-f]{64})", text) if isinstance(text, str) else None
    return SecretKey(bytes.fromhex(found[1])) if found else None
