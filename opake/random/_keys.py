"""Making keys, and deriving keys from keys."""

import secrets

from opake._core.checks import Integer, integer, shown
from opake._core.eager import eager
from opake._core.keys import RngKey, SecretKey, SomeKey, checked_key
from opake._core.secret_keys import SECRET_BYTES
from opake.exceptions import ConfigurationError
from opake.random._folding import fold_in

MAX_SPLIT = 2**20

#: The string tags that opake's own mechanisms fold. Do not reuse them.
RESERVED_TAGS = frozenset(
    {
        "opake.auditing.canary_selection",
        "opake.auditing.coin_flip",
        "opake.data.epoch",
        "opake.data.mixture",
        "opake.data.weighted",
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


@eager
def key(seed: Integer) -> RngKey:
    """Make the key for an integer seed, which is reduced modulo 2**64.

    Parameters
    ----------
    seed : int
        Any integer, or anything else with ``__index__`` but a bool.

    Examples
    --------
    >>> key(42)
    RngKey(seed=42, impl='opake_threefry_like')
    """
    return RngKey(integer(seed, "seed"))


@eager
def random_key() -> RngKey:
    """Make a key from 64 bits of the system's entropy. Store it to repeat the run.

    Examples
    --------
    >>> fresh = random_key()
    >>> key(fresh.seed) == fresh
    True
    """
    return RngKey(secrets.randbits(64))


@eager
def secret_key() -> SecretKey:
    """Make a key from 256 bits of the system's entropy, for values that nobody may predict.

    Examples
    --------
    >>> from opake.random import normal
    >>> secret = secret_key()
    >>> secret
    SecretKey(<hidden>)
    >>> bool((normal(secret, 3) == normal(secret, 3)).all())
    True
    """
    return SecretKey(secrets.token_bytes(SECRET_BYTES))


@eager
def split(rng_key: SomeKey, num: Integer = 2) -> tuple[SomeKey, ...]:
    """Derive `num` independent keys, at most 2**20. Key ``j`` is ``fold_in(rng_key, j)``.

    Parameters
    ----------
    rng_key : RngKey or SecretKey
        The results are of the same kind.
    num : int, default 2
        How many keys.

    Examples
    --------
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
