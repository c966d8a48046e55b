"""The loader that Opacus is given, and the one that the trainer gets back."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from opacus.data_loader import CollateFnWithEmpty
from opacus.utils.uniform_sampler import UniformWithReplacementSampler
from torch.utils import data

from opake.dpsgd._opacus.batches import Batches
from opake.exceptions import ConfigurationError

_SETTINGS = (
    "collate_fn",
    "generator",
    "multiprocessing_context",
    "num_workers",
    "persistent_workers",
    "pin_memory",
    "prefetch_factor",
    "timeout",
    "worker_init_fn",
)


def _settings(loader: Any) -> dict[str, Any]:
    return {name: getattr(loader, name) for name in _SETTINGS}


def over_its_rows(loader: Any) -> Any:
    """Opacus ignores a loader's sampler, so the rows that it leaves out must leave the data set."""
    if isinstance(loader.dataset, data.IterableDataset):
        raise ConfigurationError("data_loader has an IterableDataset, which cannot be sampled")
    size = len(loader.dataset)
    rows = _rows(loader.batch_sampler or [], size)
    if len(rows) == size:
        return loader
    subset = data.Subset(loader.dataset, rows)
    return data.DataLoader(subset, batch_sampler=[[]] * len(loader), **_settings(loader))


def _rows(batch_sampler: Any, size: int) -> Sequence[int]:
    sampler: Any = batch_sampler.sampler if type(batch_sampler) is data.BatchSampler else None
    if isinstance(batch_sampler, UniformWithReplacementSampler):
        return range(size)
    if type(sampler) is data.DistributedSampler:
        return range(len(sampler.dataset))  # type: ignore[arg-type]
    if type(sampler) in (data.RandomSampler, data.SequentialSampler):
        return range(len(sampler.data_source))
    listed = sampler.indices if type(sampler) is data.SubsetRandomSampler else sampler
    if hasattr(listed, "__getitem__"):
        rows = sorted(map(int, listed))
        if rows and 0 <= rows[0] <= rows[-1] < size and len(set(rows)) == len(rows):
            return rows
    else:
        drawn = itertools.chain.from_iterable(batch_sampler) if sampler is None else sampler
        if sorted(map(int, itertools.islice(drawn, size + 1))) == [*range(size)]:
            return range(size)
    raise ConfigurationError(
        "data_loader has a sampler that leaves out or repeats rows, which Poisson sampling would "
        "not. Pass a loader with a batch_size, over a Subset of the rows to train on"
    )


class _Collate(CollateFnWithEmpty):  # type: ignore[misc]
    """Opacus's can empty only tensors."""

    def _make_empty_batch(self, sample: Any) -> Any:
        if isinstance(sample, np.ndarray):
            return sample[:0]
        if isinstance(sample, list | tuple) and len(sample) == 1 and np.isscalar(sample[0]):
            return sample[:0]  # This is the column of one example's strings or numbers.
        if isinstance(sample, tuple) and hasattr(sample, "_fields"):
            return type(sample)(*map(self._make_empty_batch, sample))
        return None if sample is None else super()._make_empty_batch(sample)


class KeyedLoader(data.DataLoader[Any]):
    """Opacus's loader, over the run's batches."""

    def __init__(self, batches: Batches, like: Any) -> None:
        given = like.collate_fn
        collate = _Collate(given.wrapped_collator_fn, given.batch_first, given.rand_on_empty)
        collate([like.dataset[0]])  # An empty batch takes the form of the first that it sees.
        settings = _settings(like) | {"collate_fn": collate}
        super().__init__(like.dataset, batch_sampler=batches, **settings)
        self._batches, self.sample_rate = batches, batches.sample_rate

    @property
    def epoch(self) -> int:
        """How many epochs are finished."""
        return self._batches.epoch

    def __iter__(self) -> Iterator[Any]:  # type: ignore[override]
        batches = self._batches
        with batches.loop() as loop:
            while wanted := batches.rest_of(loop):
                fetched = self._fetching(wanted)
                for batch in fetched:
                    if next(fetched.numbers) == batches.next_free():  # Or another loop has had it.
                        yield from (batch for _ in batches.handing_out(loop))
                    if not batches.rest_of(loop):
                        return

    def _fetching(self, wanted: range) -> Any:
        self._batches.wanted = wanted
        try:
            fetched: Any = super().__iter__()
        finally:
            self._batches.wanted = None
        # All loops share the iterator of persistent workers, so it must keep the count itself.
        fetched.numbers = iter(wanted)
        return fetched
