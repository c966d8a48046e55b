"""A secret key's permutation: the order that sorts its 64-bit words (docs/spec/secret-keys.md)."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from opake._backends.cpu import sampling
from opake._core.keys import Key, SecretKey
from opake.exceptions import ConfigurationError
from opake.random._draws import bits

#: Far beyond this, words would often tie, and ties go to the lower index.
_MOST_SORTED = 2**32

_PIECE = 2**16
_WORTH_SELECTING = 2**14


def check_sortable(key: Key, n: int, name: str) -> None:
    if isinstance(key, SecretKey) and n > _MOST_SORTED:
        raise ConfigurationError(
            f"{name} may be at most 2**32 under a SecretKey, whose permutations are sorted, not {n}"
        )


def sorted_order(
    key: Key, n: int, offset: int, positions: range | NDArray[np.int64], out: NDArray[np.int64]
) -> None:
    """Write some positions of the order. A few of them need neither a whole sort nor its memory."""
    if n >= _WORTH_SELECTING and 16 * len(positions) <= n:
        out[:] = _selected(key, n, offset, positions)
        return
    order = stable_order(bits(key, n, dtype="uint64", offset=offset))
    if isinstance(positions, range):
        out[:] = order[positions.start :: positions.step][: len(positions)]
    else:
        out[:] = order[positions]


def stable_order(words: NDArray[np.uint64]) -> NDArray[np.int64]:
    """A stable argsort, several times as fast as NumPy's where the words' top bits seldom tie."""
    index_mask = np.uint64((1 << (len(words) - 1).bit_length()) - 1)
    packed, spare = words & ~index_mask, np.arange(len(words), dtype=np.uint64)
    packed |= spare
    sampling.sort_words(packed, spare)
    ties = np.flatnonzero(np.bitwise_xor(packed[1:], packed[:-1], out=spare[1:]) <= index_mask)
    packed &= index_mask
    order = packed.view(np.int64)
    if ties.size:
        places = np.union1d(ties, ties + 1)
        tied = order[places]
        order[places] = tied[np.argsort(words[tied], kind="stable")]
    return order


def _selected(
    key: Key, n: int, offset: int, positions: range | NDArray[np.int64]
) -> NDArray[np.int64]:
    """Count the words by their top bits, and then sort only the buckets that hold a position."""
    runs = len(positions)
    if isinstance(positions, range):
        runs = 1 if abs(positions.step) == 1 else runs
        positions = np.arange(positions.start, positions.stop, positions.step)
    # This balances the number of buckets against the words that the wanted ones hold.
    shift = 64 - (n * runs).bit_length() // 2
    counts = np.zeros(1 << 64 - shift, np.uint32)
    for _, words in _pieces(key, n, offset):
        sampling.count_buckets(words, shift, counts)

    buckets = np.searchsorted(np.cumsum(counts, dtype=np.int64), positions, side="right")
    wanted = np.zeros(len(counts), np.uint8)
    wanted[buckets] = 1
    kept, indices = [], []
    room = np.empty(_PIECE, np.int64)
    for start, words in _pieces(key, n, offset):
        places = room[: sampling.find_in_buckets(words, shift, wanted, room)]
        kept.append(words[places])
        indices.append(places + start)

    counts[buckets] = 0
    ranks = positions - np.cumsum(counts, dtype=np.int64)[buckets]
    selected: NDArray[np.int64] = np.concatenate(indices)[stable_order(np.concatenate(kept))[ranks]]
    return selected


def _pieces(key: Key, n: int, offset: int) -> Iterator[tuple[int, NDArray[np.uint64]]]:
    """The words and where they start, in one buffer that stays in the cache."""
    room = np.empty(_PIECE, np.uint64)
    for start in range(0, n, _PIECE):
        region = slice(start, start + _PIECE)
        yield start, bits(key, n, offset=offset, region=region, out=room[: n - start])
