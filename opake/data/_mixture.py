"""Several sources, each with a steady share of the positions (docs/spec/data.md)."""

import itertools
from collections.abc import Iterator, Mapping, Sequence, Sized
from typing import Any

import numpy as np
from numpy.typing import NDArray

from opake._arrays import to_host
from opake._checkpoints import stored_state
from opake._core.checks import MAX_ELEMENTS, Integer, data_size, integer_between, wrong_type
from opake._core.eager import eager
from opake._core.keys import Key, SecretKey
from opake._planning.operands import real_array
from opake.data._base import Indices, Sampler
from opake.exceptions import ConfigurationError
from opake.random import bits, fold_in, permutation
from opake.random._permutation import LARGEST_SORTED
from opake.random._sorted_orders import check_sortable
from opake.random._weights import scaled


class MixtureSampler(Sampler):
    """Mixes sources by weight, and yields indices into their ``ConcatDataset``.

    Each position picks a source, and takes that source's next item. A source goes through one
    shuffle after another, from epoch to epoch too, so nothing repeats before it is used up. In
    every prefix, a source's count is within ``ceil(log2(len(sources)))`` of its share.

    Parameters
    ----------
    sources : list of data sets, or of their lengths
        Only the lengths are read, once.
    weights : array with one axis
        Each source's share of the positions, whatever its length. They need not sum to 1.
    num_samples : int
        The length of an epoch, over all ranks together.
    key : RngKey or SecretKey
        The same on every rank. A secret key's shuffles take memory in proportion to the data.
    rank, world_size, drop_last, pad, with_epoch : optional
        As for `EpochSampler`.

    Examples
    --------
    >>> from opake.random import key
    >>> indices = list(MixtureSampler([range(1000), range(5)], [3, 1], 20, key=key(0)))
    >>> sorted(index for index in indices if index >= 1000)
    [1000, 1001, 1002, 1003, 1004]
    """

    @eager
    def __init__(
        self,
        sources: Sequence[Sized | Integer],
        weights: Any,
        num_samples: Integer,
        *,
        key: Key,
        rank: Integer = 0,
        world_size: Integer = 1,
        drop_last: bool = False,
        pad: bool = True,
        with_epoch: bool = False,
    ) -> None:
        size = integer_between(num_samples, "num_samples", 1, MAX_ELEMENTS)
        super().__init__(size, key, rank, world_size, drop_last, pad, with_epoch)
        if not isinstance(sources, list | tuple) and getattr(sources, "ndim", 0) != 1:
            raise wrong_type("sources", "a list of data sets or of their lengths", sources)
        self._lengths = [_length(each, f"sources[{n}]") for n, each in enumerate(sources)]
        self._firsts = [0, *itertools.accumulate(self._lengths)]
        integer_between(self._firsts[-1], "the sources' total length", 1, 2**63 - 1)
        check_sortable(key, max(self._lengths), "each source's length")
        if len(scaled(*real_array(weights, "weights"))) != len(self._lengths):
            raise ConfigurationError(
                f"weights must have one entry for each of {len(sources)} sources"
            )
        self._weights: list[float] = to_host(weights, "weights").astype(float).tolist()
        # Every float is a whole number of its least power of two, so the shares are exact.
        ratios = {n: each.as_integer_ratio() for n, each in enumerate(self._weights) if each}
        unit = max(denominator for _, denominator in ratios.values())
        self._shares = {n: top * (unit // bottom) for n, (top, bottom) in ratios.items()}
        self._last_epoch = 2**63 // size - 1

    def _settings(self) -> dict[str, Any]:
        sources = {
            "lengths": list(self._lengths),
            "weights": [each.hex() for each in self._weights],
        }
        return {"mechanism": "mixture", "num_samples": self._size} | sources

    def _rebuild(self, stored: Mapping[str, Any], **common: Any) -> None:
        stored = stored_state(stored, "lengths", "weights", "num_samples")
        weights = list(map(float.fromhex, stored["weights"]))
        MixtureSampler.__init__(self, stored["lengths"], weights, stored["num_samples"], **common)

    def _least_at_once(self) -> int:
        return max(self._lengths) if isinstance(self._key, SecretKey) else 1

    def _indices_at(self, key: Key, epoch: int, places: range) -> Indices:
        own, indices = fold_in(key, "opake.data.mixture"), np.empty(len(places), np.int64)
        turns = epoch * self._size + np.arange(places.start, places.stop, places.step)
        for source, rows, counts in self._dealt(own, [*self._shares], np.arange(len(turns)), turns):
            items = _items(fold_in(own, "source", source), self._lengths[source], counts)
            indices[rows] = self._firsts[source] + items
        return indices

    def _dealt(
        self, key: Key, sources: list[int], rows: Indices, turns: Indices
    ) -> Iterator[tuple[int, Indices, Indices]]:
        """Each source, the rows that fall to it, and how many items it gave before each.

        `turns` says how many positions fell to any of these sources before each row.
        """
        if len(sources) == 1:
            yield sources[0], rows, turns
            return
        halves = sources[: len(sources) // 2], sources[len(sources) // 2 :]
        split = fold_in(key, "split", halves[1][0])
        light, heavy = sorted(halves, key=self._share_of)
        is_light, counts = _split(split, turns, self._share_of(light), self._share_of(sources))
        for half, taken in (light, is_light), (heavy, ~is_light):
            if taken.any():
                yield from self._dealt(key, half, rows[taken], counts[taken])

    def _share_of(self, sources: list[int]) -> int:
        return sum(map(self._shares.__getitem__, sources))


def _length(source: Any, name: str) -> int:
    if isinstance(source, str | bytes):
        raise wrong_type(name, "a data set or its length", source)
    if isinstance(source, Sized) and getattr(source, "ndim", None) != 0:
        return data_size(source, name)
    return integer_between(source, name, 1, MAX_ELEMENTS)


def _split(key: Key, turns: Indices, light: int, total: int) -> tuple[NDArray[np.bool], Indices]:
    """Which turns go to the lighter half, and how many earlier ones went to each turn's own half.

    The turns are cut into stretches, and a random one of each goes there. A fixed place would fall
    in step with the ranks, so that one rank had all of a source.
    """
    stretches = turns.astype(object) * light // total  # The products pass 64 bits.
    starts, ends = -(-stretches * total // light), -(-(stretches + 1) * total // light)
    earlier = stretches.astype(np.int64)
    words = bits(key, (), dtype="uint64", offset=earlier).astype(object)
    chosen = starts + (words * (ends - starts) >> 64)
    is_light = turns == chosen
    return is_light, np.where(is_light, earlier, turns - earlier - (turns > chosen))


def _items(key: Key, length: int, counts: Indices) -> Indices:
    """A source's items, after it has given so many. The counts rise."""
    rounds, places = np.divmod(counts, length)
    distinct, firsts, numbers = np.unique(rounds, return_index=True, return_inverse=True)
    if length <= LARGEST_SORTED:
        items: Indices = permutation(key, length, offset=distinct)[numbers, places]
        return items
    parts = zip(distinct.tolist(), np.split(places, firsts[1:]), strict=True)
    return np.concatenate([permutation(key, length, offset=n, region=part) for n, part in parts])
