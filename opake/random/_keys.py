"""Making keys, and deriving keys from keys."""

import secrets
from hashlib import blake2b

from opake._checks import Integer, integer, shown
from opake._eager import eager
from opake._key import RngKey, checked_key
from opake.exceptions import ConfigurationError

MAX_SPLIT = 2**20
_EMPTY_HASHER = blake2b(digest_size=8)

#: The string tags that opake's own mechanisms fold. Do not reuse them.
RESERVED_TAGS = frozenset(
    {
        "opake.auditing.canary_selection",
        "opake.auditing.coin_flip",
        "opake.dpftrl.b_min_sep",
        "opake.dpftrl.balls_in_bins",
        "opake.dpftrl.cyclic_poisson",
        "opake.dpftrl.mf_gaussian",
        "opake.dpftrl.second_moment.first",
        "opake.dpftrl.second_moment.second",
        "opake.dpsgd.adaptive_clipping",
        "opake.dpsgd.gaussian",
        "opake.dpsgd.k_out_of_t",
        "opake.dpsgd.poisson",
        "opake.onnx.node",
        "opake.paired.first",
        "opake.paired.second",
        "opake.torch.seed",
        "opake.transformers.ignore_data_skip",
    }
)


def key(seed: Integer) -> RngKey:
    """Make the key for an integer seed, which is reduced modulo 2**64.

    >>> key(42)
    RngKey(seed=42, impl='opake_threefry_like')
    """
    return RngKey(integer(seed, "seed"))


def random_key() -> RngKey:
    """Make a key from 64 bits of the system's entropy. Store it to repeat the run."""
    return RngKey(secrets.randbits(64))


def split(rng_key: RngKey, num: Integer = 2) -> tuple[RngKey, ...]:
    """Derive `num` independent keys, at most 2**20. Key ``j`` is ``fold_in(rng_key, j)``.

    >>> weights, dropout = split(key(0))
    >>> dropout == fold_in(key(0), 1)
    True
    """
    checked_key(rng_key, "rng_key")
    count = integer(num, "num")
    if count < 1:
        raise ConfigurationError(f"num must be at least 1, not {shown(count)}")
    if count > MAX_SPLIT:
        raise ConfigurationError(
            f"num may be at most {MAX_SPLIT}, not {shown(count)}; "
            "fold_in(rng_key, j) gives key j of a split of any size"
        )
    return tuple([fold_in(rng_key, j) for j in range(count)])


@eager
def fold_in(rng_key: RngKey, *data: Integer | str) -> RngKey:
    """Derive the key that belongs to `data`: integers and strings, folded one after another.

    Integers, in [-2**127, 2**127), are for steps, ranks and workers. Fold a string tag first to
    keep one use of a key apart from every other; `RESERVED_TAGS` lists those that are taken.

    >>> root = key(42)
    >>> fold_in(root, "mylab.noise", 7) == fold_in(fold_in(root, "mylab.noise"), 7)
    True
    """
    seed = checked_key(rng_key, "rng_key").seed
    if not data:
        raise ConfigurationError("data is empty: fold_in needs at least one integer or string")
    digest = seed.to_bytes(8, "little")
    for value in data:
        hasher = _EMPTY_HASHER.copy()
        hasher.update(b"i%b\0\0\0\0\0\0\0\0|%b|" % (digest, _record(value)))
        digest = hasher.digest()
    return RngKey(int.from_bytes(digest, "little"), rng_key.impl)


def _record(value: object) -> bytes:
    if isinstance(value, str):
        try:
            return b"s" + str.encode(value)
        except UnicodeEncodeError as error:
            raise ConfigurationError(f"data holds a string with no UTF-8 form: {error}") from None
    number = value if type(value) is int else integer(value, "data that is not a string")
    try:
        return b"i" + number.to_bytes(16, "little", signed=True)
    except OverflowError:
        raise ConfigurationError(f"data must fit in 128 signed bits, not {shown(number)}") from None
