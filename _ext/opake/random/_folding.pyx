"""Key derivation (docs/spec/words.md). Compiled, since a training step may fold once for each draw."""

from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from hashlib import blake2b

from opake._core.checks import integer
from opake._core.keys import RngKey, SecretKey, checked_key
from opake.exceptions import ConfigurationError

cdef object new_hasher = blake2b(digest_size=8).copy
cdef object set_secret = SecretKey._secret.__set__


def fold_in(rng_key, *data):
    """fold_in(rng_key, *data)

    Derive the key that belongs to `data`: integers and strings, folded one after another.

    Integers, of any size, are for steps, ranks, workers and ids. Fold a string tag first to
    keep one use of a key apart from every other; `RESERVED_TAGS` lists those that are taken.
    A `SecretKey` gives a `SecretKey`, which reveals neither its parent nor its siblings.

    Parameters
    ----------
    rng_key : RngKey or SecretKey
        The key to derive from.
    *data : int or str
        At least one. The integer 1 and the string "1" give different keys.

    Examples
    --------
    >>> from opake.random import key
    >>> fold_in(key(42), "mylab.noise", 7) == fold_in(fold_in(key(42), "mylab.noise"), 7)
    True
    """
    if type(rng_key) is not RngKey:
        checked_key(rng_key, "rng_key")
    if not data:
        raise ConfigurationError("data is empty: fold_in needs at least one integer or string")
    if type(rng_key) is not RngKey and isinstance(rng_key, SecretKey):
        return fold_secret(rng_key._secret, data)
    cdef uint64_t seed = rng_key.seed
    cdef bytes digest
    for value in data:
        hasher = new_hasher()
        hasher.update(b"".join((b"i", (<char *>&seed)[:8], b"\0\0\0\0\0\0\0\0|", record(value), b"|")))
        digest = hasher.digest()
        memcpy(&seed, <char *>digest, 8)
    # Both fields are known to be good, and the checked constructor costs more than the hash.
    folded = object.__new__(RngKey)
    fields = folded.__dict__
    fields["seed"], fields["impl"] = seed, rng_key.impl
    return folded


cdef fold_secret(bytes secret, tuple data):
    for value in data:
        secret = blake2b(record(value) + b"|", digest_size=32, key=secret).digest()
    folded = object.__new__(SecretKey)
    set_secret(folded, secret)
    return folded


cdef bytes record(value):
    if isinstance(value, str):
        try:
            return b"s" + str.encode(value)
        except UnicodeEncodeError as error:
            raise ConfigurationError(f"data holds a string with no UTF-8 form: {error}") from None
    number = value if type(value) is int else integer(value, "data that is not a string")
    try:
        return b"i" + number.to_bytes(16, "little", signed=True)
    except OverflowError:
        return b"l" + number.to_bytes(number.bit_length() // 8 + 1, "little", signed=True)
