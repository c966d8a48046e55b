"""Hands out each numbered Poisson batch once, whichever loop or model asks for it."""

import weakref
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from opacus.utils.uniform_sampler import UniformWithReplacementSampler

from opake._core.keys import Key
from opake._privacy import callers
from opake.dpsgd.sampling import PoissonSampler
from opake.exceptions import ConfigurationError


@dataclass
class _Stock:
    """What all the loaders of one engine share, since one accountant counts their steps."""

    #: No loop may have a batch below this number.
    next_free: int = 0
    #: The batches handed out, less the steps taken. It is None until the first is handed out.
    unspent: int | None = None
    latest_loop: object = None
    #: The first number that the latest loop did not train on, if it has been left.
    left_at: int | None = None


_STOCKS: "weakref.WeakKeyDictionary[Any, _Stock]" = weakref.WeakKeyDictionary()


def accounted_steps(history: Any) -> int:
    return sum(steps for *_, steps in history)


class Batches(UniformWithReplacementSampler):  # type: ignore[misc]
    """The loader's batch sampler.

    Its counters follow the trainer, so batches that were fetched ahead are not lost. They never
    lag the accountant's count, so a checkpoint without the optimizer repeats no batch.
    """

    def __init__(self, key: Key, accountant: Any, optimizer: Any, like: Any) -> None:
        self.key, self._accountant, self._optimizer = key, accountant, optimizer
        self._size = len(like.dataset)
        self._ranks = {n: getattr(optimizer, n) for n in ("rank", "world_size") if like.distributed}
        # BatchMemoryManager estimates its length from these, for this base class alone.
        super().__init__(
            num_samples=-(-self._size // self._ranks.get("world_size", 1)),
            sample_rate=1 / len(like),  # This is the rate that Opacus gives its accountant.
            steps=len(like),
        )
        self._fetched_ahead = like.num_workers * (like.prefetch_factor or 0)
        self._stock = _STOCKS.setdefault(accountant, _Stock())
        #: What a `KeyedLoader` wants fetched. It hands those batches out by itself.
        self.wanted: range | None = None
        self._has_half_step = False
        #: Epochs are counted from `first_step`, and `untrained` is where a checkpoint resumes.
        self.first_step = self.untrained = self._handed = self._read_through = 0
        self._take_back()
        self.move_to(*[max(self._stock.next_free, accounted_steps(accountant.history))] * 2)

    def move_to(self, first_step: int, untrained: int) -> None:
        self.first_step, self._read_through = first_step, 0
        self.untrained = self._handed = self._stock.next_free = untrained
        self._stock.unspent = self._stock.left_at = None

    def next_free(self) -> int:
        stock = self._stock
        if stock.next_free > self._handed:  # Another model's batches are in none of our epochs.
            self.first_step += stock.next_free - self._handed
            self.untrained = self._read_through = stock.next_free
        self.untrained = max(self.untrained, accounted_steps(self._accountant.history))
        self._handed = stock.next_free = max(stock.next_free, self.untrained)
        return self._handed

    @property
    def epoch(self) -> int:
        self.next_free()
        return int((max(self.untrained, self._read_through) - self.first_step) // self.steps)

    def rest_of(self, epoch: int) -> range:
        return range(self.next_free(), self.first_step + (epoch + 1) * self.steps)

    def start_loop(self) -> int:
        """Take back what a broken loop did not train on, and give the new loop's epoch."""
        if self._has_half_step:
            self._drop_half_step()
        if self._handed == self._stock.next_free:
            self._take_back()
        return int((self.next_free() - self.first_step) // self.steps)

    def _take_back(self) -> None:
        stock = self._stock
        if stock.left_at is not None:
            self._handed = stock.next_free = stock.left_at
            stock.unspent, stock.left_at = 0, None

    def handing_out(self, loop: object, ahead: int = 0) -> Iterator[int]:
        """Yield the next free number, to a loop that is so many batches ahead of its trainer."""
        stock, number = self._stock, self.next_free()
        # The accounting takes each step's batch to be fresh, so one that got no step is spent too.
        self.untrained = max(self.untrained, number - ahead * (loop is stock.latest_loop))
        self._handed = stock.next_free = number + 1
        stock.unspent, stock.latest_loop, stock.left_at = (stock.unspent or 0) + 1, loop, None
        try:
            yield number
        except GeneratorExit:
            stock.left_at = self.untrained if loop is stock.latest_loop else stock.left_at
            raise
        if not ahead:
            self.untrained = max(self.untrained, number + 1)

    def check_unspent(self) -> None:
        if self._stock.unspent == 0:
            raise ConfigurationError(
                "data_loader has given no new batch for this step, and the accountant takes every "
                "step's batch to be a fresh one. Take one step for each batch, with one model"
            )

    def spend(self) -> None:
        stock = self._stock
        self.next_free()
        if stock.unspent is None:
            self.untrained += 1
        else:
            stock.unspent -= 1
            self.untrained = min(self.untrained + 1, self._handed)
        if stock.left_at is not None:
            stock.left_at = self.untrained

    def __iter__(self) -> Iterator[list[int]]:
        sampler = PoissonSampler(range(self._size), self.sample_rate, key=self.key, **self._ranks)
        return map(
            sampler.batch, self._for_another_loader() if self.wanted is None else self.wanted
        )

    def _for_another_loader(self) -> Iterator[int]:
        """BatchMemoryManager and accelerate read this sampler through loaders of their own."""
        callers.refuse_accelerate_s_shards("use it as make_private returned it")
        self._drop_half_step()
        loop, epoch = object(), self.start_loop()
        ahead = self._fetched_ahead + callers.is_accelerate()
        try:
            while self.rest_of(epoch):
                yield from self.handing_out(loop, ahead)
        except GeneratorExit:
            self._has_half_step = True
            raise
        self._read_through = self._handed

    def _drop_half_step(self) -> None:
        """Its batch comes again, and examples that are already summed would count twice."""
        optimizer, self._has_half_step = self._optimizer, False
        optimizer._step_skip_queue.clear()
        if optimizer._is_last_step_skipped:
            optimizer._is_last_step_skipped = False
            for parameter in optimizer.params:
                parameter.summed_grad = None
