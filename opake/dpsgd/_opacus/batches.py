"""Hands out each numbered Poisson batch once, whichever loop or model asks for it."""

import contextlib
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
    #: The sizes of the batches that await a step. It is None until the first is handed out.
    unspent: list[int] | None = None
    latest_loop: object = None
    #: The first number that the latest loop did not train on, if it has been left.
    left_at: int | None = None


@dataclass(eq=False)
class _Loop:
    epoch: int
    #: A loop within another runs for an epoch's length, and this is how much of that is left.
    left: int | None


_STOCKS: "weakref.WeakKeyDictionary[Any, _Stock]" = weakref.WeakKeyDictionary()


def accounted_steps(history: Any) -> int:
    return sum(steps for *_, steps in history)


class Batches(UniformWithReplacementSampler):  # type: ignore[misc]
    """The loader's batch sampler.

    Its counters follow the trainer, so batches that were fetched ahead are not lost. They never
    lag the accountant's count, so a checkpoint without the optimizer repeats no batch.
    """

    def __init__(self, key: Key, accountant: Any, optimizer: Any, like: Any) -> None:
        self._accountant, self._optimizer = accountant, optimizer
        self._size = len(like.dataset)
        self._ranks = {n: getattr(optimizer, n) for n in ("rank", "world_size") if like.distributed}
        # BatchMemoryManager estimates its length from these, for this base class alone.
        super().__init__(
            num_samples=-(-self._size // self._ranks.get("world_size", 1)),
            sample_rate=1 / len(like),  # This is the rate that Opacus gives its accountant.
            steps=len(like),
        )
        self.use_key(key)
        self._fetched_ahead = like.num_workers * (like.prefetch_factor or 0)
        self._stock = _STOCKS.setdefault(accountant, _Stock())
        #: What a `KeyedLoader` wants fetched. It hands those batches out by itself.
        self.wanted: range | None = None
        self._has_half_step = False
        #: Epochs are counted from `first_step`, and `untrained` is where a checkpoint resumes.
        self.first_step = self.untrained = self._handed = self._read_through = 0
        self._take_back()
        self.move_to(*[max(self._stock.next_free, accounted_steps(accountant.history))] * 2)

    def use_key(self, key: Key) -> None:
        self.key = key
        self._sampler = PoissonSampler(range(self._size), self.sample_rate, key=key, **self._ranks)

    def move_to(self, first_step: int, untrained: int) -> None:
        self._outer: _Loop | None = None
        #: How many batches went to other loops since the outer one last ran.
        self._lent = 0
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

    def rest_of(self, loop: _Loop) -> range:
        start = self.next_free()
        if loop.left is not None:
            return range(start, start + loop.left)
        if loop is self._outer and self._lent:  # Steps that inner loops took do not count.
            self.first_step, self.untrained, self._lent = self.first_step + self._lent, start, 0
        return range(start, self.first_step + (loop.epoch + 1) * self.steps)

    @contextlib.contextmanager
    def loop(self) -> Iterator[_Loop]:
        """A new loop first takes back what a broken one did not train on."""
        if self._has_half_step:
            self._drop_half_step()
        if self._handed == self._stock.next_free:
            self._take_back()
        epoch = (self.next_free() - self.first_step) // self.steps
        loop = _Loop(epoch, self.steps if self._outer else None)
        if not self._outer:
            self._outer, self._lent = loop, 0
        try:
            yield loop
        finally:
            if self._outer is loop:
                self._outer = None

    def _take_back(self) -> None:
        stock = self._stock
        if stock.left_at is not None:
            self._handed = stock.next_free = stock.left_at
            stock.unspent, stock.left_at = [], None

    def handing_out(self, loop: _Loop, ahead: int = 0) -> Iterator[int]:
        """Yield the next free number, to a loop that is so many batches ahead of its trainer."""
        stock, number = self._stock, self.next_free()
        # The accounting takes each step's batch to be fresh, so one that got no step is spent too.
        self.untrained = max(self.untrained, number - ahead * (loop is stock.latest_loop))
        self._handed = stock.next_free = number + 1
        stock.unspent, stock.latest_loop, stock.left_at = stock.unspent or [], loop, None
        stock.unspent.append(len(self._sampler.batch(number)))
        if loop.left is not None:
            loop.left, self._lent = loop.left - 1, self._lent + 1
        try:
            yield number
        except GeneratorExit:
            if loop is stock.latest_loop and loop.left is None:
                stock.left_at = self.untrained
            raise
        if not ahead:
            self.untrained = max(self.untrained, number + 1)

    def batch_with(self, examples: int) -> int:
        """Which unspent batch a step is for. A trainer may leave examples out, but not add any."""
        sizes = self._stock.unspent
        if sizes is None:
            return 0
        fitting = [place for place, size in enumerate(sizes) if size >= examples]
        if not fitting:
            raise ConfigurationError(
                f"data_loader has given no new batch for this step's {examples} examples, and the "
                "accountant takes every step to have one fresh batch. Take one step for each "
                "batch, with one model, and do not keep batches as itertools.cycle does"
            )
        return sizes.index(examples) if examples in sizes else fitting[0]

    def spend(self, place: int) -> None:
        """Earlier batches were passed over, as in an evaluation, and pay for no later step."""
        stock = self._stock
        self.next_free()
        if stock.unspent is None:
            self.untrained += 1
        else:
            del stock.unspent[: place + 1]
            self.untrained = min(self.untrained + 1, self._handed)
        if stock.left_at is not None:
            stock.left_at = self.untrained

    def __iter__(self) -> Iterator[list[int]]:
        numbers = self._for_another_loader() if self.wanted is None else self.wanted
        return map(self._sampler.batch, numbers)

    def _for_another_loader(self) -> Iterator[int]:
        """BatchMemoryManager and accelerate read this sampler through loaders of their own."""
        callers.refuse_accelerate_s_shards("use it as make_private returned it")
        self._drop_half_step()
        ahead = self._fetched_ahead + callers.is_accelerate()
        try:
            with self.loop() as loop:
                while self.rest_of(loop):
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
